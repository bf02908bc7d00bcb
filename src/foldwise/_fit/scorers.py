"""Metrics as `evaluate` takes them: those of foldwise, and scikit-learn scorers, which give fold scores only."""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.metrics.base import Metric
from foldwise._core.metrics.ranges import known_range
from foldwise._core.metrics.resolve import aliases_in, is_row_loss, listed, resolve, resolve_all
from foldwise._core.metrics.table import METRICS, find
from foldwise._core.rows import Rows
from foldwise._core.targets.base import Target

_SAME_AS = {"roc_auc_ovr": "roc_auc", "f1_micro": "accuracy"}


@dataclass(frozen=True)
class Scorer:
    """Calls a scikit-learn scorer, and undoes the sign that it puts on a loss."""

    function: Any
    sign: int
    fewest_rows: int = 1

    def __call__(self, estimator: Any, X: Any, y: Any, **weights: Any) -> float:
        if len(y) < self.fewest_rows:
            return math.nan
        return self.sign * float(self.function(estimator, X, y, **weights))


def _scorer_metric(name: str, function: Any, negated: bool) -> Metric:
    name = name.removeprefix("neg_")
    name = f"{name}_scorer" if name in METRICS else name  # a scorer's settings may differ from the built-in's
    fewest_rows = 2 if name.startswith(("explained_variance", "d2_")) else 1  # one row has no variance to explain
    scorer = Scorer(function, -1 if negated else 1, fewest_rows)
    return Metric(name=name, higher_is_better=not negated, scorer=scorer, bounds=known_range(name))


def _named_scorer(name: str, target: Target) -> Any:
    """scikit-learn's scorers have a positive class of their own."""
    from sklearn.metrics import get_scorer, jaccard_score, make_scorer

    if target.positive is not None:
        if name == "jaccard":
            return make_scorer(jaccard_score, pos_label=target.classes[target.positive])
        if name.endswith("likelihood_ratio") and target.positive == 0:
            raise FoldwiseError(f"{name} takes the class that sorts last as positive. Leave pos_label out.")
    return get_scorer(name)


def _resolve(target: Target, metric: Any) -> Metric:
    same_as = {} if target.by_column else _SAME_AS
    if isinstance(metric, str) and find(metric := same_as.get(metric, metric)) is None:
        from sklearn.metrics import get_scorer_names  # a path with a built-in metric never loads scikit-learn

        if metric not in get_scorer_names():
            raise unknown("metric", metric, [*METRICS, *get_scorer_names()])
        return _scorer_metric(metric, _named_scorer(metric, target), metric.startswith("neg_"))
    made = re.match(r"make_scorer\((\w+)?", repr(metric))  # the only public record of a scorer's sign
    if made:
        return _scorer_metric(made[1] or "score", metric, "greater_is_better=False" in repr(metric))
    if callable(metric) and not is_row_loss(metric):
        return _scorer_metric(getattr(metric, "__name__", "score").replace("<lambda>", "score"), metric, False)
    return resolve(metric)


def asks_for_ranks(metric: Any) -> bool:
    found = (find(each) if isinstance(each, str) else each for each in listed(metric))
    return any(isinstance(each, Metric) and each.needs == "rank" for each in found)


def asks_for_classes(metric: Any) -> bool | None:
    """Whether the metrics are for classifiers; None if they do not tell."""
    for each in listed(metric):
        found = find(_SAME_AS.get(each, each)) if isinstance(each, str) else each
        if isinstance(found, Metric) and found.needs not in (None, "prediction"):
            return found.needs != "value"
        if isinstance(each, str) and found is None and each.endswith(("_error", "_deviance", "_variance")):
            return False
    return None


def aliases_of(metric: Any, rows: Rows) -> dict[str, str]:
    return aliases_in(metric, partial(_resolve, rows.target))


def choose_metrics(metric: Any, rows: Rows) -> tuple[Metric, ...]:
    target = rows.target
    metrics = resolve_all(target.usual_metrics[0] if metric is None else metric, partial(_resolve, target))
    for found in metrics:
        if rows.y is not None:
            target.check_metric(found, rows.y)
        if found.needs not in (None, "prediction", *target.responses):
            usual = " or ".join(target.usual_metrics)
            raise FoldwiseError(f"{found.name} does not suit {target.model_noun}. Use a metric such as {usual}.")
    return tuple(map(target.adapt, metrics))
