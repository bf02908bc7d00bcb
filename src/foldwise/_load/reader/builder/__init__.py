"""From proposals to a Run. The roles alone decide: nothing here looks at the name of a column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foldwise._core.diagnostics import distinct
from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._load.reader.builder.lines import ROW_VALUES, Lines, gather_lines, join_lines
from foldwise._load.reader.builder.moments import run_of_moments
from foldwise._load.reader.builder.row_runs import run_of_lines
from foldwise._load.reader.builder.scores import Scores, gather_scores, join_scores, run_of_scores
from foldwise._load.reader.proposal import Proposal


def _gathered(proposal: Proposal) -> Lines | Scores | None:
    """None for means and SDs."""
    if proposal.having(*ROW_VALUES):
        return gather_lines(proposal)
    if proposal.options.by:
        raise FoldwiseError("--by needs a table with a line per tested row. Use evaluate --by, or save predictions.")
    return None if proposal.having("mean", "mean_and_sd") else gather_scores(proposal)


def _joined(found: Sequence[Any], proposals: Sequence[Proposal], labels: Sequence[str]) -> Lines | Scores:
    for part, proposal in zip(found, proposals, strict=True):
        if part is None or type(part) is not type(found[0]):
            raise FoldwiseError(
                f"{proposal.table.name} cannot be joined with the others. Give fold scores in every file, or values "
                "per row in every file, or only saved runs."
            )
    models = [dict.fromkeys(model for model, _ in part.trainings) for part in found]
    counts = Counter(model for own in models for model in own)
    names = [
        {model: label if len(own) == 1 else model if counts[model] == 1 else f"{label} {model}" for model in own}
        for own, label in zip(models, labels, strict=True)
    ]
    if twice := [name for name, count in Counter(n for each in names for n in each.values()).items() if count > 1]:
        raise FoldwiseError(
            f"Two files give a model called {twice[0]!r}. Give each file once, under a name of its own."
        )
    joined = join_scores(found, names) if isinstance(found[0], Scores) else join_lines(found, names)
    tables = [proposal.table for proposal in proposals]
    proposals[0].table = replace(
        tables[0],
        name=listing((table.name for table in tables), 5),
        remarks=tuple(dict.fromkeys(remark for table in tables for remark in table.remarks)),
        notes=distinct(*(table.notes for table in tables)),
    )
    return joined


def run_of(proposals: Sequence[Proposal], labels: Sequence[str]) -> tuple[Run, Array | None]:
    """The run, and each line's subgroup. With `labels` for their models, the first proposal comes to speak for all."""
    parts = list(map(_gathered, proposals))
    found = _joined(parts, proposals, labels) if labels else parts[0]
    if isinstance(found, Lines):
        return run_of_lines(found)
    return run_of_moments(proposals[0]) if found is None else run_of_scores(found), None
