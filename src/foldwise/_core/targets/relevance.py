"""Grades of relevance, and the scores that put the rows of a query in order."""

from collections.abc import Mapping
from typing import Any, Self

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import numbers
from foldwise._core.metrics.base import Metric
from foldwise._core.targets.base import Responses, Target, predictions_of
from foldwise._core.types import Array


class Relevance(Target):
    """The groups are the queries. A "rank" is a score that means something only beside the others of its query."""

    id = "relevance"
    responses = ("rank",)
    usual_metrics = ("ndcg", "ndcg@10")
    model_noun = "rankers"
    group_noun = "query"

    @classmethod
    def read(cls, y: Array, pos_label: Any = None, classes: Any = None) -> tuple[Self, Array]:
        target, grades = super().read(y, pos_label, classes)
        if grades.min() < 0 or not grades.any():
            raise FoldwiseError(
                f"Rankers need grades of relevance, but y runs from {grades.min():g} to {grades.max():g}. "
                "Give 0 for an irrelevant row, and more for a more relevant one."
            )
        return target, grades

    def check_metric(self, metric: Metric, y: Array) -> None:
        if metric.needs not in (None, "rank"):
            raise FoldwiseError(
                f"{metric.name} does not suit rankers, whose scores only order the rows of a query. "
                "Use ndcg, or for the first ten places ndcg@10."
            )

    def read_responses(self, columns: Mapping[str, Array], y: Array) -> dict[str, Responses]:
        return {name: {"rank": numbers(array, predictions_of(name), len(y))} for name, array in columns.items()}
