"""The forest plot of centres, above their mean and the range for a new one."""

from matplotlib.axes import Axes

from foldwise._present.numbers import percent
from foldwise._present.plots.differences import MINUS
from foldwise._present.plots.forest import MOST_NAMED, NO_INTERVAL, Line, forest
from foldwise._present.plots.style import INK, REFERENCE, Key, doubts_key, short
from foldwise._present.printouts.pooled import noun_of
from foldwise._results.pooled import Pooled


def pooled_forest(ax: Axes, pooled: Pooled) -> None:
    noun, level, lines = noun_of(pooled), percent(pooled.level), []
    for name, seen in pooled._seen.items():
        label, part = name if seen.n_rows is None else f"{name} (n = {seen.n_rows:,})", pooled.parts.get(name)
        lines.append(
            Line(label, seen.estimate, (part.low, part.high) if part else None, look="plain" if part else "faint")
        )
    lines += [Line(f"{name} (undefined)", None) for name in pooled.left_out]
    if len(lines) + 2 > MOST_NAMED:
        lines.sort(key=lambda line: (line.estimate is None, line.estimate))
    lines.append(Line("mean", pooled.estimate, (pooled.low, pooled.high), look="marked"))
    lines.append(Line(f"a new {noun}", pooled.estimate, (pooled.prediction_low, pooled.prediction_high), look="range"))
    meanings = {
        "plain": f"{level} interval of one {noun}",
        "faint": NO_INTERVAL,
        "marked": f"{level} interval of the mean ({pooled.method})",
        "range": f"{level} prediction interval for a new {noun}",
    }
    ax.axvline(pooled.estimate, linestyle=":", **REFERENCE)
    key: Key = [] if pooled.other is None else [(ax.axvline(0, color=INK, linewidth=1, zorder=2), "no difference")]
    subject = f" {MINUS} ".join(short(model) for model in (pooled.model, pooled.other) if model is not None)
    x = pooled._metric.describe() if pooled.other is None else f"difference in {pooled._metric.describe()}"
    forest(ax, lines, meanings, title=f"{subject}, by {noun}", x=x, order=noun, more=key + doubts_key(pooled))
    for tick in ax.get_yticklabels()[-2:] if len(lines) <= MOST_NAMED else ():
        tick.set_fontweight("bold")
