"""Each metric on the rows of each subgroup."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import encode_in_natural_order, vector
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._core.view import ModelView
from foldwise._core.words import counted
from foldwise._inference.checks.design import FEW_EVENTS, FEW_GROUPS
from foldwise._inference.interval import CheckedRun
from foldwise._results.base import defined
from foldwise._results.summary import SubgroupRow

_MOST_SUBGROUPS = 200


def _labels(run: Run, by: Any) -> Any:
    """One label per row in the run's order, from one per row or per line in the order of the user's table."""
    assert run.rows is not None
    labels, count = vector(by, "by"), run.rows.count
    first_line = np.arange(count) if run.rows.given_order is None else run.rows.given_order
    if len(labels) == count:
        return labels[np.argsort(np.argsort(first_line))]
    return labels[first_line] if len(labels) == run.plan.n_cells > first_line.max() else labels


def _smallness(run: Run, subgroup: str) -> tuple[Diagnostic, ...]:
    assert run.rows is not None
    rows = run.rows.take(run.plan.tested.max(axis=0)) if run.plan.n_cells else run.rows
    units, counts = rows.n_units, rows.outcome_counts
    if units < FEW_GROUPS:
        lack = counted(units, "row" if rows.groups is None else "group")
    elif min(counts.values(), default=FEW_EVENTS) < FEW_EVENTS:
        rarest = min(counts, key=counts.__getitem__)
        lack = f"{counted(counts[rarest], 'row')} of {rows.target.outcome_noun} {rarest!r}"
    else:
        return ()
    return (Diagnostic("small-subgroup", f"Subgroup {subgroup!r} has only {lack}, so its numbers are rough."),)


def _row(checked: CheckedRun, subgroup: str, model: str, metric: Metric, method: str, options: Any) -> SubgroupRow:
    run, doubts = checked.run, checked.doubts
    assert run.rows is not None
    view, interval, estimate = ModelView(run.main, metric, model), None, None
    try:
        if not run.plan.n_cells or (run.rows.weights is not None and not run.plan.at_cells(run.rows.weights).any()):
            raise FoldwiseError("None of its rows was tested with a weight above zero.")
        view.require_evidence()
        if metric.per_fold and not np.isfinite(view.scores).all() and np.isfinite(view.pooled):
            view = ModelView(run.main, replace(metric, per_fold=False), model)
            message = (
                f"In subgroup {subgroup!r} some folds hold one class only, so its {metric.name} is pooled over "
                "the folds, which biases it downward."
            )
            doubts += (Diagnostic("pooled-auc", message),)
        estimate = defined(view.pooled)
        interval = checked.interval(view, method, **options)
        estimate, doubts = interval.estimate, distinct(doubts, interval.diagnostics)
        interval = replace(interval, diagnostics=doubts)
    except FoldwiseError as error:
        doubts += (Diagnostic("no-interval", f"Subgroup {subgroup!r}: {error}"),)
    return SubgroupRow(
        subgroup=subgroup,
        model=model,
        metric=metric.name,
        n_rows=run.rows.count,
        estimate=estimate,
        interval=interval,
        diagnostics=doubts,
    )


def subgroup_rows(
    checked: CheckedRun, metrics: tuple[Metric, ...], by: Any, method: str, options: Any
) -> Iterator[SubgroupRow]:
    run = checked.run
    if run.rows is None:
        raise FoldwiseError("by= needs a value for each row, but the run has only fold scores. Use evaluate.")
    labels, codes = encode_in_natural_order(_labels(run, by), "by", run.rows.count)
    if len(labels) > _MOST_SUBGROUPS:
        raise FoldwiseError(f"by has {len(labels):,} different labels. Bin it into at most {_MOST_SUBGROUPS}.")
    for code, subgroup in enumerate(map(str, labels.tolist())):
        part = run.take_rows(codes == code)
        within = CheckedRun(part, checked.level, _smallness(part, subgroup))
        for metric in metrics:
            yield from (_row(within, subgroup, model, metric, method, options) for model in run.models)
