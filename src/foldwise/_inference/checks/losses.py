"""Checks of the values of one model or one difference."""

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.metrics.losses import probability_of_truth
from foldwise._core.types import Array
from foldwise._core.view import View
from foldwise._core.words import counted
from foldwise._inference.checks.base import Check, raised
from foldwise._inference.checks.censoring import CENSORING_CHECKS

_WORST = 5


def _name_units(view: View, chosen: Array) -> str:
    """A group goes by its first row."""
    rows, weights = view.run.rows, view.run.cell_weights
    assert rows is not None
    tested = view.first_repeat(np.arange(rows.count))
    tested = tested if weights is None else tested[weights[: len(tested)] > 0]
    firsts = tested if rows.groups is None else tested[np.unique(rows.groups[tested], return_index=True)[1]]
    return rows.name_rows(firsts[chosen])


def _heavy_tail(view: View) -> str | None:
    units = view.units
    squares = units.averaged**2
    if units.count <= 2 * _WORST or not squares.sum() > 0:
        return None
    share = float(np.partition(squares, -_WORST)[-_WORST:].sum() / squares.sum())
    # 400 / (400 + count) is what the squares of normal errors exceed in 1% of samples.
    if share <= max(0.5, 400 / (400 + units.count)):
        return None
    noun = "groups" if view.run.has_groups else "rows"
    named = ("those of rows " if view.run.has_groups else "") + _name_units(view, np.argsort(-squares)[:_WORST])
    milder = "the Brier score" if view.metric.needs == "probability" else "absolute error"
    return (
        f"{_WORST} {noun} ({named}) give {share:.0%} of the variance of {view.name}'s {view.metric.name}, "
        f"so the interval may be too short. Look at them, and consider {milder}."
    )


def _certain_and_wrong(view: View) -> str | None:
    samples = (training.sample for training in view.parts[0].trainings)
    count = sum(np.count_nonzero(probability_of_truth(sample) == 0) for sample in samples if sample is not None)
    if not count:
        return None
    return (
        f"{view.name} gave the true class a probability of 0 in {counted(int(count), 'prediction')}. The loss is "
        "infinite there and was cut to a finite value, which the result depends on. Consider the Brier score."
    )


def _placeholder(view: View) -> str | None:
    if view.has_rows and (view.is_zero_one or view.mean != 0):  # the folds' scores would cost a second pass
        return None
    if view.parts[0].published is not None or view.scores.any():
        return None
    where = "on the test set" if view.plan.traits.fixed_models else "in every fold"
    return f"{view.name} has a {view.metric.name} of 0 {where}. Check that it is no placeholder or leak."


def _tie(view: View) -> str | None:
    differences = view.values if view.has_rows else view.scores
    scale = max(float(np.abs(part.values if view.has_rows else part.scores).max()) for part in view.parts)
    if np.ptp(differences) > 1e-12 * scale:
        return None
    a, b = (part.model for part in view.parts)
    where = f"on every {'row' if view.has_rows else 'fold'}"
    if abs(differences[0]) <= 1e-12 * scale:
        return f"{a} and {b} tie {where}. They may be one model entered twice."
    return f"{a} and {b} differ by the same {abs(differences[0]):.4g} {where}. Check how they were scored."


def _near_identical(view: View) -> str | None:
    if not 1e-20 < view.relative_spread < 0.002:
        return None
    return (
        f"{' and '.join(part.model for part in view.parts)} have almost the same loss on every row. For such "
        "neighbours, above all sparse ones like the lasso, the interval of the difference can be too short."
    )


def _assumed_threshold(view: View) -> str | None:
    part = view.parts[0].trainings[0]
    if "label" in part.evidence.responses or part.evidence.responses.get("probability", np.empty((0, 0))).ndim > 1:
        return None
    name = view.metric.name
    return f"{name} calls a probability above 0.5 positive. For another threshold, ask for '{name}@0.2', say."


VIEW_CHECKS: tuple[Check[View], ...] = (
    Check(
        "heavy-tail",
        "No few rows dominate the loss",
        lambda view: view.has_units and not view.is_zero_one and np.ptp(view.metric.bounds) == np.inf,
        _heavy_tail,
    ),
    Check(
        "certain-and-wrong",
        "No true class was given probability 0",
        lambda view: (
            view.metric.name in ("log_loss", "binomial_deviance", "multinomial_deviance")
            and not view.is_difference
            and view.parts[0].trainings[0].sample is not None
        ),
        _certain_and_wrong,
    ),
    Check("placeholder", "The scores are not all zero", lambda view: not view.is_difference, _placeholder),
    Check(
        "tie",
        "The gap between the two models varies",
        lambda view: view.is_difference and (view.has_rows or view.plan.n_splits > 1),
        _tie,
    ),
    Check(
        "near-identical",
        "The two models are not near twins",
        lambda view: (
            view.is_difference and view.has_units and not view.is_zero_one and not view.plan.traits.fixed_models
        ),
        _near_identical,
    ),
    Check(
        "assumed-threshold",
        "Labels come from the model or a stated threshold",
        lambda view: view.has_rows and view.metric.response == "label" and view.metric.influence is not None,
        _assumed_threshold,
    ),
    *CENSORING_CHECKS,
)


def doubts_about_view(view: View) -> tuple[Diagnostic, ...]:
    return raised(VIEW_CHECKS, view)
