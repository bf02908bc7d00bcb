"""Facts about the rows of a run, stored once for all its models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.inputs import encode, freeze, numbers, refuse_missing, vector
from foldwise._core.types import Array

PER_ROW = ("y", "weights", "groups", "time", "ids")


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    count: int
    y: Array | None = None  # numbers, or positions in `classes`
    classes: tuple[Any, ...] | None = None
    positive: int | None = None  # position in `classes`; None averages over several classes
    weights: Array | None = None
    by_exposure: bool = False  # y is a rate, and the weights include the exposure
    groups: Array | None = None  # 0 .. n_groups - 1
    time: Array | None = None  # numbers or datetime64
    ids: Array | None = None  # sorted; None when rows are known by position
    given_order: Array | None = None  # each row's first line in the user's table, if not its position

    def __post_init__(self) -> None:
        freeze(vars(self).values())

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def time_step(self) -> Array:
        """Each row's place among the distinct times; without times, its position."""
        if self.time is None:
            return np.arange(self.count)
        return np.unique(self.time, return_inverse=True)[1]

    @property
    def class_counts(self) -> Array:
        assert self.y is not None
        return np.bincount(self.y, minlength=len(self.classes or ()))

    def take(self, keep: Array) -> "Rows":
        """The rows that a boolean mask selects."""
        cut: dict[str, Any] = {name: array[keep] for name in PER_ROW if (array := getattr(self, name)) is not None}
        if self.groups is not None:
            cut["groups"] = encode(cut["groups"], "groups")[1]
        return replace(self, count=int(keep.sum()), given_order=None, **cut)


def check_rows(count: int, *, groups: Any = None, time: Any = None, sample_weight: Any = None) -> Rows:
    """The rows that a user's `groups`, `time` and `sample_weight` describe."""
    return Rows(
        count=count,
        groups=None if groups is None else encode(groups, "groups", count)[1],
        time=None if time is None else _check_time(time, count),
        weights=None if sample_weight is None else _check_weights(sample_weight, count),
    )


def with_classes(rows: Rows, y: Any, pos_label: Any = None, classes: Any = None) -> Rows:
    """Add class labels. Of two classes, the one that sorts last is positive unless `pos_label` says else."""
    seen, codes = encode(y, "y", rows.count)
    labels = seen.tolist() if classes is None else vector(classes, "classes").tolist()
    if len(set(labels)) < len(labels):
        raise FoldwiseError(f"classes lists a class twice: {labels}. List each once.")
    if strangers := [label for label in seen.tolist() if label not in labels]:
        raise FoldwiseError(f"y holds {strangers[0]!r}, which is not in classes {labels}. List every class.")
    if len(labels) < 2:
        raise FoldwiseError(f"y holds one class only, {labels[0]!r}. Give rows of at least two classes.")
    if pos_label is None:
        positive = labels.index(max(labels)) if len(labels) == 2 else None
    else:
        positive = _position(pos_label, labels)
    positions = np.array([labels.index(label) for label in seen.tolist()], np.min_scalar_type(-len(labels)))
    return replace(rows, y=positions[codes], classes=tuple(labels), positive=positive)


def _position(pos_label: Any, labels: list[Any]) -> int:
    if pos_label in labels:
        return labels.index(pos_label)
    spelled = [str(label) for label in labels]  # the command line gives text
    if str(pos_label) not in spelled:
        raise unknown("pos_label", pos_label, spelled)
    return spelled.index(str(pos_label))


def _check_weights(sample_weight: Any, count: int) -> Array:
    weights = numbers(sample_weight, "sample_weight", count)
    if weights.min() < 0:
        raise FoldwiseError(
            f"sample_weight is negative at position {weights.argmin()} (counting from 0): "
            f"{weights.min():g}. Give weights of zero or more."
        )
    if not weights.any():
        raise FoldwiseError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def _check_time(time: Any, count: int) -> Array:
    array = vector(time, "time", count)
    refuse_missing(array, "time")
    if array.dtype.kind in "iufmM":
        return array.copy()
    if isinstance(array[0], int | float):
        return numbers(array, "time")
    try:
        if getattr(array[0], "tzinfo", None) is not None:
            return np.array([round(moment.timestamp() * 1e6) for moment in array], dtype="datetime64[us]")
        return array.astype("datetime64[us]")
    except (TypeError, ValueError) as error:
        raise FoldwiseError(
            f"time cannot be put in order ({error}). Give numbers, dates, or text such as 2024-01-31."
        ) from error
