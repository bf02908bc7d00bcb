"""Metrics of the confusion matrix. Each gives its value and its gradient in the matrix's cells."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from foldwise._core.metrics.base import Influence, Sample, undefined
from foldwise._core.types import Array

# From the masks of the cells that truly are, and are predicted as, one class: a numerator and a denominator.
Ratio: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]


def precision(actual: Array, called: Array) -> tuple[Array, Array]:
    return actual * called, called


def recall(actual: Array, called: Array) -> tuple[Array, Array]:
    return actual * called, actual


def specificity(actual: Array, called: Array) -> tuple[Array, Array]:
    return (1 - actual) * (1 - called), 1 - actual


def npv(actual: Array, called: Array) -> tuple[Array, Array]:
    return (1 - actual) * (1 - called), 1 - called


def fbeta(beta: float, actual: Array, called: Array) -> tuple[Array, Array]:
    return (1 + beta**2) * actual * called, beta**2 * actual + called


def f1(actual: Array, called: Array) -> tuple[Array, Array]:
    return 2 * actual * called, actual + called


class _Confusion:
    """The cells of the confusion matrix that occur, each with its share of the weight."""

    def __init__(self, sample: Sample) -> None:
        self.size = sample.n_classes
        self.row_cell = sample.y.astype(np.intp) * self.size + sample.predicted
        totals = np.bincount(self.row_cell, sample.weights, self.size**2)
        self.cells = np.flatnonzero(totals)
        self.shares = totals[self.cells] / totals.sum()
        self.actual, self.called = np.divmod(self.cells, self.size)

    def ratio(self, ratio: Ratio, label: int) -> tuple[Array, Array]:
        return ratio(1.0 * (self.actual == label), 1.0 * (self.called == label))

    def per_row(self, per_cell: Array) -> Array:
        table = np.zeros(self.size**2)
        table[self.cells] = per_cell
        return table[self.row_cell]


def _classes(sample: Sample, macro: bool) -> Sequence[int]:
    return range(sample.n_classes) if macro else sample.scored_classes


def mean_ratio(ratio: Ratio, macro: bool, sample: Sample) -> Influence:
    """A ratio for the positive class, or its plain mean over classes."""
    matrix = _Confusion(sample)
    values, gradients = [], []
    for label in _classes(sample, macro):
        top, bottom = matrix.ratio(ratio, label)
        base = matrix.shares @ bottom
        if base == 0:
            return undefined(sample)
        values.append(matrix.shares @ top / base)
        gradients.append((top - values[-1] * bottom) / base)
    return float(np.mean(values)), matrix.per_row(np.mean(gradients, axis=0))


def ratio_trials(ratio: Ratio, macro: bool, sample: Sample, _value: float) -> float:
    """The rows in the ratio's denominator; for a mean over classes, the count of equal precision."""
    matrix = _Confusion(sample)
    counts = [
        sample.effective_rows(matrix.per_row(matrix.ratio(ratio, label)[1]) > 0) for label in _classes(sample, macro)
    ]
    return len(counts) ** 2 / sum(1 / max(count, 1) for count in counts)


def mcc(sample: Sample) -> Influence:
    matrix = _Confusion(sample)
    if np.ptp(matrix.actual) == 0 or np.ptp(matrix.called) == 0:
        return undefined(sample)
    actual = np.bincount(matrix.actual, matrix.shares, matrix.size)
    called = np.bincount(matrix.called, matrix.shares, matrix.size)
    actual_spread, called_spread = 1 - actual @ actual, 1 - called @ called
    scale = math.sqrt(actual_spread * called_spread)
    hit = matrix.actual == matrix.called
    value = (matrix.shares @ hit - actual @ called) / scale
    gradient = (hit - called[matrix.actual] - actual[matrix.called]) / scale + value * (
        actual[matrix.actual] / actual_spread + called[matrix.called] / called_spread
    )
    return float(value), matrix.per_row(gradient - matrix.shares @ gradient)
