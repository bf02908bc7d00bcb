"""Each model's interval, with the fold scores behind it."""

from matplotlib.axes import Axes

from foldwise._core.run import Run
from foldwise._core.view import ModelView
from foldwise._present.plots.forest import MOST_NAMED, Line, forest
from foldwise._present.plots.shown_models import ShownModels, best_first, value_of
from foldwise._present.plots.style import doubts_key, interval_in_words
from foldwise._results.interval import Interval
from foldwise._results.summary import Summary, SummaryRow


def dots_in_words(run: Run) -> str:
    unit = run.plan.traits.split_noun.replace("split", "fold")
    return f"each {unit} on its own: spread, not uncertainty"


def _line(row: SummaryRow) -> Line:
    name = row.model + (" (partial)" if row.partial else "")
    dots = row.fold_scores if len(row.fold_scores) > 1 else ()
    if row.interval is None:
        return Line(name, value_of(row), None, dots, "faint")
    return Line(name, row.interval.estimate, (row.interval.low, row.interval.high), dots)


def summary_intervals(ax: Axes, summary: Summary) -> None:
    metric = summary._metrics[0]
    rows = best_first(summary, metric)
    intervals = [row.interval for row in rows if row.interval]
    title = "How good is the model?" if len(rows) == 1 else "How good is each model?"
    if len(rows) > MOST_NAMED:
        title = f"{len(rows):,} models; the first is {ShownModels.of_summary(summary).names(40)[rows[0].model]}"
    forest(
        ax,
        [_line(row) for row in rows],
        {"plain": interval_in_words(intervals) if intervals else "", "faint": "estimate without an interval"},
        title=title,
        x=metric.describe(),
        dots=dots_in_words(summary._run),
        order="place in the run" if metric.higher_is_better is None else "rank",
        more=doubts_key(summary),
    )


def one_interval(ax: Axes, interval: Interval) -> None:
    view = ModelView(interval._run.main, interval._metric, interval.model)
    dots = () if view.published or view.plan.n_splits == 1 else view.scores.tolist()
    forest(
        ax,
        [Line(interval.model, interval.estimate, (interval.low, interval.high), dots)],
        {"plain": interval_in_words([interval])},
        title="How good is the model?",
        x=interval._metric.describe(),
        dots=dots_in_words(interval._run),
        more=doubts_key(interval),
    )
