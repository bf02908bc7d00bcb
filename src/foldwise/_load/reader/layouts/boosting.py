"""The histories of `xgboost.cv` and `lightgbm.cv`: a line per boosting round, with a mean and an SD over the folds."""

import re

import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.builder.keys import model_names
from foldwise._load.reader.layouts.keys import varying
from foldwise._load.reader.names import holds_fractions, is_tuned
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable

_SPREAD = re.compile(r"(?i)(?:test-(?=.+-std$)|(?:valid )?(?!train )(?=.+-stdv$))(.+)-stdv?")
_STATISTIC = re.compile(r"(?i).+-(mean|stdv?)")
_ROUND = re.compile(r"(boost(ing)?)?(round|iter|iteration|index|step|epoch)s?")
_LOSSES = ("huber", "fair", "poisson", "quantile", "gamma", "tweedie", "mphe", "poisson-nloglik", "gamma-nloglik")
_MEANINGS = {
    "l2": "mse",
    "l1": "mae",
    "gamma_deviance": None,  # LightGBM's is a sum
    **dict.fromkeys(("error", "merror", "binary_error", "multi_error"), "error_rate"),
}


def _held_out(table: SourceTable) -> dict[str, tuple[str, str]]:
    """By metric: the columns of its mean and its SD."""
    spreads = (found for column in table.columns if (found := _SPREAD.fullmatch(column)))
    means = {column.lower(): column for column in table.columns}
    pairs = ((found, means.get(found[0][: found.end(1)].lower() + "-mean")) for found in spreads)
    return {found[1].lower(): (mean, found[0]) for found, mean in pairs if mean}


def _rounds(proposal: Proposal) -> str | None:
    table = proposal.table
    named = [column for column in proposal.free if _ROUND.fullmatch(table.keys[column])]
    counters = (column for column in (*named, *table.unnamed) if column in proposal.free and table.is_whole(column))
    return next(counters, None)


def _labels(proposal: Proposal) -> list[str]:
    """The other columns, less measurements and remarks."""
    table, rounds = proposal.table, _rounds(proposal)
    others = [name for name in varying(table, proposal.free) if name != rounds and not _STATISTIC.fullmatch(name)]
    filled = [name for name in others if not table[name].has_nulls() and not table[name].dtype.is_nested()]
    measured = [name for name in filled if holds_fractions(table, name) and 2 * table[name].n_unique() > table.height]
    return [name for name in filled if name not in measured or is_tuned(table, name)]


def recognizes(proposal: Proposal) -> bool:
    """A table with a line for each model is a summary, although it has the tools' names."""
    if not _held_out(proposal.table):
        return False
    labels = [*proposal.having("model", "setting"), *_labels(proposal)]
    return not labels or proposal.table.frame.n_unique(labels) < proposal.table.height


def _keep_last_round(proposal: Proposal) -> None:
    table, rounds = proposal.table, _rounds(proposal)
    restarts = rounds is not None and table[rounds].n_unique() < table.height
    if not proposal.options.model:  # several histories, one below the other
        blocks = [
            name for name in _labels(proposal) if restarts or table[name].rle_id().n_unique() == table[name].n_unique()
        ]
        proposal.give_models(sorted(blocks, key=table.is_numeric), "values")
    lines = pl.DataFrame({"model": model_names(proposal), "round": table[rounds] if rounds else table.lines})
    if lines.is_duplicated().any():
        raise FoldwiseError(f"{table.name} holds several boosting histories. Add a column that names each one's model.")
    proposal.give(rounds, "filter", "layout")
    proposal.lines = "boosting rounds"
    proposal.table = table.where(lines.select(pl.col("round") == pl.col("round").max().over("model")).to_series())
    proposal.remark("Of the boosting rounds, the last is read. If early stopping chose it, its score is too good.")


def propose(proposal: Proposal) -> None:
    table, metrics = proposal.table, _held_out(proposal.table)
    if not metrics:
        raise FoldwiseError(f"{table.name} has no columns such as test-rmse-mean and test-rmse-std. Save all of them.")
    _keep_last_round(proposal)
    for metric, (mean, sd) in metrics.items():
        if mean in (proposal.chosen or [mean]):
            proposal.give(mean, "mean", "layout", metric=metric)
            proposal.give(sd, "sd", "layout", metric=metric)
    proposal.ignore([name for name in table.columns if _STATISTIC.fullmatch(name)], "layout")
    proposal.ddof, proposal.meanings = 0, {name: _MEANINGS[name] for name in metrics if name in _MEANINGS}
    proposal.main_metric, proposal.directions = next(iter(metrics)), dict.fromkeys(_LOSSES, False)
    if proposal.options.folds is None:
        raise FoldwiseError(
            f"{table.name} is a history of boosting rounds, which does not say how many folds each rests on. Pass "
            "folds= with the nfold of the call: by default 3 in XGBoost and 5 in LightGBM."
        )
