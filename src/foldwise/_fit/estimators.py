"""What foldwise needs to know about a scikit-learn estimator, through public names only."""

import copy
import re
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from foldwise._core.errors import FoldwiseError
from foldwise._fit.boosters import library_of

# Their `predict` is the likeliest class of `predict_proba`, so one call gives both.
_PREDICTS_LIKELIEST = {
    "BaggingClassifier",
    "CalibratedClassifierCV",
    "DecisionTreeClassifier",
    "ExtraTreeClassifier",
    "ExtraTreesClassifier",
    "GaussianNB",
    "GradientBoostingClassifier",
    "HistGradientBoostingClassifier",
    "KNeighborsClassifier",
    "MLPClassifier",
    "RandomForestClassifier",
}


def is_function(model: Any) -> bool:
    """Also a callable object, unless it is an estimator."""
    return callable(model) and not hasattr(model, "fit")


def is_search(estimator: Any) -> bool:
    return type(estimator).__name__.endswith("SearchCV")


def wrapped_by(estimator: Any) -> Any:
    wrapped = getattr(estimator, "estimator", None)
    return getattr(estimator, "regressor", None) if wrapped is None else wrapped


def last_step(estimator: Any) -> Any:
    """What does the learning, past pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return last_step(estimator.steps[-1][1])
    return last_step(estimator.estimator) if is_search(estimator) else estimator


def fresh(estimator: Any) -> Any:
    """An unfitted copy."""
    try:
        return clone(estimator, safe=False)
    except RuntimeError as error:
        catboosts = [part for part in parts(estimator) if library_of(part) == "catboost"]
        if catboosts and not any(part.is_fitted() for part in catboosts):  # it copies its lists, which `clone` forbids
            return copy.deepcopy(estimator)
        raise FoldwiseError(
            f"scikit-learn cannot copy it ({error}). Pass it unfitted, with a constructor that stores each "
            "parameter unchanged, or give it as a function."
        ) from error


def describe(estimator: Any) -> str:
    """Its steps and the settings that are not defaults, on one line."""
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", " + ".join(map(repr, steps)))
    if library_of(steps[-1]) == "xgboost":  # it lists every setting that was left out
        given = (f"{key}={value!r}" for key, value in steps[-1].get_params().items() if value is not None)
        text = f"{text.rpartition(type(steps[-1]).__name__)[0]}{type(steps[-1]).__name__}({', '.join(given)})"
    return shorten(text, 300, placeholder=" ...")


def tags_of(estimator: Any) -> Any:
    try:
        return get_tags(estimator)
    except AttributeError:  # not derived from BaseEstimator
        return None


def estimator_type(estimator: Any) -> str | None:
    return getattr(tags_of(estimator), "estimator_type", None)


def takes_texts(estimator: Any) -> bool:
    """Whether its X is one flat column, as for a vectorizer."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    tags = tags_of(estimator) if hasattr(estimator, "fit") else None
    return tags is not None and not tags.input_tags.two_d_array


def is_pairwise(estimator: Any) -> bool:
    tags = tags_of(estimator)
    return tags is not None and bool(tags.input_tags.pairwise)


def predicts_likeliest(estimator: Any) -> bool:
    return type(estimator).__name__ in _PREDICTS_LIKELIEST and type(estimator).__module__.startswith("sklearn.")


def _own_parts(estimator: Any) -> list[Any]:
    return [estimator, *(estimator.get_params().values() if hasattr(estimator, "get_params") else ())]


def _candidates(search: Any) -> list[Any]:
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None)
    grids = grids if isinstance(grids, list | tuple) else [grids]
    choices = (values for grid in grids if isinstance(grid, Mapping) for values in grid.values())
    return [each for values in choices if isinstance(values, list | tuple) for each in values if hasattr(each, "fit")]


def parts(estimator: Any) -> list[Any]:
    """The estimator and every object among its parameters, however deep, and then the models in a search's grid."""
    own = _own_parts(estimator)
    return own + [part for search in filter(is_search, own) for each in _candidates(search) for part in parts(each)]


def settles_when_fitted(estimator: Any) -> bool:
    """A search or a stack shows which predictions it can make only after its fit."""
    return any(hasattr(part, "final_estimator") or is_search(part) for part in parts(estimator))


def unseeded_parts(estimator: Any) -> list[Any]:
    """Estimators and shuffling splitters whose `random_state` is None."""
    return [
        part
        for part in parts(estimator)
        if getattr(part, "__dict__", {}).get("random_state", 0) is None
        and (hasattr(part, "fit") or getattr(part, "shuffle", True))
    ]
