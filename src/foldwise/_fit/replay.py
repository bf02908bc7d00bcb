"""A fitted search, taken apart into its candidates so that `evaluate` can get their row-level evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.inputs import candidate_names


@dataclass(frozen=True)
class Replay:
    models: dict[str, Any]
    cv: Any
    metric: Any
    pos_label: int | None
    diagnostic: Diagnostic


def is_fitted_search(model: Any) -> bool:
    return hasattr(model, "cv_results_") and hasattr(model, "estimator") and hasattr(model, "n_splits_")


def _metric(search: Any) -> Any:
    scoring = search.scoring
    if scoring is None:
        return "accuracy" if is_classifier(search.estimator) else "r2"
    if not isinstance(scoring, Mapping | list | tuple | set):
        return scoring
    by_name = dict(scoring) if isinstance(scoring, Mapping) else {name: name for name in sorted(scoring)}
    return [by_name[name] for name in sorted(by_name, key=lambda name: name != search.refit)]


def replay(search: Any, y: Any) -> Replay:
    """The candidates, with the search's own folds and scoring. Of a halving search, those of the last round."""
    results = search.cv_results_
    rounds = list(results.get("iter", [0] * len(results["params"])))
    settings = [params for params, stage in zip(results["params"], rounds, strict=True) if stage == max(rounds)]
    models = {
        name: clone(search.estimator).set_params(**clone(params, safe=False))
        for name, params in zip(candidate_names(settings), settings, strict=True)
    }
    message = (
        f"The search was already fitted, so its {len(models)} candidates were evaluated one by one. "
        "To evaluate the whole tuning procedure as one model, pass it unfitted or inside a dict."
    )
    cv = check_cv(search.cv, y, classifier=is_classifier(search.estimator))
    classes = set(y.tolist()) if is_classifier(search.estimator) else set()
    pos_label = 1 if len(classes) == 2 and 1 in classes else None  # as scikit-learn's scorers have it
    return Replay(models, cv, _metric(search), pos_label, Diagnostic("replayed-search", message))
