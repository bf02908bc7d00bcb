"""A score for each data set and model: what a ranking is made from."""

from dataclasses import dataclass

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.metrics.base import Metric
from foldwise._core.schema import Schema
from foldwise._core.types import Array


@dataclass(frozen=True, kw_only=True)
class ScoreTable:
    data_sets: tuple[str, ...]
    models: tuple[str, ...]
    scores: Array  # (data sets, models); NaN where there is none
    metric: Metric
    diagnostics: tuple[Diagnostic, ...] = ()
    readings: tuple[str, ...] = ()
    schema: Schema | None = None
