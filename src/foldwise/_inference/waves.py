"""The values of many series as slow waves over the tested dates.

A mean over dates is the wave of frequency zero, so the slowest waves have about its variance, whatever ties the
series to each other. What stays with a series or a horizon would come back at new dates: it is taken out first.
"""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from foldwise._core.errors import FoldwiseError
from foldwise._core.horizons import cell_horizons
from foldwise._core.inputs import encode
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._core.view import View

_WAVES_PER_ROOT_DATE = 1.0  # the slow waves that carry the variance; twice as many where series share nothing
_LASTING_SHARE = 0.5  # a series' level is told from its noise only if it was tested on this share of the dates
_LEAST_KEPT = 0.01
_SWEEPS = 3  # series of different lengths have different horizons, so removing one effect moves the other


@dataclass(frozen=True)
class Waves:
    """Amplitudes, slowest first, scaled so that a square estimates the variance of the mean."""

    total: Array  # of all the series together
    own_power: Array  # the sum of each series' squares: what `total` would square to if they were independent
    noise: Array  # per tested row, what the waves were taken of


class _Effect:
    """The lasting level of each series, or of each horizon, that is seen on enough dates to tell it from noise."""

    def __init__(self, labels: Array, steps: Array, weights: Array, cosines: Array, least_dates: float) -> None:
        by_date = sparse.csr_array((weights, (labels, steps)))
        by_date.eliminate_zeros()
        totals, is_known = by_date.sum(axis=1), np.diff(by_date.indptr) >= least_dates
        self.labels, self.weights = labels, weights
        self.inverse = np.divide(1, totals, out=np.zeros(len(totals)), where=is_known)
        lost = self.inverse @ (by_date @ cosines) ** 2 / np.maximum(by_date.sum(axis=0) @ cosines**2, 1e-9)
        self.kept: Array = np.maximum(1 - lost, _LEAST_KEPT)  # of the power of white noise, by wave

    def removed_from(self, deviations: Array) -> Array:
        levels = np.bincount(self.labels, deviations) * self.inverse
        rest: Array = deviations - self.weights * levels[self.labels]
        return rest


class Calendar:
    """The dates that a run tested, and all about its waves that is the same for every model."""

    def __init__(self, run: Run) -> None:
        assert run.rows is not None and run.rows.series is not None
        plan = run.plan
        first_repeat = slice(plan.n_cells // plan.n_repeats)
        series = plan.at_cells(run.rows.series)[first_repeat]
        steps = plan.at_cells(run.rows.time_step)[first_repeat]
        weights = np.ones(len(steps)) if run.cell_weights is None else run.cell_weights[first_repeat]
        is_tested = np.bincount(steps, weights) > 0
        steps = np.maximum(np.cumsum(is_tested) - 1, 0)[steps]
        self.dates = int(is_tested.sum())
        if self.dates < 2:
            raise FoldwiseError(
                "All the forecasts are for one date, which cannot show how dates differ. Test on more dates; or, to "
                "ask about new series at this date, leave out time= and pass the series as groups=."
            )
        wary = max(2, round(_WAVES_PER_ROOT_DATE * math.sqrt(self.dates)))
        self.n_wary, self.n_calm = min(wary, self.dates - 1), min(2 * wary, self.dates - 1)
        count = max(self.n_calm, min(self.dates // 2, 4 * self.n_calm))  # the faster ones only show the memory
        self.frequencies = np.pi * np.arange(1, count + 1) / self.dates
        self._cosines = math.sqrt(2) / len(steps) * np.cos(np.outer(np.arange(self.dates) + 0.5, self.frequencies))
        unit = self._cosines * len(steps)
        self._effects = [_Effect(series, steps, weights, unit, max(2, _LASTING_SHARE * self.dates))]
        self.kept = self.kept_by_series = self._effects[0].kept
        if (horizons := cell_horizons(run)) is not None and np.ptp(horizons):
            self._effects.append(_Effect(encode(horizons, "horizon")[1], steps, weights, unit, 2))
            self.kept = self.kept * self._effects[1].kept
        self._order = np.argsort(series, kind="stable")
        self._places = steps[self._order], np.concatenate([[0], np.cumsum(np.bincount(series))])

    def waves(self, view: View) -> Waves:
        noise = view.deviations.mean(axis=0)
        for effect in self._effects * (_SWEEPS if len(self._effects) > 1 else 1):
            noise = effect.removed_from(noise)
        by_series = sparse.csr_array((noise[self._order], *self._places), (len(self._places[1]) - 1, self.dates))
        amplitudes = by_series @ self._cosines
        return Waves(amplitudes.sum(axis=0), np.einsum("sw,sw->w", amplitudes, amplitudes), noise)


_CALENDARS: WeakKeyDictionary[Run, Calendar] = WeakKeyDictionary()


def calendar_of(run: Run) -> Calendar:
    if run not in _CALENDARS:
        _CALENDARS[run] = Calendar(run)
    return _CALENDARS[run]
