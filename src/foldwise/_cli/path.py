"""foldwise path"""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import polars as pl
from cyclopts import Parameter

import foldwise as fw
from foldwise._cli.data import NO_DATA, Data, as_numbers
from foldwise._cli.design import USUAL_FOLDS, Folds
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import typed_numbers
from foldwise._core.errors import FoldwiseError
from foldwise._core.files import check_writable
from foldwise._core.inputs import numbers
from foldwise._core.types import Array

_MOST_CATEGORIES = 1000


def _encoded(column: pl.Series) -> list[pl.Series]:
    """Numbers, dates and flags as one column of numbers; text as a column of 0 and 1 for each category."""
    missing = column.is_null() | ~column.is_finite() if column.dtype.is_float() else column.is_null()
    if missing.any():
        raise FoldwiseError(
            f"Column {column.name!r} has {missing.sum():,} missing or infinite value(s), the first in data row "
            f"{missing.arg_true()[0] + 1}. Fill them in, remove those rows, or leave the column out with --drop."
        )
    if (numeric := as_numbers(column)) is not None:
        return [numeric.cast(pl.Float64)]
    text = column.cast(pl.String)
    categories = text.unique().sort()
    if len(categories) > min(_MOST_CATEGORIES, max(2, len(text) // 2)):
        raise FoldwiseError(
            f"Column {column.name!r} holds {len(categories):,} different texts in {len(text):,} rows, too many for "
            "categories. If they are ids, pass it to --groups or --drop; if numbers, correct the cells that are not."
        )
    # Of two categories one column says all; of more, none is the baseline that the others are shrunk to.
    kept = categories[1:] if len(categories) == 2 else categories
    return [(text == category).alias(f"{column.name}={category}") for category in kept]


def _log_exposure(values: Array, name: str) -> Array:
    exposure = numbers(values, f"Column {name!r}")
    if exposure.min() <= 0:
        raise FoldwiseError(
            f"Column {name!r} is {exposure.min():g} in data row {exposure.argmin() + 1}, but an exposure must be "
            "above zero. Remove rows that were never at risk."
        )
    return np.asarray(np.log(exposure))


def path(
    file: str | None = None,
    /,
    *,
    family: Literal["gaussian", "binomial", "poisson"] | None = None,
    l1_ratio: float = 1.0,
    lambdas: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    standardize: Annotated[bool, Parameter(negative="--no-standardize")] = True,
    metric: list[str] | None = None,
    offset: Annotated[str | None, Parameter(group="Data")] = None,
    exposure: Annotated[str | None, Parameter(group="Data")] = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    save: Annotated[str | None, Parameter(group="Output")] = None,
    data: Data = NO_DATA,
    folds: Folds = USUAL_FOLDS,
    output: Output = PLAIN,
) -> None:
    """Cross-validate the lasso, ridge or elastic net over a grid of penalties.

    Example: foldwise path data.csv --target y --plot path.png

    Parameters
    ----------
    file
        A table with one row per observation. Text columns are one-hot encoded.
    family
        By default poisson with --exposure, binomial for a target of text or of two values, and else gaussian.
    l1_ratio
        From 0 (ridge) to 1 (lasso).
    lambdas
        Penalties, such as 1,0.1,0.01. By default glmnet's grid.
    standardize
        Penalise the columns at unit variance.
    metric
        By default the family's deviance. Repeat it for more; the first chooses the penalty.
    offset
        A column that is added to the linear predictor.
    exposure
        A column of exposures, for a target of counts. Its logarithm is the offset.
    random_state
        Seeds the folds.
    n_jobs
        Threads; -1 for every core. It changes no number.
    save
        Save the run, which has a model for each penalty, to this file: by custom NAME.foldwise.
    """
    if exposure is not None and (offset is not None or family not in (None, "poisson")):
        raise FoldwiseError("--exposure sets the offset of the poisson family. Give no --offset or other --family.")
    if save is not None:
        check_writable(save, unless=[file])
    cv = folds.cv(folds=10, repeats=1)
    table = data.load(file, offset=offset, exposure=exposure)
    roles = dict(table.roles)
    if exposure is not None:
        roles["offset"], family = _log_exposure(roles.pop("exposure"), exposure), "poisson"
    has_classes = not table.target.dtype.is_numeric() or table.target.n_unique() == 2
    columns = [part for column in table.features.get_columns() for part in _encoded(column)]
    if len({column.name for column in columns}) < len(columns):
        raise FoldwiseError("A column has the name that a category of another gets, as in colour=red. Rename it.")
    result = fw.elastic_net_path(
        pl.DataFrame(columns),
        table.target,
        family=family or ("binomial" if has_classes else "gaussian"),
        l1_ratio=l1_ratio,
        lambdas=None if lambdas is None else typed_numbers(lambdas, "--lambdas", "1,0.1,0.01"),
        standardize=standardize,
        cv=cv,
        metric=metric,
        random_state=random_state,
        n_jobs=n_jobs,
        **roles,
    )
    result = replace(result, _run=table.describing(result.run), diagnostics=(*table.diagnostics, *result.diagnostics))
    if save is not None:
        fw.save(result.run, save)
    output.show(result)
