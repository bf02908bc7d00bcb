"""Each model's interval, with the fold scores behind it."""

from matplotlib.axes import Axes

from foldwise._core.run import Run
from foldwise._core.view import ModelView
from foldwise._present.plots.forest import MOST_NAMED, NO_INTERVAL, Dots, forest, line_of
from foldwise._present.plots.shown_models import ShownModels, best_first, value_of
from foldwise._present.plots.style import doubts_key, interval_in_words
from foldwise._present.printouts.summary import row_name
from foldwise._present.wording import how_good
from foldwise._results.interval import Interval
from foldwise._results.summary import Summary, SummaryRow


def dots_in_words(run: Run) -> str:
    unit = run.plan.traits.split_noun.replace("split", "fold")
    return f"each {unit} on its own: spread, not uncertainty"


def _dots(row: SummaryRow) -> Dots:
    return row.fold_scores if len(row.fold_scores) > 1 else ()


def summary_intervals(ax: Axes, summary: Summary) -> None:
    metric = summary._metrics[0]
    rows = best_first(summary, metric)
    title = how_good(len(rows))
    if len(rows) > MOST_NAMED:
        title = f"{len(rows):,} models; the first is {ShownModels.of_summary(summary).names(40)[rows[0].model]}"
    forest(
        ax,
        [line_of(row_name(row), value_of(row), row.interval, dots=_dots(row)) for row in rows],
        {"plain": interval_in_words([row.interval for row in rows if row.interval]), "faint": NO_INTERVAL},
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
        [line_of(interval.model, interval.estimate, interval, dots=dots)],
        {"plain": interval_in_words([interval])},
        title=how_good(1),
        x=interval._metric.describe(),
        dots=dots_in_words(interval._run),
        more=doubts_key(interval),
    )
