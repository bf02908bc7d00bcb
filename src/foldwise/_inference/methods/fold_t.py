"""Student intervals from the fold scores alone."""

from dataclasses import replace

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.view import View
from foldwise._inference.method import Limits, Method, symmetric


def corrected_variance(fold_sd: float, splits: int, test_to_train: float) -> float:
    return (1 / splits + test_to_train) * fold_sd**2


def _naive_t(view: View, level: float) -> Limits:
    (mean, sd), splits = view.score_moments, view.plan.n_splits
    message = (
        "This interval assumes that the folds are independent. They share training rows, "
        "so it is usually too short, and far too short over repeats."
    )
    if view.plan.traits.ordered:
        message = "This interval assumes that the windows are independent, which fails if errors persist."
    return symmetric(mean, sd**2 / splits, level, splits - 1).noting(Diagnostic("independent-folds", message))


def _corrected_t(view: View, level: float) -> Limits:
    (mean, sd), plan = view.score_moments, view.plan
    assert plan.test_to_train is not None
    limits = symmetric(mean, corrected_variance(sd, plan.n_splits, plan.test_to_train), level, plan.n_splits - 1)
    if not plan.traits.partitions or plan.n_repeats == 1:
        return limits
    published = view.parts[0].published is not None
    remedy = "Save each row's out-of-fold prediction, or every fold's score." if published else "Use method 'auto'."
    return limits.noting(Diagnostic("too-short", f"Corrected t on repeated folds tends to be too short. {remedy}"))


NAIVE_T = Method(
    id="naive_t",
    basis="the standard deviation of the fold scores",
    compute=_naive_t,
    target="procedure",
    heuristic=True,
    caveat="it assumes independent folds",
    source="Student's t on the fold scores",
    evidence="scores",
    suits=lambda plan: plan.n_splits > 1 and not plan.traits.hides_folds,
    design="two or more splits",
    remedy="cv=10",
    time="allows",
)
CORRECTED_T = Method(
    id="corrected_t",
    basis="the corrected resampled t statistic",
    compute=_corrected_t,
    target="procedure",
    heuristic=True,
    caveat="it takes the correlation between folds to be the share of rows tested",
    source="Nadeau and Bengio (2003); Bouckaert and Frank (2004)",
    evidence="scores",
    suits=lambda plan: plan.n_splits > 1 and plan.test_to_train is not None,
    design="K-fold CV, or random subsamples of a known size",
    remedy="cv=fw.designs.subsampling(25)",
)
# The posterior is Student's distribution around the corrected t interval; `compare` adds its probabilities.
BAYESIAN_T = replace(
    CORRECTED_T,
    id="bayesian_t",
    basis="the Bayesian correlated t posterior",
    source="Corani and Benavoli (2015); Benavoli et al. (2017)",
)
