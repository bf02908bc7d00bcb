"""The interval for many series on shared dates: these series, at new dates. docs/forecasts.md gives the formulas."""

from collections.abc import Iterator

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.types import Array
from foldwise._core.view import Units, View
from foldwise._core.words import counted
from foldwise._inference.method import Limits, Method
from foldwise._inference.shapes import shaped
from foldwise._inference.waves import Calendar, Waves, calendar_of

# Chosen on the lab's set "panel-design".
_FEWEST_MEMORIES = 8  # the fitted memory fits this many times into the dates
_MEMORY_INFLATION = 1.5  # few dates make the memory of a shared shock look shorter than it is
_SHARING_ONSET, _SHARING_FULL = 1.2, 2.0  # the total's variance over that of independent series
# These only decide when a diagnostic is raised.
_FEW_DATES, _FEW_WINDOWS, _FEWEST_INDEPENDENT_DATES = 20, 5, 5


def _memory(calendar: Calendar, power: Array, kept: Array) -> tuple[float, Array]:
    """The AR(1) coefficient that fits these waves best (Whittle), and the factors that raise each to frequency zero."""
    longest = max(1.0, calendar.dates / _FEWEST_MEMORIES)
    memories = 1 - 1 / np.geomspace(1, longest, 200)[:, None]
    factors = 1 + 2 * memories * (1 - np.cos(calendar.frequencies[: len(power)])) / (1 - memories) ** 2
    misfit = kept.sum() * np.log(factors @ power / power.sum()) - np.log(factors) @ kept
    best = int(misfit.argmin())
    return float(memories[best, 0]), factors[best]


def _variance(calendar: Calendar, waves: Waves) -> tuple[float, float, dict[str, float]]:
    """The variance of the mean, its degrees of freedom, and what was seen of sharing and of memory.

    Independent series show their memory well, so many waves can be trusted. A shock that they share is seen only
    once per date, so the more they share, the more the estimate leans on the slowest waves alone.
    """
    calm, wary = slice(calendar.n_calm), slice(calendar.n_wary)
    power, kept = waves.total**2, calendar.kept
    if not power[calm].any() and not waves.own_power[calm].any():
        return 0.0, 1.0, {}
    own_kept = calendar.kept_by_series[calm]
    raised = _memory(calendar, waves.own_power[calm], own_kept)[1]
    own = raised @ waves.own_power[calm] / own_kept.sum()
    together = raised @ power[calm] / kept[calm].sum()
    variance, df = max(together, own), kept[calm].sum()
    memory, raised = _memory(calendar, power, kept) if power.any() else (0.0, np.ones(len(power)))
    shared_kept = (kept * calendar.kept_by_series)[wary].sum()  # a short series' level takes more of a shared shock
    slowest = (1 + _MEMORY_INFLATION * memory) * raised[wary] @ power[wary] / shared_kept
    wariness = np.interp(together / own, (_SHARING_ONSET, _SHARING_FULL), (0, 1))
    variance += wariness * max(0, slowest - variance)
    df += wariness * (shared_kept - df)
    return float(variance), max(1.0, float(df)), {"sharing": together / own, "memory": memory}


def _doubts(view: View, dates: int, memory: float) -> Iterator[Diagnostic]:
    assert view.run.rows is not None
    windows = view.plan.n_splits
    if dates < _FEW_DATES:
        message = (
            f"The series were tested on only {counted(dates, 'date')}. More series cannot make up for that: a shock "
            "that they share may have gone unseen, so the interval is rough. Test on more dates."
        )
        yield Diagnostic("few-dates", message)
    elif view.run.rows.horizon is not None and windows < _FEW_WINDOWS:
        message = (
            f"The forecasts come from only {counted(windows, 'window')}. Those made at one cutoff share its luck, so "
            "the interval may be too short. Use more cutoffs."
        )
        yield Diagnostic("few-dates", message)
    elif dates * (1 - memory) / (1 + memory) < _FEWEST_INDEPENDENT_DATES:
        message = (
            f"The losses of {view.name} on successive dates have a correlation of about {memory:.2f}, too much for "
            f"{dates:,} dates, so the interval may be too short. Test on a longer period."
        )
        yield Diagnostic("long-memory", message)


def _panel(view: View, level: float) -> Limits:
    calendar = calendar_of(view.run)
    waves = calendar.waves(view)
    variance, df, seen = _variance(calendar, waves)
    units = Units(view.mean, waves.noise[None], view.units.size, most_df=df)
    doubts = _doubts(view, calendar.dates, seen.get("memory", 0.0))
    return shaped(view, units, variance, level).noting(*doubts, dates=calendar.dates, **seen)


PANEL = Method(
    id="panel",
    basis=(
        "the slow variation over dates of the total loss of all series, less the lasting level of each series and "
        "horizon, which allows for shocks that the series share and for autocorrelation"
    ),
    compute=_panel,
    target="fold_models",
    heuristic=True,
    caveat="it assumes no drift, and no shared shock that lasts for much of the tested period",
    source="foldwise, after Driscoll and Kraay (1998) and Lazarus, Lewis, Stock and Watson (2018)",
    evidence="rows",
    suits=lambda plan: plan.traits.same_rows,
    design="several series, or several cutoffs, in time order",
    remedy="time=..., series=..., cv=fw.designs.forward(5)",
    time="needs series",
    on_squares=True,
)
