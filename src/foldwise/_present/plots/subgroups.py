"""Each subgroup's interval, under that of all the rows."""

from matplotlib.axes import Axes

from foldwise._core.errors import FoldwiseError
from foldwise._present.plots.forest import MOST_NAMED, NO_INTERVAL, forest, line_of
from foldwise._present.plots.shown_models import ShownModels, best_first, value_of
from foldwise._present.plots.style import doubts_key, interval_in_words
from foldwise._results.summary import Summary


def subgroups(ax: Axes, summary: Summary) -> None:
    if not summary.subgroups:
        raise FoldwiseError("This result has no subgroups. Plot summarize(run, by=labels).")
    metric, shown = summary._metrics[0], ShownModels.of_summary(summary)
    labels = {row.subgroup for row in summary.subgroups}
    models = best_first(summary, metric)[: max(1, MOST_NAMED // (len(labels) + 1))]
    lines, intervals = [], []
    for whole in models:
        parts = [row for row in summary.subgroups if (row.model, row.metric) == (whole.model, metric.name)]
        if len(labels) >= MOST_NAMED:
            parts.sort(key=lambda row: (row.estimate is None, row.estimate), reverse=bool(metric.higher_is_better))
        lines.append(line_of(f"{shown.names(40)[whole.model]}: all", value_of(whole), whole.interval, "marked"))
        lines += [line_of(f"{row.subgroup} (n = {row.n_rows:,})", row.estimate, row.interval) for row in parts]
        intervals += [row.interval for row in parts if row.interval]
    meanings = {"plain": interval_in_words(intervals), "marked": "the same on all rows", "faint": NO_INTERVAL}
    title = f"By subgroup{shown.share(models)}"
    forest(ax, lines, meanings, title=title, x=metric.describe(), more=doubts_key(summary))
    if len(lines) <= MOST_NAMED:
        for tick in ax.get_yticklabels()[:: len(labels) + 1]:
            tick.set_fontweight("bold")
