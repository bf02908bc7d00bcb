"""The tests of Demšar (2006), on a table with a line per data set and a column per model."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from foldwise._core.types import Array

_ROUNDING = 1e-12  # 0.83 - 0.81 and 0.92 - 0.90 are a tie
_MOST_EXACT = 200
_FEWEST_DATA_SETS = 14  # with ties the usual test is a normal one, which is too bold on fewer


def mid_ranks(values: Array, sizes: Array) -> Array:
    """From 1, least first. Values that differ by the rounding of numbers of these `sizes` share their mean rank."""
    order = np.argsort(values)
    tolerance = _ROUNDING * np.maximum(sizes[order][1:], sizes[order][:-1])
    tie = np.concatenate([[0], np.cumsum(np.diff(values[order]) > tolerance)])
    counts = np.bincount(tie)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(counts) - (counts - 1) / 2)[tie]
    return ranks


def signs(a: Array, b: Array) -> Array:
    """Of `a` - `b`; 0 where they differ by rounding alone."""
    found: Array = np.sign(a - b) * (np.abs(a - b) > _ROUNDING * np.maximum(np.abs(a), np.abs(b)))
    return found


def friedman(ranks: Array) -> tuple[float, float]:
    """The chi-squared statistic, corrected for ties, and its p-value."""
    models = ranks.shape[1]
    centred = ranks - (models + 1) / 2
    if not centred.any():
        return 0.0, 1.0
    statistic = (models - 1) * float((centred.sum(axis=0) ** 2).sum() / (centred**2).sum())
    return statistic, float(special.chdtrc(models - 1, statistic))


class SignedRanks(NamedTuple):
    statistic: float  # the lesser of the two rank sums
    p_value: float
    lead: float  # the sum of the ranks where a is larger, less that where b is


@lru_cache(maxsize=32)
def _chance_of_at_most(doubled_ranks: tuple[int, ...]) -> Array:
    """For each sum, the chance that a random subset of these ranks does not exceed it."""
    chances = np.zeros(sum(doubled_ranks) + 1)
    chances[0] = 1
    for rank in doubled_ranks:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return np.cumsum(chances)


def wilcoxon(a: Array, b: Array) -> SignedRanks:
    """The two-sided signed-rank test. Data sets on which the two tie are left out."""
    sign = signs(a, b)
    differ = sign != 0
    count = int(differ.sum())
    if not count:
        return SignedRanks(0.0, 1.0, 0.0)
    ranks = mid_ranks(np.abs(a - b)[differ], np.maximum(np.abs(a), np.abs(b))[differ])
    lead = float(ranks @ sign[differ])
    statistic = (float(ranks.sum()) - abs(lead)) / 2
    has_ties = len(np.unique(ranks)) < len(a)
    if count > _MOST_EXACT or (has_ties and len(a) >= _FEWEST_DATA_SETS):
        one_side = max(special.ndtr(-abs(lead) / math.sqrt(ranks @ ranks)), 0.5**count)  # no outcome is rarer
    else:
        one_side = _chance_of_at_most(tuple(np.sort(2 * ranks).astype(int).tolist()))[round(2 * statistic)]
    return SignedRanks(statistic, min(1.0, 2 * float(one_side)), lead)


@lru_cache
def _range_quantile(models: int, level: float) -> float:
    from scipy import stats  # slow to import

    return float(stats.studentized_range.ppf(level, models, np.inf))


def nemenyi(gaps: Array, data_sets: int, models: int, level: float) -> tuple[float, Array]:
    """The critical difference, and the p-value of each gap between two mean ranks."""
    from scipy import stats

    unit = math.sqrt(models * (models + 1) / (12 * data_sets))
    distinct, place = np.unique(np.abs(gaps).round(14), return_inverse=True)
    return unit * _range_quantile(models, level), stats.studentized_range.sf(distinct / unit, models, np.inf)[place]
