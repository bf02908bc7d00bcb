"""From what a user passes as `cv` to a Plan."""

import copy
import inspect
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from foldwise._core import designs
from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_count
from foldwise._core.plan import TRAINS, UNUSED, Origin, Plan, block_type
from foldwise._core.rows import Rows
from foldwise._core.types import Array

_BLIND_SHUFFLERS = ("RepeatedKFold", "ShuffleSplit", "LeaveOneOut")
_CV_CHOICES = "Give a number of folds, one of foldwise.designs, a splitter or a list of (train, test) pairs."


def make_plan(
    cv: Any, X: Any, y: Array, rows: Rows, random_state: int, default: designs.Design | None = None
) -> tuple[Plan, tuple[Diagnostic, ...]]:
    """Draw `cv` once. Rows with times get forward windows unless `cv` names other folds."""
    if cv is None and rows.time is None:
        cv = default or designs.kfold(5, repeats=10)
    elif cv is None or isinstance(cv, Integral):
        count = 5 if cv is None else check_count(cv, "The number of folds, cv,", 2)
        cv = designs.kfold(count) if rows.time is None else designs.forward(count)
    if isinstance(cv, designs.Design):
        return designs.draw(cv, rows, random_state), ()
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise FoldwiseError(f"Cannot use cv={cv!r}. {_CV_CHOICES}")
    encoder = _Encoder(rows)
    for pair in _pairs(cv, X, y, rows, random_state):
        encoder.add(pair)
    return encoder.plan(_origin(cv)), encoder.diagnostics()


def _pairs(cv: Any, X: Any, y: Array, rows: Rows, random_state: int) -> Iterator[Any]:
    try:
        if not hasattr(cv, "split"):
            yield from cv
            return
        if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
            cv = copy.copy(cv)
            cv.random_state = random_state
        if y.dtype.names and _origin(cv) == "stratified":
            y = y["event"]
        # scikit-learn's own splitters warn about groups that they ignore; a check flags that instead.
        ignores_groups = type(cv).__module__.startswith("sklearn.") and "Group" not in type(cv).__name__
        takes_groups = "groups" in inspect.signature(cv.split).parameters and not ignores_groups
        yield from cv.split(X, y, groups=rows.groups) if takes_groups else cv.split(X, y)
    except ValueError as error:
        raise FoldwiseError(
            f"The splitter cannot split these rows: {error} Change cv, or pass what it needs."
        ) from error


def _origin(cv: Any) -> Origin:
    if "Stratified" in type(cv).__name__:
        return "stratified"
    name = type(cv).__name__ if type(cv).__module__.startswith("sklearn.") else None
    shuffles = name in _BLIND_SHUFFLERS or (name == "KFold" and cv.shuffle)
    return "random" if shuffles else "unknown"


class _Encoder:
    """Packs index pairs into draws. Splits join a draw while they are folds of the same rows."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.draws: list[Array] = []
        self.folds: list[int] = []
        self.train_orders: dict[int, Array] = {}
        self.splits = self.leaky = 0
        self.forward = True
        self.resampled = False

    def _indices(self, values: Any, what: str) -> Array:
        indices = np.asarray(values)
        if indices.dtype == bool and indices.shape == (self.rows.count,):
            indices = np.flatnonzero(indices)
        where = f"The {what} rows of split {self.splits + 1}"
        if indices.ndim != 1 or not indices.size or indices.dtype.kind not in "iu":
            raise FoldwiseError(f"{where} are empty or are not row numbers. {_CV_CHOICES}")
        if indices.min() < 0 or indices.max() >= self.rows.count:
            raise FoldwiseError(f"{where} lie outside 0 to {self.rows.count - 1}. Give positions, counting from 0.")
        return indices.astype(np.intp)

    def add(self, pair: Any) -> None:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise FoldwiseError(f"Entry {self.splits + 1} of cv is not a (train, test) pair. {_CV_CHOICES}")
        train, test = self._indices(pair[0], "training"), self._indices(pair[1], "test")
        alone = np.full(self.rows.count, UNUSED, np.int32)
        alone[train] = TRAINS
        leaks = bool((alone[test] == TRAINS).any())
        repeats_rows = bool(np.count_nonzero(alone == TRAINS) < len(train))
        alone[test] = 0
        if np.count_nonzero(alone == 0) < len(test):
            raise FoldwiseError(f"Split {self.splits + 1} tests a row twice. List each test row once.")
        if leaks or (train[1:] <= train[:-1]).any():
            self.train_orders[self.splits] = train
        self.leaky += leaks
        self.resampled |= repeats_rows
        earlier, later = self.rows.time_step[train], self.rows.time_step[test]
        self.forward &= bool(earlier.max() <= later.min() and earlier.min() < later.max())  # they may share one time
        last = self.draws[-1] if self.draws else None
        if last is not None and (last[test] == TRAINS).all() and np.array_equal(last == UNUSED, alone == UNUSED):
            last[test] = self.folds[-1]
            self.folds[-1] += 1
        else:
            if last is not None:
                self.draws[-1] = last.astype(block_type(self.folds[-1]))
            self.draws.append(alone)
            self.folds.append(1)
        self.splits += 1

    def _kind(self, blocks: Array) -> str:
        if self.forward and (self.splits > 1 or self.rows.time is not None):
            return "forward"
        if self.splits == 1:
            return "holdout"
        tested = blocks >= 0
        if min(self.folds) > 1 and (tested == tested[0]).all():
            return "kfold"
        return "resamples" if self.resampled else "subsampling"

    def plan(self, origin: Origin) -> Plan:
        if not self.splits:
            raise FoldwiseError(f"cv gave no splits; a generator may have been used up. {_CV_CHOICES}")
        blocks = np.stack([draw.astype(block_type(max(self.folds))) for draw in self.draws])
        kind = self._kind(blocks)
        if kind != "kfold":  # subsamples that happen not to overlap are still separate draws
            blocks = np.stack(
                [
                    np.where(draw == fold, 0, np.minimum(draw, TRAINS)).astype(np.int8)
                    for draw, folds in zip(blocks, self.folds, strict=True)
                    for fold in range(folds)
                ]
            )
        origin = "ordered" if kind == "forward" else origin
        return Plan.of_blocks(kind, blocks, origin=origin, train_orders=self.train_orders)

    def diagnostics(self) -> tuple[Diagnostic, ...]:
        message = f"{self.leaky} split(s) test rows that they trained on, so the scores are too good. Correct cv."
        return (Diagnostic("tested-on-training-rows", message),) if self.leaky else ()
