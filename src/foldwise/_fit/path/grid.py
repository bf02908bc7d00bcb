"""The penalties: glmnet's automatic grid, its rule for ending the path early, and their names."""

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._fit.path.problem import Problem
from foldwise._fit.path.training import Training
from foldwise._linear.families import GAUSSIAN, POISSON, Family

_LENGTH = 100
_SHORTEST = 5


def automatic_grid(problem: Problem, whole: Training) -> Array:
    largest = whole.steepest_slope() / max(problem.l1_ratio, 1e-3)
    if not largest:
        raise FoldwiseError(
            "There is no path to follow: y is constant, or no column of X varies with it. Check X and y."
        )
    rows, columns = problem.X.shape
    # A hair above, so that rounding cannot let a column into the first model.
    return largest * (1 + 1e-12) * np.geomspace(1, 0.01 if rows < columns else 1e-4, _LENGTH)


def useful_length(family: Family, explained: Array) -> int:
    """The path ends at the first penalty that explains nearly all the deviance, or hardly more than before."""
    lag, least = (4, 1e-4) if family is POISSON else (1, 1e-5)
    gain = explained - np.roll(explained, lag)
    ends = (explained > 0.999) | (gain < (least * explained if family in (GAUSSIAN, POISSON) else least))
    ends[: _SHORTEST - 1], ends[-1] = False, True
    return int(ends.argmax()) + 1


def model_names(lambdas: Array) -> list[str]:
    """With as many digits as tell the penalties apart."""
    attempts = ([f"lambda={value:.{digits}g}" for value in lambdas] for digits in range(4, 18))
    return next(names for names in attempts if len(set(names)) == len(names))
