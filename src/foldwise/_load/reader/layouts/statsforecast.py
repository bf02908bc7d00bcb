"""The `cross_validation` table of statsforecast: a line per series, cutoff and time, and a column per model."""

import re

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.layouts.keys import need
from foldwise._load.reader.proposal import Proposal

_KEYS = {"series": "uniqueid", "time": "ds", "cutoff": "cutoff", "target": "y"}
_LIMIT = re.compile(r"(?i).+-(lo|hi)-[\d.]+")


def recognizes(proposal: Proposal) -> bool:
    named = {role for role, name in _KEYS.items() if proposal.table.find(name) in proposal.free}
    return bool(named & {"series", "time"}) and all(role in named or proposal.one(role) for role in _KEYS)


def propose(proposal: Proposal) -> None:
    table = proposal.table
    for role, name in _KEYS.items():
        if not proposal.one(role):
            proposal.give(need(table, name), role, "layout")
    others = (name for name in proposal.free if name not in table.unnamed and table.keys[name] != "index")
    models = proposal.chosen or [name for name in others if table.holds_numbers(name) and not _LIMIT.fullmatch(name)]
    if not models:
        raise FoldwiseError(f"{table.name} has no column of forecasts beside y. Save the whole table.")
    for column in models:
        proposal.give(column, "prediction", "layout", model=column)
    proposal.main_metric = "mse"  # whole forecasts of small counts would pass for classes
