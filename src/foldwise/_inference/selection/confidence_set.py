"""For each candidate, a p-value for the claim that it is the best."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from foldwise._core.types import Array
from foldwise._inference.compare import holm
from foldwise._inference.estimate import estimate
from foldwise._inference.interval import CheckedRun
from foldwise._inference.method import Limits
from foldwise._inference.methods.fold_t import corrected_variance
from foldwise._inference.selection.candidates import ROUNDING, Candidates
from foldwise._inference.selection.pairs import QUADRATIC_METHODS, all_pairs, between

_DRAWS = 1000


def _compared(checked: CheckedRun, candidates: Candidates, a: int, b: int, options: Mapping[str, Any]) -> Limits:
    return estimate(candidates.method, candidates.difference(a, b), checked.run, checked.level, options)


def multiplier_p_values(covariance: Array, tails: Array, rng: np.random.Generator) -> Array:
    """Lei's (2020) bootstrap: how often would a candidate's worst defeat be this clear by chance?

    `tails` holds the one-sided p-value of that defeat taken alone. Sums of rows times normal multipliers
    are normal with the rows' covariance, so they are drawn from that, at a cost free of the row count.
    """
    count, scale = len(covariance), np.sqrt(np.diag(covariance))
    divisor = np.where(scale > 0, scale, 1)
    roots, axes = np.linalg.eigh(covariance / np.outer(divisor, divisor))  # scaled, lest one wild model drown all
    draws = (scale[:, None] * axes * np.sqrt(np.maximum(roots, 0))) @ rng.standard_normal((count, _DRAWS))
    sds = np.sqrt(between(covariance))
    inverse = np.divide(1, sds, out=np.zeros_like(sds), where=sds > 0)
    beyond, gaps = np.empty(count), np.empty_like(draws)
    for a, statistic in enumerate(-special.ndtri(tails)):
        np.subtract(draws[a], draws, out=gaps)
        gaps *= inverse[a, :, None]
        beyond[a] = np.count_nonzero(gaps.max(axis=0) >= statistic)
    # The exact value lies between that of one test and Bonferroni's, which resolve what the draws cannot.
    p_values: Array = np.clip((beyond + 1) / (_DRAWS + 1), tails, (count - 1) * tails)
    return p_values


def standard_errors(checked: CheckedRun, candidates: Candidates, variances: Array) -> Array:
    """The roots of `variances`, with each gap filled as `compare` would."""
    errors: Array = np.sqrt(variances)
    for a, b in np.argwhere(np.triu(np.isnan(errors), 1)).tolist():
        errors[a, b] = errors[b, a] = _compared(checked, candidates, a, b, {}).se
    np.fill_diagonal(errors, np.inf)
    return errors


def _by_bootstrap(checked: CheckedRun, candidates: Candidates, rng: np.random.Generator) -> Array:
    pairs, behind = all_pairs(candidates), candidates.shortfalls
    defeats = (behind[:, None] - behind) / standard_errors(checked, candidates, pairs.variances)
    # Student's tail, because a variance from ten blocks or a few groups is itself uncertain.
    return multiplier_p_values(pairs.covariance, special.stdtr(pairs.units - 1, -defeats.max(axis=1)), rng)


def _corrected_t(candidates: Candidates) -> Array:
    """Every pair's p-value; NaN where its difference does not vary."""
    views, plan = candidates.views, candidates.views[0].plan
    means, sds = np.array([view.score_moments for view in views]).T
    if candidates.is_unpaired:  # whatever the correlation, a difference varies by no more than this
        sd = np.add.outer(sds, sds)
        sd[sd == 0] = np.inf
    else:
        centred = np.array([view.scores for view in views]) - means[:, None]
        sd = np.sqrt(between(centred @ centred.T) / (plan.n_splits - 1))
        sd[sd <= ROUNDING * candidates.magnitudes] = np.nan
    assert plan.test_to_train is not None
    errors = sd * corrected_variance(1, plan.n_splits, plan.test_to_train) ** 0.5
    p_values: Array = 2 * special.stdtr(plan.n_splits - 1, -np.abs(means[:, None] - means) / errors)
    return p_values


def _by_holm(checked: CheckedRun, candidates: Candidates, options: Mapping[str, Any]) -> Array:
    """Each candidate's smallest adjusted p-value against a better one.

    The family is all pairs: who the winner is was not known in advance.
    """
    count = len(candidates.views)
    first, second = np.triu_indices(count, 1)
    p_values = (
        _corrected_t(candidates)[first, second]
        if candidates.method.id == "corrected_t" and (candidates.is_unpaired or not candidates.has_seeds)
        else np.full(len(first), np.nan)
    )
    for pair in np.flatnonzero(np.isnan(p_values)):
        test = _compared(checked, candidates, first[pair], second[pair], options).test
        assert test is not None
        p_values[pair] = test[1]
    smallest = np.ones(count)
    losers = np.where(candidates.shortfalls[first] > candidates.shortfalls[second], first, second)
    np.minimum.at(smallest, losers, holm(p_values.tolist()))
    return smallest


def uses_bootstrap(candidates: Candidates) -> bool:
    """A few seeds give each pair heavy tails of its own, which the normal multipliers lack."""
    return candidates.method.id in QUADRATIC_METHODS and not candidates.has_seeds


def p_values_of_best(
    checked: CheckedRun, candidates: Candidates, options: Mapping[str, Any], rng: np.random.Generator
) -> list[float]:
    """One per candidate. The winner, and whoever ties with it, gets 1."""
    if not candidates.shortfalls.any():
        return [1.0] * len(candidates.views)
    p_values = (
        _by_bootstrap(checked, candidates, rng)
        if uses_bootstrap(candidates)
        else _by_holm(checked, candidates, options)
    )
    return [min(float(p), 1.0) if behind else 1.0 for p, behind in zip(p_values, candidates.shortfalls, strict=True)]
