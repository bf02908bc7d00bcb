"""Nadeau and Bengio's conservative Z: the variance between disjoint halves of the data."""

import numpy as np

from foldwise._core.plan import Role
from foldwise._core.view import View, means_by
from foldwise._inference.method import Limits, Method, symmetric


def _conservative_z(view: View, level: float) -> Limits:
    plan = view.plan
    in_half = plan.role == Role.HALF
    halves = (2 * plan.repeat + plan.half)[in_half]
    first, second = means_by(halves, view.scores[in_half], None, halves.max() + 1).reshape(-1, 2).T
    return symmetric(float(view.scores[~in_half].mean()), float(np.mean((first - second) ** 2)) / 2, level)


CONSERVATIVE_Z = Method(
    id="conservative_z",
    basis="the conservative Z statistic",
    compute=_conservative_z,
    target="procedure",
    heuristic=True,
    caveat="it uses the variance at half the rows, so it tends to be wide",
    source="Nadeau and Bengio (2003)",
    evidence="scores",
    suits=lambda plan: plan.traits.halves,
    design="subsampling inside paired halves",
    remedy="cv=fw.designs.paired_halves(15, 10)",
    all_draws=True,
)
