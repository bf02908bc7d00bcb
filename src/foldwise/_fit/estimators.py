"""What foldwise needs to know about a scikit-learn estimator, through public names only."""

import inspect
import re
from collections import Counter
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from foldwise._core.errors import FoldwiseError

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


def name_models(models: Any) -> dict[str, Any]:
    """One estimator is called "model"; those of a list are named for their class."""
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    elif isinstance(models, list | tuple):
        classes = [type(model[-1] if isinstance(model, Pipeline) else model).__name__ for model in models]
        seen: Counter[str] = Counter()
        named = {}
        for name, model in zip(classes, models, strict=True):
            seen[name] += 1
            named[f"{name}_{seen[name]}" if classes.count(name) > 1 else name] = model
    else:
        named = {"model": models}
    if not named or (isinstance(models, Mapping) and len(named) < len(models)):
        raise FoldwiseError("models needs at least one estimator, each under a name of its own.")
    for name, model in named.items():
        if inspect.isclass(model):
            raise FoldwiseError(f"Model {name!r} is a class. Pass an instance: {model.__name__}().")
        if not (hasattr(model, "fit") and (hasattr(model, "predict") or settles_when_fitted(model))):
            raise FoldwiseError(
                f"Model {name!r} is a {type(model).__name__}, which has no fit and predict. "
                "Pass an estimator, a list of them or a dict of them by name."
            )
    return named


def describe(estimator: Any) -> str:
    """Its steps and the settings that are not defaults, on one line."""
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", " + ".join(map(repr, steps)))
    return shorten(text, 300, placeholder=" ...")


def _tags(estimator: Any) -> Any:
    try:
        return get_tags(estimator)
    except AttributeError:  # not derived from BaseEstimator
        return None


def are_classifiers(models: Mapping[str, Any], y_is_text: bool) -> bool:
    """Estimators that do not say what they are follow the others, or else their methods and the target."""
    kinds = {name: getattr(_tags(model), "estimator_type", None) for name, model in models.items()}
    by_kind = {kind: name for name, kind in kinds.items()}
    if "classifier" in by_kind and "regressor" in by_kind:
        raise FoldwiseError(
            f"{by_kind['classifier']!r} is a classifier and {by_kind['regressor']!r} a regressor, "
            "so no metric suits both. Evaluate models of one kind."
        )
    if "classifier" in by_kind or "regressor" in by_kind:
        return "classifier" in by_kind
    return y_is_text or any(hasattr(model, "predict_proba") for model in models.values())


def is_pairwise(estimator: Any) -> bool:
    tags = _tags(estimator)
    return tags is not None and bool(tags.input_tags.pairwise)


def predicts_likeliest(estimator: Any) -> bool:
    return type(estimator).__name__ in _PREDICTS_LIKELIEST and type(estimator).__module__.startswith("sklearn.")


def parts(estimator: Any) -> list[Any]:
    """The estimator and every object among its parameters, however deep."""
    return [estimator, *(estimator.get_params().values() if hasattr(estimator, "get_params") else ())]


def settles_when_fitted(estimator: Any) -> bool:
    """A search or a stack shows which predictions it can make only after its fit."""
    return any(
        hasattr(part, "final_estimator") or type(part).__name__.endswith("SearchCV") for part in parts(estimator)
    )


def unseeded_parts(estimator: Any) -> list[Any]:
    """Estimators and shuffling splitters whose `random_state` is None."""
    return [
        part
        for part in parts(estimator)
        if getattr(part, "__dict__", {}).get("random_state", 0) is None
        and (hasattr(part, "fit") or getattr(part, "shuffle", True))
    ]


def weight_argument(estimator: Any) -> str | None:
    """The name under which `fit` takes row weights for the final model, or None if it takes none."""
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        inner = weight_argument(final)
        return inner and (inner if get_config()["enable_metadata_routing"] else f"{name}__{inner}")
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    wrapped = getattr(estimator, "estimator", None)
    wrapped = getattr(estimator, "regressor", None) if wrapped is None else wrapped
    return "sample_weight" if wrapped is None else weight_argument(wrapped)
