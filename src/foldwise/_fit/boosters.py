"""What XGBoost, LightGBM and CatBoost each call the same things. None of them is imported here."""

import inspect
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np

from foldwise._core.types import Array

PATIENCE = 20  # rounds without a gain, where the user has set none
BESIDE_OTHERS: ContextVar[bool] = ContextVar("beside_others", default=False)  # whether other fits run at this time

_PATIENCE_NAMES = {
    "xgboost": ("early_stopping_rounds",),
    "lightgbm": ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"),
    "catboost": ("early_stopping_rounds", "od_wait", "od_pval", "od_type"),
}
_CATBOOST_POOL = ("cat_features", "text_features", "embedding_features")


def library_of(estimator: Any) -> str | None:
    """The booster's library, also for a subclass. None for any other model."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((name for name in libraries if name in _PATIENCE_NAMES), None)


def has_patience(booster: Any, params: Mapping[str, Any]) -> bool:
    settings = booster.get_params() | dict(params)
    callbacks = (type(callback).__name__ for callback in settings.get("callbacks") or ())
    names = _PATIENCE_NAMES[library_of(booster) or ""]
    return any(settings.get(name) for name in names) or any("EarlyStopping" in name for name in callbacks)


def stopping_arguments(booster: Any, X: Any, y: Array, weights: Array | None, params: Mapping[str, Any]) -> Any:
    """Readies an unfitted booster to stop on these rows, and returns the further arguments of its `fit`."""
    library = library_of(booster)
    if not has_patience(booster, params):
        booster.set_params(**{_PATIENCE_NAMES[library or ""][0]: PATIENCE})
    if library == "xgboost":
        weighted = {} if weights is None else {"sample_weight_eval_set": [weights]}
        return {"eval_set": [(X, y)], "verbose": params.get("verbose", False), **weighted}
    if library == "lightgbm":
        is_recent = "eval_X" in inspect.signature(booster.fit).parameters  # 4.7 deprecates eval_set
        weighted = {} if weights is None else {"eval_sample_weight": [weights]}
        return ({"eval_X": X, "eval_y": y} if is_recent else {"eval_set": [(X, y)]}) | weighted
    if weights is None:
        return {"eval_set": [(X, y)]}
    settings = booster.get_params() | dict(params)
    kinds = {name: settings.get(name) for name in _CATBOOST_POOL}
    return {"eval_set": sys.modules["catboost"].Pool(X, np.asarray(y), weight=weights, **kinds)}


def rounds_of(booster: Any) -> int | None:
    """The rounds that it predicts with, if a stopping set chose them."""
    if library_of(booster) == "xgboost":
        return int(booster.best_iteration) + 1 if hasattr(booster, "best_iteration") else None
    if library_of(booster) == "lightgbm":
        return int(booster.best_iteration_ or 0) or None
    return None if booster.best_iteration_ is None else int(booster.tree_count_)


def settle(booster: Any) -> None:
    """They count the cores themselves, past the limit on a worker's threads. CatBoost would litter the folder."""
    is_catboost = library_of(booster) == "catboost"
    settings = booster.get_params()
    if is_catboost and not settings.keys() & {"train_dir", "allow_writing_files", "save_snapshot"}:
        booster.set_params(allow_writing_files=False)
    if BESIDE_OTHERS.get():
        aliases = settings.keys() & {"num_threads", "num_thread", "nthread", "nthreads"}
        booster.set_params(**dict.fromkeys(["thread_count" if is_catboost else "n_jobs", *aliases], 1))
