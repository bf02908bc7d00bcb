"""Which figures each kind of result has."""

from collections.abc import Callable
from typing import Any, TypeAlias

from matplotlib.axes import Axes

from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.run import Run
from foldwise._inference.summary import summarize
from foldwise._present.plots.added_value import feature_gains
from foldwise._present.plots.calibration import calibration
from foldwise._present.plots.candidates import candidates
from foldwise._present.plots.canvas import new_axes
from foldwise._present.plots.consistency import consistency
from foldwise._present.plots.coverage import coverage, set_coverage
from foldwise._present.plots.cumulative import cumulative
from foldwise._present.plots.decision_curve import decision_curve
from foldwise._present.plots.dependence import dependence
from foldwise._present.plots.differences import (
    all_differences,
    gate_difference,
    leading_order,
    one_difference,
    subgroup_differences,
)
from foldwise._present.plots.intervals import one_interval, summary_intervals
from foldwise._present.plots.learning_curve import learning_curve
from foldwise._present.plots.lift import lift
from foldwise._present.plots.operating import precision_recall, threshold
from foldwise._present.plots.pooled import pooled_forest
from foldwise._present.plots.ranking import critical_difference
from foldwise._present.plots.roc import roc
from foldwise._present.plots.shown_models import ShownModels
from foldwise._present.plots.stability import stability
from foldwise._present.plots.subgroups import subgroups
from foldwise._present.plots.tuning import path_tuning, selection_tuning
from foldwise._results.added_value import AddedValue
from foldwise._results.base import FoldwiseResult
from foldwise._results.decision_curve import DecisionCurve
from foldwise._results.gate import Gate
from foldwise._results.interval import Comparison, Comparisons, Interval, IntervalEstimate
from foldwise._results.lab import ConsistencyStudy, CoverageStudy, DependenceStudy, SelectionStudy
from foldwise._results.learning_curve import LearningCurve
from foldwise._results.path import ElasticNetPath
from foldwise._results.pooled import Pooled
from foldwise._results.ranking import Ranking
from foldwise._results.selection import Selection
from foldwise._results.stability import Stability
from foldwise._results.summary import Summary

Figures: TypeAlias = dict[str, Callable[[Axes, Any], None]]


def _from_rows(shown_of: Callable[[Any], ShownModels]) -> Figures:
    """The figures that need only a result's run and the models that it is about."""

    def drawing(figure: Callable[[Axes, ShownModels], None]) -> Callable[[Axes, Any], None]:
        return lambda ax, result: figure(ax, shown_of(result))

    figures = (roc, calibration, precision_recall, threshold, lift, cumulative)
    return {figure.__name__: drawing(figure) for figure in figures}


def _about(estimate: IntervalEstimate, *models: str) -> ShownModels:
    return ShownModels(estimate._run, estimate._metric, models, estimate.level)


# The first figure of each is its usual one.
FIGURES: dict[type[FoldwiseResult], Figures] = {
    Summary: {"intervals": summary_intervals, "subgroups": subgroups, **_from_rows(ShownModels.of_summary)},
    Interval: {"intervals": one_interval, **_from_rows(lambda interval: _about(interval, interval.model))},
    Comparison: {
        "differences": one_difference,
        "subgroups": subgroup_differences,
        **_from_rows(lambda pair: _about(pair, pair.a, pair.b)),
    },
    Comparisons: {"differences": all_differences, **_from_rows(lambda pairs: _about(pairs[0], *leading_order(pairs)))},
    Gate: {"differences": gate_difference, **_from_rows(lambda gate: _about(gate.comparison, gate.new, gate.old))},
    Selection: {"candidates": candidates, "tuning": selection_tuning, **_from_rows(ShownModels.of_selection)},
    AddedValue: {"forest": feature_gains},
    LearningCurve: {"learning_curve": learning_curve},
    DecisionCurve: {"decision_curve": decision_curve},
    Ranking: {"ranks": critical_difference},
    Pooled: {"forest": pooled_forest},
    ElasticNetPath: {"tuning": path_tuning},
    Stability: {"stability": stability},
    CoverageStudy: {"coverage": coverage},
    SelectionStudy: {"coverage": set_coverage},
    DependenceStudy: {"dependence": dependence},
    ConsistencyStudy: {"consistency": consistency},
}


def _asked_for(result: FoldwiseResult) -> str | None:
    """The figure that an argument such as `by` or `simplicity` calls for."""
    if isinstance(result, Summary | Comparison) and result.subgroups:
        return "subgroups"
    return "tuning" if isinstance(result, Selection) and result._simplicity else None


def plot(result: FoldwiseResult | Run, *, kind: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw any result, or the summary of a run.

    Parameters
    ----------
    result : FoldwiseResult or Run
        What to draw.
    kind : str, optional
        A figure other than the result's own: "roc", "calibration", "precision_recall", "threshold", "lift",
        "cumulative" (the difference in loss over time), "intervals" or "subgroups" of a summary, "candidates" or
        "tuning" of a selection.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure that pyplot does not know.

    Returns
    -------
    matplotlib.axes.Axes
        Save it with `.figure.savefig(path)`, or end a notebook's cell with it.

    Examples
    --------
    >>> import foldwise as fw
    >>> fw.plot(fw.from_scores([8, 10, 9, 13, 10])).get_xlabel()
    'score'
    """
    if isinstance(result, Run):
        result = summarize(result)
    figures = next((figures for kind_of, figures in FIGURES.items() if isinstance(result, kind_of)), None)
    if figures is None:
        raise FoldwiseError(f"Cannot plot a {type(result).__name__}. Give a run, or a result such as summarize(run).")
    if kind is None:
        kind = _asked_for(result) or next(iter(figures))
    if kind not in figures:
        raise unknown("kind", kind, figures)
    if ax is not None and not isinstance(ax, Axes):
        raise FoldwiseError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}. Give one, or leave it out.")
    ax = new_axes() if ax is None else ax
    figures[kind](ax, result)
    return ax
