"""The `$score()` table of an mlr3 resampling or benchmark, and its predictions as a table."""

from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.reader.builder.keys import labels_of, model_names
from foldwise._load.reader.layouts.keys import need
from foldwise._load.reader.layouts.r_predictions import give_predictions
from foldwise._load.reader.names import column_for, is_cost_or_training, take
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable

_SCHEMES = {"cv": "kfold", "custom_cv": "kfold", "loo": "leave-one-out", "bootstrap": "bootstrap"}
_NO_SCORES = ("", "nr", "iters", "timepredict", "timeboth", "warnings", "errors", "x")


def _has_predictions(table: SourceTable) -> bool:
    return all(table.find(name) for name in ("rowids", "truth", "response"))


def recognizes(proposal: Proposal) -> bool:
    table, given = proposal.table, proposal.options.given
    if _has_predictions(table):
        has_repeats = column_for(proposal, "repeat") not in (None, table.find("iteration"))
        return not (has_repeats or given("fold", "target", "predictions"))
    return all(table.find(name) for name in ("learnerid", "iteration")) and not given("fold", "repeat", "values")


def _propose_predictions(proposal: Proposal) -> None:
    table = proposal.table
    proposal.give(need(table, "truth"), "target", "layout")
    proposal.give(need(table, "rowids"), "row", "layout")
    proposal.give(table.find("iteration", "fold"), "fold", "layout")
    probabilities = {name.partition(".")[2]: name for name in table.columns if name.lower().startswith("prob.")}
    give_predictions(proposal, need(table, "response"), probabilities)
    take(proposal, "model")


def _scheme(proposal: Proposal) -> str:
    table, column = proposal.table, proposal.table.find("resamplingid")
    names = table.distinct(column) if column else []
    proposal.give(column, "scheme", "layout")
    if len(names) > 1:
        raise FoldwiseError(f"{table.name} holds several resamplings ({listing(names)}). Choose one with where=.")
    if names == ["repeated_cv"] and not proposal.options.given("folds", "repeats"):
        raise FoldwiseError(
            f"{table.name} holds {table[need(table, 'iteration')].n_unique()} iterations of repeated CV, but not "
            "how many folds make a repeat. Pass folds= or repeats=."
        )
    return _SCHEMES.get(names[0], "resamples") if names else "splits"


def propose(proposal: Proposal) -> None:
    table = proposal.table
    if _has_predictions(table):
        return _propose_predictions(proposal)
    proposal.give(need(table, "iteration"), "fold", "layout")
    if not proposal.options.model:
        proposal.give(need(table, "learnerid"), "model", "layout")
    if len(set(zip(model_names(proposal), labels_of(proposal, "fold"), strict=True))) < table.height:
        proposal.give(table.find("nr"), "setting", "layout")  # one learner with several settings
    scored = [name for name in proposal.free if table.keys[name] not in _NO_SCORES and not is_cost_or_training(name)]
    for column in [name for name in scored if "." in name] or filter(table.holds_numbers, scored):
        proposal.give(column, "score", "layout", metric=column)
    proposal.scheme = _scheme(proposal)
    return None
