"""The score grid that PyCaret's `pull()` returns after `create_model` or `tune_model`."""

from foldwise._io.options import Options
from foldwise._io.table import Table

_GRIDS = ({"accuracy", "auc", "recall", "prec", "f1", "kappa", "mcc"}, {"mae", "mse", "rmse", "r2", "rmsle", "mape"})


def recognizes(table: Table, options: Options) -> bool:
    """It reads as any long table. That of `compare_models` has a Model column, and only means."""
    return any(grid <= set(table.keys.values()) for grid in _GRIDS) and table.find("model") is None
