"""Decision trees for every training set of a plan, in compiled code.

For two classes the Gini and the squared-error criteria choose the same split, so one tree serves both.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from foldwise._core.types import Array

_LEAF = -1


@njit(cache=True)  # type: ignore[untyped-decorator]
def _best_split(X: Array, y: Array, rows: Array, total: float, first: int) -> tuple[int, float]:
    """`rows` holds a node's rows sorted by each feature. Of equal splits, the one met first from `first` wins."""
    width, count = rows.shape
    best, chosen, cut = -1.0, _LEAF, 0.0
    for turn in range(width):
        feature, left = (first + turn) % width, 0.0
        for place in range(1, count):
            left += y[rows[feature, place - 1]]
            gain = left**2 / place + (total - left) ** 2 / (count - place)
            below, above = X[rows[feature, place - 1], feature], X[rows[feature, place], feature]
            if gain > best + 1e-10 and below < above:
                best, chosen, cut = gain, feature, (below + above) / 2
    return chosen, cut


@njit(cache=True)  # type: ignore[untyped-decorator]
def _move_left(rows: Array, goes_left: Array, spare: Array) -> int:
    """Put the chosen rows first in each feature's order, and count them."""
    left = 0
    for order in rows:
        left = right = 0
        for row in order:
            if goes_left[row]:
                order[left] = row
                left += 1
            else:
                spare[right] = row
                right += 1
        for place in range(right):
            order[left + place] = spare[place]
    return left


@njit(cache=True)  # type: ignore[untyped-decorator]
def _grow(X: Array, y: Array, orders: Array, trains: Array, firsts: Array) -> tuple[Array, Array, Array]:
    """Per tree and node: the feature, the cut or else the leaf's mean, and the left child, next to the right."""
    features, values, lefts = np.full(firsts.shape, _LEAF), np.zeros(firsts.shape), np.zeros(firsts.shape, np.intp)
    starts, stops, spare = np.zeros(2 * len(y), np.intp), np.zeros(2 * len(y), np.intp), np.empty(len(y), np.intp)
    rows, goes_left = orders.copy(), np.zeros(len(y), np.bool_)
    for tree in range(len(trains)):
        rows[:] = orders
        stops[0] = _move_left(rows, trains[tree], spare)
        node, grown = 0, 1
        while node < grown:
            held = rows[:, starts[node] : stops[node]]
            total, pure = 0.0, True
            for row in held[0]:
                total += y[row]
                pure &= y[row] == y[held[0, 0]]
            if pure:
                values[tree, node] = y[held[0, 0]]
            else:
                feature, cut = _best_split(X, y, held, total, firsts[tree, node])
                for row in held[0]:
                    goes_left[row] = X[row, feature] <= cut
                middle = starts[node] + _move_left(held, goes_left, spare)
                features[tree, node], values[tree, node], lefts[tree, node] = feature, cut, grown
                starts[grown], stops[grown] = starts[node], middle
                starts[grown + 1], stops[grown + 1] = middle, stops[node]
                grown += 2
            node += 1
    return features, values, lefts


@njit(cache=True)  # type: ignore[untyped-decorator]
def _descend(features: Array, values: Array, lefts: Array, X: Array, voters: int) -> Array:
    predicted = np.zeros((len(features) // voters, X.shape[1]))
    for tree in range(len(features)):
        points = X[tree // voters % len(X)]
        for row in range(len(points)):
            node = 0
            while features[tree, node] != _LEAF:
                node = lefts[tree, node] + (points[row, features[tree, node]] > values[tree, node])
            predicted[tree // voters, row] += values[tree, node] / voters
    return predicted


@dataclass(frozen=True)
class _Grown:
    nodes: tuple[Array, Array, Array]
    voters: int

    def predict(self, X: Array) -> Array:
        predicted: Array = _descend(*self.nodes, np.ascontiguousarray(X), self.voters)
        return predicted


@dataclass(frozen=True)
class Trees:
    """A tree grown until its leaves are pure, or the mean of `voters` such trees, each on a `share` of the rows."""

    voters: int = 1
    share: float = 1

    def fit(self, X: Array, y: Array, trains: Array, rng: np.random.Generator) -> _Grown:
        trains = np.repeat(trains > 0, self.voters, axis=0)  # a row that was drawn twice counts once
        if self.share < 1:
            lots = np.where(trains, rng.random(trains.shape), np.inf)
            last = np.rint(self.share * trains.sum(axis=1, keepdims=True)).astype(np.intp) - 1
            trains = lots <= np.take_along_axis(np.sort(lots, axis=1), last, axis=1)
        target = y if y.dtype.kind == "f" else 2.0 * y - 1
        orders = np.ascontiguousarray(np.argsort(X, axis=0).T)
        firsts = rng.integers(X.shape[1], size=(len(trains), 2 * len(y)))
        return _Grown(_grow(np.ascontiguousarray(X), target.copy(), orders, trains, firsts), self.voters)
