"""May the new model replace the old one?"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.growth import growth_to_clear, rows_after
from foldwise._core.inputs import check_margin
from foldwise._core.run import Run
from foldwise._core.view import DifferenceView
from foldwise._inference.checks.losses import doubts_about_view
from foldwise._inference.choose import undefined_folds
from foldwise._inference.compare import comparison, require_direction
from foldwise._inference.interval import CheckedRun
from foldwise._results.gate import Gate, GateVerdict


def _is_unchanged(view: DifferenceView) -> bool:
    """Whether both models predict alike on every row. Equal scores, or equal hits and misses, can be chance."""
    if not view.has_rows or view.has_seeds:
        return False
    a, b = (part.trainings[0] for part in view.parts)
    if a.sample is not None and b.sample is not None:
        return np.array_equal(a.sample.predicted, b.sample.predicted)
    return not view.is_zero_one and bool(np.ptp(a.values)) and not view.values.any()


def gate(
    run: Run,
    new: str,
    old: str,
    *,
    margin: float,
    metric: Any = None,
    method: str = "auto",
    level: float = 0.95,
    **options: Any,
) -> Gate:
    """Is `new` no worse than `old` by more than `margin`, in the metric's own units?

    The verdict is `pass` if the whole interval of the difference says so, `fail` if it all says the
    opposite, and otherwise `undecided`. Each of the two errors has a chance of about half of 1 - `level`,
    for a model that was not tuned on these rows. The result is true only on a pass, so a test can be
    `assert fw.gate(...)`. A change that keeps every prediction passes. A failed or undefined fold never does, nor a
    guess about a file that another reading would overturn.

    Parameters
    ----------
    run : Run
        The evidence.
    new, old : str
        The candidate, and the model that it would replace.
    margin : float
        How much worse `new` may be.
    metric : str or Metric, optional
        By default the run's main one.
    method : str
        An id from docs/methods.md. "auto" is the most trustworthy that the evidence allows.
    level : float
        The confidence level.
    **options
        Settings of the method, such as `lags` for "hac".

    Returns
    -------
    Gate

    Examples
    --------
    >>> import foldwise as fw
    >>> run = fw.from_scores({"new": [8, 10, 9, 13, 10], "old": [9, 10, 9, 12, 11]})
    >>> fw.gate(run, "new", "old", margin=2).verdict, fw.gate(run, "new", "old", margin=0.5).verdict
    ('pass', 'undecided')
    """
    ask = partial(_gate, new=new, old=old, margin=margin, metric=metric, method=method, level=level, options=options)
    answer = ask(run)
    for choice, rival in run.rivals.items() if answer else ():
        try:
            if ask(rival()):
                continue
        except FoldwiseError:
            continue  # that reading does not fit after all
        message = f"It passes as the file was read, but not with {choice}, which fits too. Say which reading is right."
        return replace(
            answer, verdict="undecided", diagnostics=(Diagnostic("rests-on-guess", message), *answer.diagnostics)
        )
    return answer


def _gate(run: Run, new: str, old: str, margin: float, metric: Any, method: str, level: float, options: Any) -> Gate:
    checked, margin = CheckedRun(run, level), check_margin(margin)
    view = DifferenceView(checked.view(new, metric), checked.view(old, metric))
    if view.a.model == view.b.model:
        raise FoldwiseError(f"Cannot gate {new!r} against itself. Name the new model, then the old one.")
    higher_is_better = require_direction(view.metric)
    result = comparison(checked, view.a, view.b, method, margin, options)
    least, most = (-result.high, -result.low) if higher_is_better else (result.low, result.high)  # of the harm
    verdict: GateVerdict = "pass" if most <= margin else "fail" if least > margin else "undecided"
    doubts = result.diagnostics
    if _is_unchanged(view):
        message = (
            f"{result.a} and {result.b} give the same {'loss' if view.a.sample is None else 'prediction'} for every "
            "row, so the gate passes without a test. If they should differ, check that one was not entered twice."
        )
        others = (doubt for doubt in doubts if doubt.code not in ("tie", "zero-variance"))
        verdict, doubts = "pass", (Diagnostic("unchanged", message), *others)
    growth = growth_to_clear(result, -margin if higher_is_better else margin) if verdict == "undecided" else None
    # A pooled metric such as F1 has an interval even where one fold has no score.
    gaps = [Diagnostic("undefined-fold", reason) for part in view.parts if (reason := undefined_folds(part))]
    placeholders = [doubt for part in view.parts for doubt in doubts_about_view(part) if doubt.code == "placeholder"]
    return Gate(
        verdict="undecided" if gaps and verdict == "pass" else verdict,
        new=result.a,
        old=result.b,
        metric=result.metric,
        margin=margin,
        level=result.level,
        method=result.method,
        target=result.target,
        rows_needed=rows_after(view.run, growth),
        growth_needed=growth,
        comparison=result,
        diagnostics=distinct(gaps, placeholders, doubts),
    )
