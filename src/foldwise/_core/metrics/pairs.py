"""Weighted counts of the pairs in which the earlier row has the higher risk, row by row, in O(n log n)."""

from typing import NamedTuple

import numpy as np

from foldwise._core.types import Array

_FEW_PAIRS = 30_000  # up to here a table of all pairs is quicker than sorting


class Partners(NamedTuple):
    """Per row, sums over its partners: the later rows' `second`, and the earlier rows' `first`."""

    later: Array
    earlier: Array


def count_pairs(key: Array, risk: Array, first: Array, second: Array) -> tuple[Partners, Partners]:
    """The concordant partners, with tied risks counting one half, and all partners.

    Row i is earlier than row j if key[i] < key[j], for whole keys from 0. Only rows with a `first` lead a pair,
    and `later` means nothing for the others.
    """
    leads = np.flatnonzero(first)
    if len(leads) * len(key) <= _FEW_PAIRS:
        paired = key[leads, None] < key
        scores = paired * (np.sign(risk[leads, None] - risk) + 1) / 2
        later = np.zeros((2, len(key)))
        later[:, leads] = scores @ second, paired @ second
        return Partners(later[0], first[leads] @ scores), Partners(later[1], first[leads] @ paired)
    span = int(key.max()) + 1
    by_risk = np.unique(risk, return_inverse=True)[1] * span + key
    order = np.argsort(by_risk)  # in this order, pairs of tied risks look discordant
    sorted_rows = key[order], first[order], second[order]
    concordant = np.empty((2, len(key)))
    concordant[:, order] = _inversions(*sorted_rows) + _tied(by_risk[order], span, *sorted_rows[1:]) / 2
    firsts, seconds = (np.bincount(key, weights) for weights in (first, second))
    every = Partners((np.cumsum(seconds[::-1])[::-1] - seconds)[key], (np.cumsum(firsts) - firsts)[key])
    return Partners(*concordant), every


def _runs(labels: Array) -> tuple[Array, Array]:
    """For each row, where its run of equal labels starts and stops."""
    edges = np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1], [True]]))
    sizes = np.diff(edges)
    return np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes)


def _running(weights: Array) -> Array:
    sums = np.zeros(len(weights) + 1)
    np.cumsum(weights, out=sums[1:])
    return sums


def _tied(by_risk: Array, span: int, first: Array, second: Array) -> Array:
    (start, stop), (own_start, own_stop) = _runs(by_risk // span), _runs(by_risk)
    firsts, seconds = _running(first), _running(second)
    return np.stack([seconds[stop] - seconds[own_stop], firsts[own_start] - firsts[start]])


def _inversions(key: Array, first: Array, second: Array) -> Array:
    """Partners among the pairs in which the row with the lower key stands further on.

    A radix sort from the top bit: each pair is counted at the bit where its keys part.
    """
    place, later, earlier = np.arange(len(key)), np.zeros(len(key)), np.zeros(len(key))
    for bit in reversed(range(int(key.max()).bit_length())):
        start, stop = _runs(key >> (bit + 1))
        is_high = (key & (1 << bit)) > 0
        low, high = np.flatnonzero(~is_high), np.flatnonzero(is_high)
        firsts, seconds = _running(first * ~is_high), _running(second * is_high)
        order = np.concatenate([low, high])
        key, first, second, place, later, earlier = (
            each[order] for each in (key, first, second, place, later, earlier)
        )
        later[: len(low)] += seconds[low] - seconds[start[low]]
        earlier[len(low) :] += firsts[stop[high]] - firsts[high]
    sums = np.empty((2, len(key)))
    sums[:, place] = later, earlier
    return sums
