"""tune's `collect_metrics`, summarized or not, and `collect_predictions`."""

import re
from collections.abc import Mapping

import numpy as np

from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.reader.builder.splits import scheme_of
from foldwise._load.reader.layouts.keys import need, varying
from foldwise._load.reader.layouts.r_predictions import give_predictions, see_partition
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable

_PROBABILITY = re.compile(r"\.pred_(?!class$)(.+)", re.IGNORECASE)
_SPELLINGS = {"mn_log_loss": "log_loss", "sens": "sensitivity", "spec": "specificity", "f_meas": "f1"}


def _dotted(table: SourceTable, name: str) -> str | None:
    return next((column for column in table.columns if column.lower() == name), None)


def recognizes(proposal: Proposal) -> bool:
    table = proposal.table
    has_predictions = any(column.lower().startswith(".pred") for column in table.columns)
    is_tidy = _dotted(table, ".metric") or (has_predictions and _dotted(table, ".row"))
    return bool(is_tidy) and not proposal.options.given("fold", "repeat", "predictions", "values")


def _take_keys(proposal: Proposal) -> None:
    """With repeats, id is the repeat and id2 the fold."""
    table = proposal.table
    first, second = table.find("id"), table.find("id2")
    if first is not None:
        table = proposal.table = table.where(np.array(table.labels(first)) != "Apparent")
    proposal.give(second or first, "fold", "layout")
    proposal.give(first, "repeat", "layout")
    workflow, config = table.find("wflowid") or table.find("model"), _dotted(table, ".config")
    if workflow and config and table.frame.n_unique([workflow, config]) == table[workflow].n_unique():
        config = None
    for column in () if proposal.options.model else (workflow, config):
        proposal.give(column, "model", "layout")


def _truth(proposal: Proposal, probabilities: Mapping[str, str]) -> str:
    """It keeps the user's name. Unlike a tuning parameter, it has one value for each `.row`."""
    table, row = proposal.table, need(proposal.table, "row")
    others = varying(table, [name for name in proposal.free if name not in table.unnamed and name[0] != "."])
    fixed = [name for name in others if table.frame.n_unique([row, name]) == table[row].n_unique()]
    if probabilities:
        classes = {name.casefold() for name in probabilities}
        fixed = [name for name in fixed if {label.casefold() for label in table.distinct(name)} <= classes]
    if len(fixed) != 1:
        raise FoldwiseError(f"{table.name}: name the column of true values with target=: {listing(fixed or others)}.")
    return fixed[0]


def propose(proposal: Proposal) -> None:
    _take_keys(proposal)
    table, fold = proposal.table, proposal.one("fold")
    proposal.give(_dotted(table, ".metric"), "metric", "layout")
    if not proposal.one("metric"):
        probabilities = {match[1]: column for column in table.columns if (match := _PROBABILITY.fullmatch(column))}
        proposal.give(_dotted(table, ".row"), "row", "layout")
        proposal.give(proposal.one("target") or _truth(proposal, probabilities), "target", "values")
        give_predictions(proposal, _dotted(table, ".pred_class") or _dotted(table, ".pred"), probabilities)
        see_partition(proposal)
        proposal.meanings |= _SPELLINGS | ({"brier_class": "brier"} if len(probabilities) == 2 else {})
        return
    if fold is None and table.find("stderr"):
        for role, name in {"mean": "mean", "count": "n", "standard_error": "stderr"}.items():
            proposal.give(need(table, name), role, "layout")
        proposal.ddof = 1
    else:
        proposal.give(need(table, "estimate"), "score", "layout")
        scheme = scheme_of(table.labels(fold or need(table, "id")) or [""])
        proposal.scheme = "kfold" if scheme == "folds" else scheme
    if (estimator := _dotted(table, ".estimator")) and "multiclass" in table.distinct(estimator):
        proposal.meanings["brier_class"] = None  # for several classes yardstick's Brier score is half of ours
