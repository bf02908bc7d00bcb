"""Intervals for models that are given, on one test set: its rows are independent, so no allowance for training."""

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.view import View
from foldwise._inference.allowances import allow_for_imbalance, allow_for_tail
from foldwise._inference.method import Limits, Method, symmetric
from foldwise._inference.shapes import shaped


def _test_set(view: View, level: float) -> Limits:
    units = view.units
    variance = units.spread / units.count
    limits = allow_for_imbalance(view, shaped(view, units, variance, level), variance, level)
    return allow_for_tail(view, limits, level) if limits.se else limits


def _delong(view: View, level: float) -> Limits:
    """A row's influence on the AUC is its centred placement value over its class's share."""
    run, y = view.run, view.run.cell_y
    if not (view.metric.built_in and view.metric.name == "roc_auc" and len(run.target.classes) == 2) or y is None:
        raise FoldwiseError("Method 'delong' is for the ROC AUC of two classes. Use metric='roc_auc' or method 'auto'.")
    if run.cell_weights is not None:
        raise FoldwiseError("Method 'delong' cannot allow for weights. Use method 'auto'.")
    by_class = [view.values[y == label] for label in (0, 1)]
    if min(map(len, by_class)) < 2:
        raise FoldwiseError("Method 'delong' needs two rows of each class. Give more rows.")
    variance = sum(len(values) * float(np.var(values, ddof=1)) for values in by_class) / len(y) ** 2
    return symmetric(view.mean, variance, level)


def _seed_t(view: View, level: float) -> Limits:
    """The rows add nothing that can be known. The seeds' part is added as for every method."""
    if all(len(part.trainings) == 1 for part in view.parts):
        raise FoldwiseError(
            f"{view.name} has one score on the test set, which gives no interval. "
            "Give its prediction for each row, or the scores of several seeds."
        )
    message = (
        "One score per seed shows the noise of the seeds, but not that of the test rows, which is often larger. "
        "The interval holds for these very rows only. Give each seed's prediction for each row."
    )
    return symmetric(view.score_moments[0], 0, level).noting(Diagnostic("seeds-only", message))


TEST_SET = Method(
    id="test_set",
    basis="the variance between the independent units of the test set, on a scale that suits the metric",
    compute=_test_set,
    target="fixed_model",
    heuristic=False,
    caveat="it holds for a large test set that played no part in training or tuning",
    source="the central limit theorem; for proportions, Wilson (1927)",
    evidence="rows",
    suits=lambda plan: plan.traits.one_test_set,
    design="one test set",
    remedy="cv=fw.designs.holdout(0.2)",
    on_squares=True,
)
DELONG = Method(
    id="delong",
    basis="DeLong's variance of the area under the ROC curve",
    compute=_delong,
    target="fixed_model",
    heuristic=False,
    caveat="it is for ROC AUC, holds in large samples, and is too short near an AUC of 1",
    source="DeLong, DeLong and Clarke-Pearson (1988)",
    evidence="rows",
    suits=TEST_SET.suits,
    design=TEST_SET.design,
    remedy="cv=fw.designs.holdout(0.2), metric='roc_auc'",
    groups=False,
)
SEED_T = Method(
    id="seed_t",
    basis="the standard deviation of the scores between training seeds",
    compute=_seed_t,
    target="seed_average",
    heuristic=False,
    caveat="it counts the noise of the seeds alone, and takes their scores as normal",
    source="Student's t; for a difference, Welch (1947)",
    evidence="every score",
    suits=lambda plan: plan.traits.fixed_models and plan.blocks is None,
    design="one score per seed on one test set",
    remedy="",
)
