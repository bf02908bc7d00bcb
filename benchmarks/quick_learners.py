"""Five common learners, cut down to what a study of a million fits can afford.

Each takes a sample, a boolean line of training rows for each fit, and the rows to predict. For two classes it
returns probabilities.
"""

import numba
import numpy as np
from scipy import special


def standardised(X, Z):
    scale = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return (X - X.mean(axis=0)) / scale, (Z - X.mean(axis=0)) / scale


def linear(X, y, trains, Z, classes):
    """Ridge or logistic regression, with a penalty of 1 on standardised features."""
    X, Z = (np.column_stack([np.ones(len(part)), part]) for part in standardised(X, Z))
    penalty, slopes = np.diag([0.0, *[1.0] * (X.shape[1] - 1)]), np.zeros((len(trains), X.shape[1]))
    for _ in range(9 if classes else 1):
        mean = special.expit(slopes @ X.T) if classes else slopes @ X.T
        curvature = trains * mean * (1 - mean) if classes else trains
        gradient = (trains * (y - mean)) @ X - slopes @ penalty
        slopes += np.linalg.solve((X.T * curvature[:, None]) @ X + penalty, gradient[..., None])[..., 0]
    return special.expit(slopes @ Z.T) if classes else slopes @ Z.T


@numba.njit
def _mean_of_nearest(distances, y, trains, count):
    means = np.empty((len(trains), len(distances)))
    for row in range(len(distances)):
        near = distances[row] <= np.partition(distances[row], 4 * count)[4 * count]
        order = np.flatnonzero(near)[np.argsort(distances[row][near], kind="mergesort")]
        for fit in range(len(trains)):
            total, found = 0.0, 0
            for other in order:
                if trains[fit, other] and found < count:
                    total, found = total + y[other], found + 1
            means[fit, row] = total / found
    return means


def neighbours(X, y, trains, Z, classes):
    X, Z = standardised(X, Z)
    return _mean_of_nearest((X**2).sum(axis=1) - 2 * Z @ X.T, y, trains, 10)


@numba.njit
def _grow(X, order, counts, gradient, curvature, depth, leaf, tried):
    """A tree as a heap: node k has the children 2k and 2k + 1. Each level tries the share `tried` of the features."""
    size, node = 2 ** (depth + 1), np.where(counts > 0, 1, 0)
    feature, cut, totals = np.full(size, -1), np.zeros(size), np.zeros((size, 3))
    left, last, best = np.zeros((size, 3)), np.zeros(size), np.zeros(size)
    for level in range(depth + 1):
        first = 2**level
        for row in range(len(X)):
            k = node[row]
            if k >= first:
                totals[k, 0] += counts[row]
                totals[k, 1] += counts[row] * gradient[row]
                totals[k, 2] += counts[row] * curvature[row]
        for column in range(X.shape[1] if level < depth else 0):
            if np.random.random() >= tried:
                continue
            left[first : 2 * first] = 0
            for row in order[column]:
                k = node[row]
                if k < first:
                    continue
                if min(left[k, 0], totals[k, 0] - left[k, 0]) >= leaf and X[row, column] > last[k]:
                    gain = left[k, 1] ** 2 / left[k, 2] - totals[k, 1] ** 2 / totals[k, 2]
                    gain += (totals[k, 1] - left[k, 1]) ** 2 / (totals[k, 2] - left[k, 2])
                    if gain > best[k] + 1e-12:
                        best[k], feature[k], cut[k] = gain, column, (last[k] + X[row, column]) / 2
                left[k, 0] += counts[row]
                left[k, 1] += counts[row] * gradient[row]
                left[k, 2] += counts[row] * curvature[row]
                last[k] = X[row, column]
        for row in range(len(X)):
            k = node[row]
            if k >= first and feature[k] >= 0:
                node[row] = 2 * k + (X[row, feature[k]] > cut[k])
    return feature, cut, totals[:, 1] / np.maximum(totals[:, 2], 1e-9)


@numba.njit
def _add(tree, Z, factor, sums):
    feature, cut, value = tree
    for row in range(len(Z)):
        k = 1
        while feature[k] >= 0:
            k = 2 * k + (Z[row, feature[k]] > cut[k])
        sums[row] += factor * value[k]


@numba.njit
def _averaged(X, order, y, trains, Z, trees, depth, leaf):
    np.random.seed(0)
    sums = np.zeros((len(trains), len(Z)))
    for fit in range(len(trains)):
        for _ in range(trees):
            counts = trains[fit] * (np.random.poisson(1.0, len(y)) if trees > 1 else np.ones(len(y), np.int64))
            tree = _grow(X, order, counts, y, np.ones(len(y)), depth, leaf, 0.6 if trees > 1 else 1.0)
            _add(tree, Z, 1 / trees, sums[fit])
    return sums


@numba.njit
def _boosted(X, order, y, trains, Z, classes):
    sums = np.zeros((len(trains), len(Z)))
    for fit in range(len(trains)):
        mean = y[trains[fit]].mean()
        start = np.log(mean / (1 - mean)) if classes else mean
        so_far, sums[fit] = np.full(len(y), start), start
        for _ in range(25):
            predicted = 1 / (1 + np.exp(-so_far)) if classes else so_far
            curvature = predicted * (1 - predicted) + 0.01 if classes else np.ones(len(y))
            tree = _grow(X, order, trains[fit].astype(np.int64), y - predicted, curvature, 3, 5, 1.0)
            _add(tree, X, 0.15, so_far)
            _add(tree, Z, 0.15, sums[fit])
    return sums


def _order(X):
    return np.argsort(X.T.copy(), axis=1)


def tree(X, y, trains, Z, classes):
    return _averaged(X, _order(X), y, trains, Z, 1, 4, 10)


def forest(X, y, trains, Z, classes):
    return _averaged(X, _order(X), y, trains, Z, 15, 7, 2).clip(y.min(), y.max())


def booster(X, y, trains, Z, classes):
    sums = _boosted(X, _order(X), y, trains, Z, classes)
    return special.expit(sums) if classes else sums


LEARNERS = {learner.__name__: learner for learner in (linear, neighbours, tree, forest, booster)}
