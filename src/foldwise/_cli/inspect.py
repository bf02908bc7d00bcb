"""foldwise inspect"""

import json as json_format
import shlex
from typing import Any

from foldwise._cli.flags import as_arguments, with_flags
from foldwise._cli.output import write
from foldwise._cli.source import AS_FOUND, Source
from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.proposal import AmbiguityError, Proposal
from foldwise._load.reader.read import open_sources, read_opened
from foldwise._load.reader.schemas import pinning_options, schema_of_reading
from foldwise._present.blocks import as_text
from foldwise._present.schema import inspection
from foldwise._results.base import plain


def inspect(*files: str, metric: str | None = None, source: Source = AS_FOUND, json: bool = False) -> None:
    """How is this file read, and which flags would pin that? It also answers when reading would stop.

    Example: foldwise inspect results.csv

    Parameters
    ----------
    files
        Fold scores, out-of-fold predictions or losses, or a saved run; - is standard input.
    metric
        The main metric, or the name of an unnamed one.
    json
        Print the answer as JSON, and nothing else.
    """
    if not files or source.scores:
        raise FoldwiseError("Give a file, as in: foldwise inspect scores.csv.")
    options, proposals = source.options(metric), list[Proposal]()
    opened, run, problem = open_sources(list(files), options), None, None
    try:
        run = read_opened(opened, options, proposals)[0]
    except FoldwiseError as error:
        problem = error
    schema = run.schema if run else schema_of_reading(proposals, None)
    doubts = run.diagnostics if run else [note for proposal in proposals for note in proposal.table.notes]
    readings = problem.readings if isinstance(problem, AmbiguityError) else {}
    found = pinning_options(proposals, run) if proposals else {}
    pinned = {name: value for name, value in found.items() if not options.given(name)} | source.typed_options(metric)
    answer: dict[str, Any] = {
        "understood": " ".join(run.readings) if run else None,
        "problem": problem and with_flags(str(problem)),
        "readings": {reading: shlex.join(as_arguments(choice)) for reading, choice in readings.items()},
        "schema": schema,
        "flags": shlex.join(as_arguments(pinned)),
        "diagnostics": [Diagnostic(doubt.code, with_flags(doubt.message)) for doubt in doubts],
    }
    write(json_format.dumps(plain(answer), indent=2) if json else as_text(list(inspection(**answer))))
