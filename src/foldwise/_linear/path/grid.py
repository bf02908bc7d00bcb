"""The path on all the rows, which settles the penalties: glmnet's automatic grid and its rule for ending early."""

from collections.abc import Callable
from functools import partial

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._linear.families import GAUSSIAN
from foldwise._linear.gram import FEW_COLUMNS
from foldwise._linear.path.columns import LARGEST_GRAM
from foldwise._linear.path.from_gram import GramSets
from foldwise._linear.path.from_rows import FromRows
from foldwise._linear.path.problem import Problem
from foldwise._linear.path.training import Solution, TrainingSet

_LENGTH = 100
_SHORTEST = 5


def training_sets(problem: Problem, blocks: Array) -> tuple[TrainingSet, Callable[[Array], TrainingSet]]:
    """That of all the rows, and the maker of those of some. `blocks` deals the rows into a first set of folds."""
    rows, columns = problem.X.shape
    if problem.family is GAUSSIAN and columns <= min(LARGEST_GRAM, max(rows, FEW_COLUMNS)):
        sets = GramSets(problem, blocks)
        return sets.whole, sets.of
    return FromRows(problem, np.arange(rows)), partial(FromRows, problem)


def automatic_path(problem: Problem, whole: TrainingSet) -> tuple[Array, Solution]:
    """It ends at the first penalty that explains nearly all the deviance, or hardly more than before."""
    steepest, start = whole.entry()
    largest = steepest / max(problem.l1_ratio, 1e-3)
    if not largest:
        raise FoldwiseError(
            "There is no path to follow: y is constant, or no column of X varies with it. Check X and y."
        )
    rows, columns = problem.X.shape
    # A hair above, so that rounding cannot let a column into the first model.
    grid = largest * (1 + 1e-10) * np.geomspace(1, 0.01 if rows < columns else 1e-4, _LENGTH)
    solution = whole.solve(grid, problem.tolerance, start)
    explained = whole.explained(solution)
    ends = explained > 0.999
    _, lower, upper = problem.terms.take(problem.terms.lower < problem.terms.upper)
    if lower.all() and upper.all():  # else the path may stand still until a column can enter with the sign it needs
        ends |= problem.family.stalls(explained)
    ends[: _SHORTEST - 1], ends[-1] = False, True
    useful = slice(int(ends.argmax()) + 1)
    return grid[useful], solution.take(useful)
