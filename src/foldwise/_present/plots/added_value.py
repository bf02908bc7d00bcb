"""What the model gains from each feature."""

from matplotlib.axes import Axes

from foldwise._present.plots.forest import Line, forest
from foldwise._present.plots.style import INK, Key, doubts_key, interval_in_words
from foldwise._present.printouts.added_value import finding_in_words, is_found
from foldwise._results.added_value import AddedValue


def feature_gains(ax: Axes, result: AddedValue) -> None:
    """The bar is the gain, and its look is the test's finding."""
    metric = result.features[0].gain._metric
    values = sorted(result, key=lambda value: value.gain.estimate, reverse=bool(metric.higher_is_better))
    lines = [
        Line(value.feature, gain.estimate, (gain.low, gain.high), look="marked" if is_found(value) else "plain")
        for value, gain in ((value, value.gain) for value in values)
    ]
    bars = interval_in_words([value.gain for value in result])
    meanings = {"marked": f"adds information, by Holm p; {bars}", "plain": f"not shown to add any; {bars}"}
    side = {True: "; right of it, the feature helps", False: "; left of it, the feature helps", None: ""}
    zero = ax.axvline(0, color=INK, linewidth=1, zorder=2)
    key: Key = [(zero, f"no gain{side[metric.higher_is_better]}"), *doubts_key(result)]
    ax.use_sticky_edges = False
    x = f"{metric.label}, with \N{MINUS SIGN} without"
    forest(ax, lines, meanings, title=finding_in_words(result), x=x, more=key)
