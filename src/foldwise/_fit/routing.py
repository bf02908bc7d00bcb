"""Getting weights, groups and times to the parts of an estimator that need them."""

import inspect
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from foldwise._core.designs import Design
from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._fit.estimators import is_search, parts, wrapped_by

# Their `fit` passes nothing on unless scikit-learn's metadata routing is on.
_NEED_ROUTING = {
    "FixedThresholdClassifier",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "RFECV",
    "TunedThresholdClassifierCV",
}
_PASS_ANYTHING_ON = {"CalibratedClassifierCV", "TransformedTargetRegressor"}


def is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def argument_for(estimator: Any, name: str) -> str | None:
    """What `fit` calls the final model's argument `name`, or None if that takes none."""
    if isinstance(estimator, Pipeline):
        step, final = estimator.steps[-1]
        inner = argument_for(final, name)
        return inner and (inner if is_on() else f"{step}__{inner}")
    parameters = inspect.signature(estimator.fit).parameters
    if name in parameters:
        return name
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    passes_on = name == "sample_weight" or is_search(estimator) or type(estimator).__name__ in _PASS_ANYTHING_ON
    if passes_on and (wrapped := wrapped_by(estimator)) is not None:
        return argument_for(wrapped, name)
    return name if name == "sample_weight" else None


def _chain(estimator: Any) -> list[Any]:
    inner = estimator[-1] if isinstance(estimator, Pipeline) else wrapped_by(estimator)
    return [estimator, *(() if inner is None else _chain(inner))]


def routing_weights(estimator: Any) -> AbstractContextManager[Any]:
    """A context in which weights reach the final model. It may set requests on the parts of `estimator`."""
    if is_on() or not _NEED_ROUTING & {type(p).__name__ for p in _chain(estimator)}:
        return nullcontext()
    with config_context(enable_metadata_routing=True):
        everything = parts(estimator)
        for part in everything:
            _request_weights(part, True)
        for pipeline in (part for part in everything if isinstance(part, Pipeline)):
            for part in parts(pipeline[:-1]) if len(pipeline) > 1 else ():
                _request_weights(part, False)
    context: AbstractContextManager[Any] = config_context(enable_metadata_routing=True)
    return context


def _request_weights(part: Any, wanted: bool) -> None:
    for method in ("fit", "score"):
        request = getattr(part, f"set_{method}_request", None)
        if hasattr(part, "fit") and request and "sample_weight" in inspect.signature(request).parameters:
            request(sample_weight=wanted)
    scoring = getattr(part, "scoring", None)
    if scoring is None and type(part).__name__ == "RFECV":  # it would make a scorer that asks for nothing
        scoring = "accuracy" if is_classifier(part) else "r2"
    if (is_search(part) or type(part).__name__ in _NEED_ROUTING) and (isinstance(scoring, str) or callable(scoring)):
        scorer = get_scorer(scoring)
        part.scoring = (
            scorer.set_score_request(sample_weight=wanted) if hasattr(scorer, "set_score_request") else scorer
        )


class _Informed:
    """An inner splitter that knows the training rows' groups and times, whether or not its owner passes them on."""

    def __init__(self, cv: Any, groups: Array | None, time: Array | None) -> None:
        self.cv, self.groups, self.time = cv, groups, time

    def _facts(self, X: Any, groups: Any) -> dict[str, Any]:
        facts = {"groups": self.groups if groups is None else groups}
        facts |= {"time": self.time} if isinstance(self.cv, Design) else {}
        count = X.shape[0] if hasattr(X, "shape") else None if X is None else len(X)
        if any(values is not None and count not in (None, len(values)) for values in facts.values()):
            raise FoldwiseError(
                f"Its {self.cv!r} lies inside another cross-validation, where the groups of its rows are unknown. "
                "Give that one a splitter without groups, or give the model as a function that declares groups."
            )
        return facts

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        return self.cv.split(X, y, **self._facts(X, groups))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> Any:
        return self.cv.get_n_splits(X, y, self._facts(X, groups)["groups"])


def inform_splitters(estimator: Any, groups: Array | None, time: Array | None) -> None:
    for part in parts(estimator):
        cv = getattr(part, "__dict__", {}).get("cv")
        if isinstance(cv, Design) or "Group" in type(cv).__name__:
            part.cv = _Informed(cv, groups, time)
