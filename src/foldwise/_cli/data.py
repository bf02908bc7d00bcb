"""The table that a command fits models to, and the roles of its columns."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
from cyclopts import Parameter

from foldwise._errors import FoldwiseError, unknown
from foldwise._io.tables import read_data_table

_MOST_GUESSED_CLASSES = 10


@dataclass(frozen=True)
class Table:
    features: pl.DataFrame
    target: pl.Series
    roles: dict[str, Any]  # other columns, by the name of the argument that takes them

    @property
    def has_classes(self) -> bool:
        """Text, two values, or a few whole numbers that run on from 0 or 1."""
        if not self.target.dtype.is_numeric():
            return True
        values = self.target.unique().sort().to_list()
        are_codes = values[0] in (0, 1) and values == list(range(int(values[0]), int(values[0]) + len(values)))
        return len(values) == 2 or (are_codes and len(values) <= _MOST_GUESSED_CLASSES)


def _example(name: str) -> pl.DataFrame:
    from sklearn import datasets

    bunch = datasets.load_diabetes(scaled=False) if name == "diabetes" else datasets.load_breast_cancer()
    target = bunch.target if name == "diabetes" else bunch.target_names[bunch.target]
    features = pl.DataFrame(bunch.data, schema=[str(column) for column in bunch.feature_names], orient="row")
    return features.with_columns(target=pl.Series(target))


def _column(frame: pl.DataFrame, name: str, source: str) -> pl.Series:
    if name not in frame.columns:
        raise unknown("column", name, frame.columns)
    column = frame[name].fill_nan(None) if frame[name].dtype.is_float() else frame[name]
    if column.has_nulls():
        raise FoldwiseError(
            f"Column {name!r} of {source} has {column.null_count():,} missing value(s), the first in data row "
            f"{column.is_null().arg_true()[0] + 1}. Fill them in or remove those rows."
        )
    return column


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class Data:
    example: Annotated[
        Literal["diabetes", "breast-cancer"] | None,
        Parameter(help="A data set from scikit-learn, in place of a file."),
    ] = None
    target: Annotated[str | None, Parameter(help="The column to predict.")] = None
    groups: Annotated[str | None, Parameter(help="A column of ids whose rows stay together, such as patients.")] = None
    weights: Annotated[str | None, Parameter(help="A column of weights, for the fit and the score.")] = None
    drop: Annotated[list[str] | None, Parameter(help="A column that is no feature. Repeat it for more.")] = None

    def load(self, file: str | None, keep: tuple[str, ...] = (), **roles: str | None) -> Table:
        """`roles` name more columns with a job of their own. They are no features, except those in `keep`."""
        if (file is None) == (self.example is None):
            raise FoldwiseError("Give either a table with --target, or --example diabetes.")
        frame = _example(self.example or "") if file is None else read_data_table(file)
        target = self.target or ("target" if self.example else None)
        if target is None:
            raise FoldwiseError(f"Name the column to predict with --target. The columns: {', '.join(frame.columns)}.")
        source = file or f"the example {self.example}"
        named = {"groups": self.groups, "sample_weight": self.weights} | roles
        columns = {role: _column(frame, name, source) for role, name in named.items() if name is not None}
        for name in self.drop or ():
            if name not in frame.columns:
                raise unknown("column", name, frame.columns)
        truth = _column(frame, target, source)
        used = {
            target,
            *(self.drop or ()),
            *(column.name for role, column in columns.items() if role not in keep),
        }
        features = frame.select(frame[name] for name in frame.columns if name not in used)
        if not features.width or not features.height:
            raise FoldwiseError(f"{source} has no rows, or no column is left as a feature. Give a fuller table.")
        return Table(features, truth, {role: column.to_numpy() for role, column in columns.items()})


NO_DATA = Data()
