"""foldwise added-value"""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Annotated, Literal

from cyclopts import Parameter

import foldwise as fw
from foldwise._cli.data import NO_DATA, Data
from foldwise._cli.design import USUAL_FOLDS, Folds
from foldwise._cli.output import PLAIN, Output
from foldwise._core.diagnostics import distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_level
from foldwise._load.reader.table import key


def _column(name: str, columns: list[str]) -> str:
    """As other flags find a column: whatever its case and spaces."""
    alike = [column for column in columns if key(name) and key(column) == key(name)]
    return alike[0] if name not in columns and len(alike) == 1 else name


def _block(text: str, columns: list[str]) -> tuple[str, list[str]]:
    """A column's own name may hold = or a comma."""
    if text in columns:
        return text, [text]
    name, _, listed = text.partition("=") if "=" in text else (text, "", text)
    return name, [listed] if listed in columns else [_column(each.strip(), columns) for each in listed.split(",")]


def added_value(
    file: str | None = None,
    /,
    *,
    feature: list[str] | None = None,
    model: str | None = None,
    metric: str | None = None,
    task: Literal["regression", "classification"] | None = None,
    event: Annotated[str | None, Parameter(group="Data")] = None,
    level: float = 0.95,
    random_state: int = 0,
    n_jobs: int | None = None,
    data: Data = NO_DATA,
    folds: Folds = USUAL_FOLDS,
    output: Output = PLAIN,
) -> None:
    """Does a feature add anything to the others, and what does the model gain from it?

    Example: foldwise added-value data.csv --target y --feature lipids=ldl,hdl

    Parameters
    ----------
    file
        A table with one row per observation.
    feature
        A column to test, or a block as NAME=a,b,c. Repeat it for more. By default each column.
    model
        One model, as in evaluate. By default linear, which is logistic for classes, or cox.
    metric
        That of the gain, such as mae or roc_auc.
    task
        By default taken from the model, the metric or the target.
    event
        For a censored outcome, with --target as the follow-up time: the column of its status.
    level
        The confidence level.
    random_state
        Seeds the folds, the model and the decoys.
    n_jobs
        Workers; -1 for every core. It changes no number.
    """
    from foldwise._cli.models import chosen_models

    check_level(level)
    cv, table = folds.cv(), data.load(file, event=event)
    blocks = feature and dict(_block(text, table.features.columns) for text in feature)
    if feature and blocks and len(blocks) < len(feature):
        raise FoldwiseError("A feature is named twice. Give each --feature once.")
    usual = None if event else ["linear"]
    models, features = chosen_models(table, [model] if model else usual, task, [metric] if metric else None)
    options = {"metric": metric, "level": level, "random_state": random_state, "n_jobs": n_jobs, **table.roles}
    with redirect_stdout(sys.stderr):
        result = fw.added_value(models, features, table.y, blocks, cv=cv, **options)
    doubts = distinct(table.diagnostics, result.diagnostics)
    output.show(replace(result, diagnostics=doubts, _run=table.describing(result._run)))
