"""How the error of cross-validation falls as the rows grow."""

from matplotlib.axes import Axes

from foldwise._present.plots.style import INK, Key, count_axis, finish, series
from foldwise._results.lab import ConsistencyStudy


def consistency(ax: Axes, study: ConsistencyStudy) -> None:
    sizes = [choice.n_rows for choice in study.choices]
    largest = ax.plot(sizes, [choice.largest_error for choice in study.choices], color=INK, linewidth=2.2)[0]
    key: Key = [(largest, "largest distance of any model's score from the risk of its fold models")]
    for index, model in enumerate(dict.fromkeys(row.model for row in study.rows)):
        points = zip(*((row.n_rows, row.instability) for row in study.rows if row.model == model), strict=True)
        key.append((ax.plot(*points, linewidth=1.3, **series(index))[0], f"instability of {model}"))
    count_axis(ax, sizes)
    ax.set_yscale("log", nonpositive="mask")
    finish(ax, "Does the error fall as the rows grow?", key, x="rows", y=f"mean over {study.replicates:,} samples")
