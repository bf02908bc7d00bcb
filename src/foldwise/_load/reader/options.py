"""The facts that a user may give where a file does not say them, or says them in another way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.inputs import check_count, check_fraction

SCHEMES = ("kfold", "leave-one-out", "subsampling", "bootstrap", "forward", "repeat-means", "test-set")
# The options that name one column, each for the role of its name.
ONE_COLUMN = (
    *("fold", "repeat", "seed", "cutoff", "row", "target", "event"),
    *("groups", "series", "time", "sample_weight", "by"),
)
_OTHER_SPELLINGS = {"k-fold": "kfold", "loo": "leave-one-out", "shuffle-split": "subsampling"}
_DATE_ORDERS = ("day-first", "month-first", "year-first")
_LISTS = ("model", "predictions", "values", "drop")
_TEXTS = ("metric", "layout", "scheme", "encoding", "separator", "decimal", "dates")


@dataclass(frozen=True, kw_only=True)
class Options:
    """`read` documents them."""

    metric: str | None = None
    higher_is_better: bool | None = None
    percent: bool | None = None
    ddof: int | None = None
    scheme: str | None = None
    folds: int | None = None
    repeats: int | None = None
    test_fraction: float | None = None
    test_sizes: Any = None
    layout: str | None = None
    model: Sequence[str] = ()
    fold: str | None = None
    repeat: str | None = None
    seed: str | None = None
    cutoff: str | None = None
    row: str | None = None
    target: str | None = None
    event: str | None = None
    predictions: Sequence[str] = ()
    values: Sequence[str] = ()
    groups: str | None = None
    series: str | None = None
    time: str | None = None
    sample_weight: str | None = None
    drop: Sequence[str] = ()
    pos_label: Any = None
    classes: Any = None
    history: Any = None
    dataset: Any = None
    where: Mapping[str, Any] = field(default_factory=dict)
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    by: str | None = None  # a column of subgroups, for the command line; no option of `read`

    def __post_init__(self) -> None:
        for name in _TEXTS:
            if not isinstance(getattr(self, name), str | None):
                raise FoldwiseError(f"{name} takes text; got {getattr(self, name)!r}.")
        for name, choices in (("scheme", SCHEMES), ("decimal", (".", ",")), ("dates", _DATE_ORDERS)):
            if getattr(self, name) not in (None, *choices):
                raise unknown(name, getattr(self, name), choices)
        for name, least in (("folds", 1), ("repeats", 1), ("ddof", 0)):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, least)
        if self.test_fraction is not None:
            check_fraction(self.test_fraction, "test_fraction", 0.1)
            if self.scheme not in (None, "subsampling"):
                raise FoldwiseError(f"test_fraction describes subsampling, not {self.scheme}. Give one or the other.")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise FoldwiseError(f"separator takes one character, such as ';'; got {self.separator!r}.")
        if not isinstance(self.where, Mapping):
            raise FoldwiseError("where takes a dict of column and value, such as {'iter': 0}.")

    @classmethod
    def of(cls, given: Mapping[str, Any], by: str | None = None) -> "Options":
        stated = {name: value for name, value in given.items() if value is not None}
        for name in stated.keys() & _LISTS:
            stated[name] = tuple(stated[name]) if isinstance(stated[name], list | tuple) else (stated[name],)
        if isinstance(stated.get("scheme"), str):
            scheme = stated["scheme"].lower().replace("_", "-")
            stated["scheme"] = _OTHER_SPELLINGS.get(scheme, scheme)
        if stated.get("separator") in ("tab", r"\t"):
            stated["separator"] = "\t"
        return cls(**stated, by=by)

    def given(self, *names: str) -> list[str]:
        """Those of `names` that the user set."""
        empty = (getattr(self, name) for name in names)
        return [
            name
            for name, value in zip(names, empty, strict=True)
            if value is not None and not (isinstance(value, tuple | dict) and not value)
        ]

    def refuse(self, names: Sequence[str], source: str, holds: str) -> None:
        """An option that would be passed over in silence is an error."""
        if given := self.given(*names):
            raise FoldwiseError(f"{given[0]}= does not apply to {source}, which holds {holds}. Leave it out.")


NAMES = tuple(entry.name for entry in fields(Options) if entry.name != "by")
