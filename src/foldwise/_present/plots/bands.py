"""Drawing a curve with its band."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from foldwise._core.types import Estimand
from foldwise._present.plots.style import GREY, Key, series
from foldwise._present.wording import TARGETS, interval_name

MOST_BANDS = 3
_SHADE = 0.16


def banded(ax: Axes, index: int, x: Any, y: Any, low: Any, high: Any) -> Any:
    """Returns the line, for a key."""
    look = series(index, marker="") if len(x) > 1 else series(index)
    if len(x) > 1:
        ax.fill_between(x, low, high, color=look["color"], alpha=_SHADE, linewidth=0)
    else:
        ax.vlines(x, low, high, color=look["color"], alpha=2 * _SHADE, linewidth=6)
    return ax.plot(x, y, linewidth=1.6, **look)[0]


def band_words(level: float, target: Estimand, method: str) -> str:
    return f"{interval_name(level)} for {TARGETS[target].figure} ({method})"


def band_key(level: float, target: Estimand, method: str) -> Key:
    return [(Patch(color=GREY, alpha=2 * _SHADE, linewidth=0), f"pointwise {band_words(level, target, method)}")]
