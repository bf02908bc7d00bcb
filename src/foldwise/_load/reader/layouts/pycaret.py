"""The score grid that PyCaret's `pull()` returns after `create_model` or `tune_model`."""

from dataclasses import replace

from foldwise._load.reader.layouts.fold_rows import read_long
from foldwise._load.reader.options import Options
from foldwise._load.reader.scores import Scores
from foldwise._load.reader.table import SourceTable

_GRIDS = ({"accuracy", "auc", "recall", "prec", "f1", "kappa", "mcc"}, {"mae", "mse", "rmse", "r2", "rmsle", "mape"})


def recognizes(table: SourceTable, options: Options) -> bool:
    """The table of `compare_models` has a Model column, and only means."""
    return any(grid <= set(table.keys.values()) for grid in _GRIDS) and table.find("model") is None


def read(table: SourceTable, options: Options) -> Scores:
    found = read_long(table, options)
    return replace(found, design=replace(found.design, scheme="folds"))
