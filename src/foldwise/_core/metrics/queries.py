"""How well scores order the rows of each query. The queries are the groups."""

import numpy as np

from foldwise._core.metrics.base import Influence, Sample
from foldwise._core.types import Array


def _discounted_gains(query: Array, gains: Array, scores: Array, k: int | None) -> Array:
    """Per query. Rows that tie share their mean gain, so that their order in the table cannot help."""
    order = np.lexsort((-scores, query))
    query, gains, scores = query[order], gains[order], scores[order]
    sizes = np.bincount(query)
    place = np.arange(len(query)) - (np.cumsum(sizes) - sizes)[query]
    tie = np.cumsum((place == 0) | (scores != np.roll(scores, 1))) - 1
    shared = (np.bincount(tie, gains) / np.bincount(tie))[tie]
    return np.bincount(query, shared * (place < (k or len(query))) / np.log2(place + 2))


def ndcg(k: int | None, sample: Sample) -> Influence:
    """A query counts by the mean weight of its rows, however many they are. They share its influence."""
    assert sample.groups is not None
    query, shares = np.unique(sample.groups, return_inverse=True)[1], sample.shares
    reached, ideal = (_discounted_gains(query, sample.y, scores, k) for scores in (sample.predicted, sample.y))
    by_query = np.divide(reached, ideal, out=np.zeros(len(ideal)), where=ideal > 0).clip(max=1)
    sizes = np.bincount(query)
    weights = np.bincount(query, shares) / sizes
    value = float(by_query @ weights / weights.sum())
    return value, ((by_query - value) / (sizes * weights.sum()))[query]
