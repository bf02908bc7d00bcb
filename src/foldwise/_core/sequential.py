"""Designs that repeat K-fold CV only as long as it pays."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real

from foldwise._core.designs import Dealer, Design, Stopping, kfold
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_count
from foldwise._core.plan import Plan


def _untimed(design: Design, name: str, dealer: Dealer) -> Plan:
    if dealer.rows.time is not None:
        raise FoldwiseError(f"The design {name} reshuffles the rows, but these are in time order. Use forward windows.")
    return design._recipe(dealer)


def _sequential(name: str, folds: int, max_repeats: int, seconds: float | None) -> Design:
    whole = kfold(folds, check_count(max_repeats, "max_repeats", 1))
    if seconds is not None and not (isinstance(seconds, Real) and 0 <= seconds < math.inf):
        raise FoldwiseError(f"seconds is a time limit of zero or more, or None; got {seconds!r}.")
    limit = "" if seconds is None else f", seconds={seconds:g}"
    return replace(
        whole,
        _call=f"{name}(folds={folds}, max_repeats={max_repeats}{limit})",
        _recipe=partial(_untimed, whole, name),
        _stopping=Stopping(max_repeats, seconds, drops=name == "race"),
    )


def adaptive(folds: int = 5, max_repeats: int = 10, seconds: float | None = None) -> Design:
    """K-fold CV, repeated until more repeats would not change the intervals. `run.stopped` says why it ended.

    It looks only at the noise of the splits, in the main metric of each model and of their differences. Its folds are
    the first of `kfold(folds, max_repeats)`. Outside `evaluate` and `simulate` it gives all of those.

    Parameters
    ----------
    folds, max_repeats : int
        The folds in each repeat, and the most repeats.
    seconds : float, optional
        Start no repeat that would end later than this. One is always finished.
    """
    return _sequential("adaptive", folds, max_repeats, seconds)


def race(folds: int = 5, max_repeats: int = 10, seconds: float | None = None) -> Design:
    """As `adaptive`, for choosing among many candidates: those that the leader clearly beats are fitted no more.

    `run.dropped` gives the repeats that each of them had. They stay in the run, and every verb accounts for them.

    Parameters
    ----------
    folds, max_repeats, seconds
        As for `adaptive`.
    """
    return _sequential("race", folds, max_repeats, seconds)
