"""The score grid that PyCaret's `pull()` returns after `create_model` or `tune_model`."""

from foldwise._load.reader.layouts import fold_rows
from foldwise._load.reader.proposal import Proposal

_GRIDS = ({"accuracy", "auc", "recall", "prec", "f1", "kappa", "mcc"}, {"mae", "mse", "rmse", "r2", "rmsle", "mape"})


def recognizes(proposal: Proposal) -> bool:
    """The table of `compare_models` has a Model column, and only means."""
    table = proposal.table
    return any(grid <= set(table.keys.values()) for grid in _GRIDS) and table.find("model") is None


def propose(proposal: Proposal) -> None:
    fold_rows.propose(proposal)
    proposal.scheme, proposal.zero_on_failure = "folds", True
