"""foldwise learning-curve"""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Annotated, Literal

from cyclopts import Parameter

import foldwise as fw
from foldwise._cli.data import NO_DATA, Data
from foldwise._cli.output import PLAIN, Output
from foldwise._core.diagnostics import distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_level


def _counts(flag: str, given: list[str]) -> list[int]:
    try:
        return sorted({int(count) for text in given for count in text.split(",")})
    except ValueError as error:
        raise FoldwiseError(f"{flag} takes numbers of rows, as in {flag} 200,400; got {' '.join(given)!r}.") from error


def learning_curve(
    file: str | None = None,
    /,
    *,
    model: list[str] | None = None,
    sizes: list[str] | None = None,
    project: list[str] | None = None,
    metric: str | None = None,
    task: Literal["regression", "classification"] | None = None,
    event: Annotated[str | None, Parameter(group="Data")] = None,
    level: float = 0.95,
    random_state: int = 0,
    n_jobs: int | None = None,
    data: Data = NO_DATA,
    output: Output = PLAIN,
) -> None:
    """Would more rows help? Each model by the number of training rows, and a projection to more.

    Example: foldwise learning-curve data.csv --target y --model ridge --project 2000

    Parameters
    ----------
    file
        A table with one row per observation.
    model
        As in evaluate. Repeat it for more. By default a linear model and a forest, or cox.
    sizes
        Numbers of training rows, such as 50,100,200. By default up to five, from a tenth of the rows to all.
    project
        Numbers of rows to extrapolate to, up to ten times the largest size. By default twice and four times.
    metric
        Such as mae or roc_auc.
    task
        By default taken from the models, the metric or the target.
    event
        For a censored outcome, with --target as the follow-up time: the column of its status.
    level
        The confidence level.
    random_state
        Seeds the folds and the models.
    n_jobs
        Workers; -1 for every core. It changes no number.
    """
    from foldwise._cli.models import chosen_models

    check_level(level)
    chosen, beyond = _counts("--sizes", sizes) if sizes else None, _counts("--project", project or [])
    table = data.load(file, event=event)
    if beyond and beyond[0] <= (largest := max(chosen or [table.features.height])):
        raise FoldwiseError(f"--project is for more than {largest:,} rows. Give fewer to --sizes.")
    models, features = chosen_models(table, model, task, [metric] if metric else None)
    options = {"metric": metric, "level": level, "random_state": random_state, "n_jobs": n_jobs, **table.roles}
    with redirect_stdout(sys.stderr):
        curve = fw.learning_curve(models, features, table.y, sizes=chosen, **options)
    curve = curve._projected_to(*beyond) if beyond else curve
    doubts = distinct(table.diagnostics, curve.diagnostics)
    output.show(replace(curve, diagnostics=doubts, _run=table.describing(curve._run)))
