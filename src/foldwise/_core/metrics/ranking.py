"""Metrics of how scores rank the classes. With several classes: one against the rest, averaged."""

import numpy as np

from foldwise._core.metrics.base import Influence, Sample, undefined
from foldwise._core.types import Array


def _sorted(scores: Array) -> tuple[Array, Array]:
    """The order and the sorted scores. Sorting values is faster than `argsort`, so each carries its position along."""
    bits, low = np.ascontiguousarray(scores, np.float64).view(np.int64), (1 << len(scores).bit_length()) - 1
    keys = ((bits ^ ((bits >> 63) & (2**63 - 1))) & ~low) | np.arange(len(scores))  # as integers, in the same order
    keys.sort()
    order = keys & low
    ranked = scores[order]
    if (ranked[1:] < ranked[:-1]).any():  # scores that differ only in the bits that gave way
        again = np.argsort(ranked, kind="stable")
        order, ranked = order[again], ranked[again]
    return order, ranked


class Ladder:
    """The weight of positives and of negatives on each distinct score, lowest score first."""

    def __init__(self, sample: Sample, label: int) -> None:
        scores = sample.about(label)
        self.order, ranked = _sorted(scores)
        rises = ranked[1:] != ranked[:-1]
        self.is_positive = (sample.y == label)[self.order]
        shares = 1 / len(scores) if sample.weights is None else sample.shares[self.order]
        self.positives: Array = self.is_positive * shares
        self.negatives: Array = shares - self.positives
        self.rung: Array | slice = slice(None)
        if not rises.all():
            self.rung = np.concatenate([[0], np.cumsum(rises)])
            self.positives, self.negatives = (np.bincount(self.rung, w) for w in (self.positives, self.negatives))

    def per_row(self, if_positive: Array, if_negative: Array) -> Array:
        values = np.empty(len(self.order))
        values[self.order] = if_positive[self.rung] * self.is_positive + if_negative[self.rung] * ~self.is_positive
        return values


def roc_auc(sample: Sample) -> Influence:
    """The share of (positive, negative) pairs in the right order (influence: LeDell et al. 2015).

    Ties count one half in the value and in the influence. cvAUC counts them as zero in the influence,
    which leaves it uncentred, so the two standard errors agree only without ties.
    """
    labels = sample.scored_classes
    value, influence = 0.0, np.zeros(len(sample.y))
    for label in labels:
        ladder = Ladder(sample, label)
        positives, negatives = ladder.positives.sum(), ladder.negatives.sum()
        if positives == 0 or negatives == 0:
            return undefined(sample)
        beats = (np.cumsum(ladder.negatives) - ladder.negatives / 2) / negatives
        beaten_by = 1 - (np.cumsum(ladder.positives) - ladder.positives / 2) / positives
        auc = ladder.positives @ beats / positives
        share = positives if sample.class_shares is None else sample.class_shares[label]
        value += auc
        influence += ladder.per_row((beats - auc) / share, (beaten_by - auc) / (1 - share))
    return value / len(labels), influence / len(labels)


def auc_trials(sample: Sample, auc: float) -> float:
    """From Hanley and McNeil's variance in symmetric form; with several classes, that of the mean."""
    inverses = []
    for label in sample.scored_classes:
        positives, negatives = (
            sample.effective_rows(sample.y == label),
            sample.effective_rows(sample.y != label),
        )
        spread = 1 + ((positives + negatives) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        inverses.append(spread / (positives * negatives))
    return len(inverses) ** 2 / sum(inverses)


def average_precision(sample: Sample) -> Influence:
    labels = sample.scored_classes
    value, influence = 0.0, np.zeros(len(sample.y))
    for label in labels:
        ladder = Ladder(sample, label)
        positives = ladder.positives.sum()
        if positives == 0 or not ladder.negatives.any():
            return undefined(sample)
        called = np.cumsum((ladder.positives + ladder.negatives)[::-1])[::-1]
        called[called == 0] = 1  # top rungs of weightless rows
        precision = np.cumsum(ladder.positives[::-1])[::-1] / called
        mean = ladder.positives @ precision / positives
        # A row also moves the precision at every positive that it scores at least as high as.
        pull = ladder.positives / called
        as_negative = -np.cumsum(pull * precision)
        value += mean
        influence += ladder.per_row(precision - mean + np.cumsum(pull) + as_negative, as_negative) / positives
    return value / len(labels), influence / len(labels)


def positive_trials(sample: Sample, _value: float) -> float:
    counts = [sample.effective_rows(sample.y == label) for label in sample.scored_classes]
    return len(counts) ** 2 / sum(1 / count for count in counts)
