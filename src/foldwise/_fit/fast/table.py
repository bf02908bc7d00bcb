"""The fast learners, and recognising them. A subclass or an unknown setting may mean another model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from foldwise._core.targets.classes import Classes
from foldwise._core.targets.numbers import Numbers, Rates
from foldwise._fit.data import Dataset
from foldwise._fit.fast.base import Check, FastLearner, Solver, is_flag, one_of
from foldwise._fit.fast.elastic_net import ELASTIC_NET
from foldwise._fit.fast.least_squares import LEAST_SQUARES
from foldwise._fit.fast.logistic import LOGISTIC
from foldwise._fit.fast.matrix import Declined
from foldwise._fit.fast.ridge import RIDGE
from foldwise._fit.learner import Learner

FAST_LEARNERS: dict[type, FastLearner] = {
    LinearRegression: LEAST_SQUARES,
    Ridge: RIDGE,
    Lasso: ELASTIC_NET,
    ElasticNet: ELASTIC_NET,
    LogisticRegression: LOGISTIC,
}


def _has_valid_names(steps: Any) -> bool:
    names = [name for name, _ in steps]
    return len(set(names)) == len(names) and not any("__" in name or name in _PIPELINE for name in names)


_PIPELINE: dict[str, Check] = {
    "steps": _has_valid_names,
    "memory": one_of(None),
    "verbose": one_of(False),
    "transform_input": one_of(None),
}
_SCALER: dict[str, Check] = {
    "copy": is_flag,
    "with_mean": is_flag,
    "with_std": is_flag,
    "_sklearn_output_config": lambda _: True,
}


@dataclass(frozen=True)
class Family:
    """Models that can share one solver."""

    solver: type[Solver]
    scaled: bool
    intercept: bool


def _require_known(estimator: Any, settings: Mapping[str, Check]) -> None:
    for name, value in vars(estimator).items():
        if name not in settings or not settings[name](value):
            raise Declined(f"the setting {name} of {type(estimator).__name__} has no fast refit at this value")


def recognise(learner: Learner, data: Dataset) -> tuple[Family, Any]:
    """The model's family and its final estimator."""
    estimator = learner.estimator
    *before, final = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    if type(final) not in FAST_LEARNERS:
        raise Declined(f"{type(final).__name__} has no fast refit")
    if [type(step) for step in before] not in ([], [StandardScaler]):
        raise Declined("the pipeline has steps other than one StandardScaler")
    _require_known(final, FAST_LEARNERS[type(final)].settings)
    if final is not estimator:
        _require_known(estimator, _PIPELINE)
    for scaler in before:
        _require_known(scaler, _SCALER)
        if not final.fit_intercept:
            raise Declined("a scaler is followed by a model without an intercept")
    _require_plain_call(learner, data)
    scaled = any(scaler.with_std for scaler in before)  # with an intercept, centring changes nothing
    return Family(FAST_LEARNERS[type(final)].solver, scaled, bool(final.fit_intercept)), final


def _require_plain_call(learner: Learner, data: Dataset) -> None:
    if data.params:
        raise Declined("fit parameters were given")
    if learner.scorers:
        raise Declined("a scorer needs the fitted estimator")
    if not isinstance(data.rows.target, Numbers | Rates | Classes):
        raise Declined("y holds neither numbers nor classes")
    if len(data.rows.target.classes) > 2:
        raise Declined("there are more than two classes")
    if data.rows.weights is not None and get_config()["enable_metadata_routing"]:
        raise Declined("metadata routing decides where the weights go")
