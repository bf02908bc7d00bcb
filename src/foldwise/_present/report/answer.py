"""The answer that opens a report."""

from collections.abc import Iterator, Mapping, Sequence

from foldwise._core.errors import listing
from foldwise._core.run import Run
from foldwise._present.blocks import Block, Text
from foldwise._present.numbers import number
from foldwise._present.plots.shown_models import best_first, value_of
from foldwise._present.printouts.baseline import doing_nothing_in_words
from foldwise._present.printouts.interval import difference
from foldwise._present.printouts.selection import winner_and_set
from foldwise._present.report.findings import MOST_COMPARED, Findings
from foldwise._present.wording import estimate_in_words, target_in_words
from foldwise._results.summary import SummaryRow


def _score(findings: Findings, row: SummaryRow) -> str:
    if row.interval is not None:
        return estimate_in_words(row.interval, row.model)
    value = f"{number(value_of(row))}{' in the folds that have a score' if row.partial else ''}"
    return f"{row.model}, {findings.metric.describe()}: {'undefined' if value_of(row) is None else value}, no interval"


def _quoted(models: Sequence[str]) -> str:
    """The names of a search hold commas of their own."""
    return listing((f"“{model}”" for model in models), MOST_COMPARED)


def _subject(run: Run) -> Iterator[Text]:
    """The file, the target and the features, as far as the run knows them."""
    roles = run.schema.columns if run.schema else run.provenance.get("columns")
    roles = roles if isinstance(roles, Mapping) else {}  # a saved run may hold any JSON here
    target, features = ([name for name, own in roles.items() if own == role] for role in ("target", "feature"))
    said = [f"Data: {source}." for source in [run.provenance.get("table")] if source]
    said += [f"Target: {listing(target)}."] * bool(target) + [f"Features: {listing(features, 30)}."] * bool(features)
    yield from [Text(" ".join(said))] * bool(said)


def answer(findings: Findings) -> Iterator[Block]:
    rows, selection = best_first(findings.summary, findings.metric), findings.selection
    shown = [row.interval for row in rows if row.interval]
    if selection is not None:
        members = [item.model for item in selection.candidates if item.in_set]
        yield from winner_and_set(selection)
        if len(members) > 1:
            yield Text(f"Could be the best: {_quoted(members)}.")
        if selection.not_ranked:
            yield Text(f"Not ranked, for lack of scores: {_quoted(selection.not_ranked)}.")
    elif findings.pairs is not None and len(findings.pairs) == 1:
        yield from (text for text in difference(findings.pairs[0]) if text.role in ("answer", "plain"))
        yield from (Text(_score(findings, row)) for row in rows)
    else:
        if findings.obstacles:
            yield Text("This evidence cannot say which model is better.", "answer")
        yield from map(Text, findings.obstacles)
        for row in rows[:MOST_COMPARED]:
            yield Text(_score(findings, row), "plain" if findings.obstacles else "answer")
    yield from doing_nothing_in_words(findings.run, findings.metric, findings.summary.level)
    yield from _subject(findings.run)
    if selection is not None:
        about = target_in_words(selection.target, findings.run, True)
        yield Text(f"About: {about} (method: {selection.method}).", "note")
    elif shown:
        yield Text(f"About: {target_in_words(shown[0].target, findings.run, len(rows) > 1)}.", "note")
