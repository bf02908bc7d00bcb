"""What `rank` and `pool` ask of a dict of runs, and how the doubts of many places are told once."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._core.words import counted

_MOST_NAMED = 5


def quoted(names: Iterable[str]) -> str:
    return listing(map(repr, names), _MOST_NAMED)


def named_runs(source: Mapping[Any, Any]) -> dict[str, Run]:
    if not source:
        raise FoldwiseError("There are no data sets. Give a dict with a run for each.")
    runs = {str(name): run for name, run in source.items()}
    if len(runs) < len(source):
        raise FoldwiseError("Two data sets have the same name as text. Give each a name of its own.")
    first_name: dict[int, str] = {}
    for name, run in runs.items():
        if not isinstance(run, Run):
            raise FoldwiseError(
                f"Data set {name!r} is a {type(run).__name__}, not a Run. Make one with evaluate or read."
            )
        if first_name.setdefault(id(run), name) != name:
            raise FoldwiseError(f"Data sets {first_name[id(run)]!r} and {name!r} are the same run. Give each once.")
    return runs


def shared_metric(runs: Mapping[str, Run], metric: Any) -> dict[str, Metric]:
    """The one metric, as each run knows it. By default their main one, on which they must agree."""
    found: dict[str, Metric] = {}
    users: dict[str, list[str]] = {}
    for name, run in runs.items():
        try:
            found[name] = run.find_metric(metric)
        except FoldwiseError as error:
            raise FoldwiseError(f"Data set {name!r}: {error}") from error
        users.setdefault(f"{found[name].name} ({found[name].direction})", []).append(name)
    if len(users) > 1:
        uses = "; ".join(f"{words} in {quoted(names)}" for words, names in users.items())
        raise FoldwiseError(
            f"The data sets are scored by different metrics: {uses}. "
            "Pass metric= with one that all of them allow, or take the data sets of each metric on their own."
        )
    return found


def shared_readings(runs: Mapping[str, Run]) -> tuple[str, ...]:
    """How the folder or the table behind all of them was read."""
    return tuple(
        text for text in next(iter(runs.values())).readings if all(text in run.readings for run in runs.values())
    )


def told_once(doubts: Mapping[str, Iterable[Diagnostic]], noun: str) -> list[Diagnostic]:
    """One diagnostic per code, which names the places that raised it and quotes the first."""
    by_code: dict[str, dict[str, Diagnostic]] = {}
    for place, raised in doubts.items():
        for doubt in raised:
            by_code.setdefault(doubt.code, {}).setdefault(place, doubt)
    told = []
    for places in by_code.values():
        first, doubt = next(iter(places.items()))
        if len(places) == 1:
            where = f"In {noun} {first!r}"
        elif len(places) == len(doubts) and len(set(places.values())) == 1:
            where = f"In every {noun}"
        else:
            where = f"In {counted(len(places), noun)} ({quoted(places)}), of which the first"
        told.append(replace(doubt, message=f"{where}: {doubt.message}"))
    return told
