"""Corrected t that takes no credit for repeats: they reshuffle the same rows."""

from foldwise._errors import FoldwiseError
from foldwise._inference.method import Limits, Method, symmetric
from foldwise._inference.methods.fold_t import corrected_variance
from foldwise._plan import KFOLD_KINDS
from foldwise._view import View


def _one_run_t(view: View, level: float) -> Limits:
    plan, folds = view.plan, int(view.plan.folds[0])
    if view.parts[0].published is not None:
        raise FoldwiseError("Method 'one_run_t' needs the score of every fold. Use method 'corrected_t'.")
    sd = float(view.scores.reshape(plan.n_repeats, folds).var(axis=1, ddof=1).mean()) ** 0.5
    return symmetric(view.score_moments[0], corrected_variance(sd, folds, 1 / (folds - 1)), level, folds - 1)


ONE_RUN_T = Method(
    id="one_run_t",
    compute=_one_run_t,
    target="procedure",
    heuristic=True,
    caveat="it is as wide as corrected t on one repeat, however many there are",
    source="foldwise, after Nadeau and Bengio (2003)",
    evidence="scores",
    kinds=KFOLD_KINDS,
    fits_design=lambda view: bool(view.plan.folds.min() == view.plan.folds.max()),
    design="K-fold CV with the same number of folds in every repeat",
    remedy="cv=fw.designs.kfold(5, repeats=10)",
)
