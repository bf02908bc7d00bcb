"""A training set with all that goes with its rows, and the share of it on which a model stops early."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise._core.designs import Dealer
from foldwise._core.errors import FoldwiseError
from foldwise._core.rows import check_rows
from foldwise._core.types import Array
from foldwise._fit.data import cut_params, take


@dataclass(frozen=True, kw_only=True)
class Training:
    X: Any
    y: Array
    weights: Array | None = None
    groups: Array | None = None
    time: Array | None = None
    strata: Array | None = None
    origins: Array | None = None  # shared by the copies of a row in a resample
    params: Mapping[str, Any] = field(default_factory=dict)

    def take(self, rows: Array) -> "Training":
        per_row = ("y", "weights", "groups", "time", "strata", "origins")
        cut = {name: values[rows] for name in per_row if (values := getattr(self, name)) is not None}
        return Training(X=take(self.X, rows), params=cut_params(self.params, len(self.y), rows), **cut)

    def set_aside(self, fraction: float, seed: int | None) -> tuple["Training", "Training"]:
        """The rows to fit, and those to stop on."""
        units = next(each for each in (self.groups, self.origins, np.arange(len(self.y))) if each is not None)
        units = np.unique(units, return_inverse=True)[1]
        aside = self._at_random(units, fraction, seed) if self.time is None else self._latest(units, fraction)
        if self.strata is not None:  # a class that the fit never saw could not be scored in the stopping set
            for stratum in np.setdiff1d(self.strata, self.strata[~aside]):
                aside &= units != units[np.argmax(self.strata == stratum)]
        if aside.all() or not aside.any():
            noun = "times" if self.time is not None else "rows" if self.groups is None else "groups"
            raise FoldwiseError(
                f"Its training set has too few {noun} to set validation_fraction={fraction:g} aside. "
                "Give it more, or fix the number of rounds and leave validation_fraction out."
            )
        return self.take(np.flatnonzero(~aside)), self.take(np.flatnonzero(aside))

    def _at_random(self, units: Array, fraction: float, seed: int | None) -> Array:
        dealer = Dealer(check_rows(len(units), groups=units), False, np.random.default_rng(seed))
        if self.strata is not None:
            dealer.strata = dealer.of_units(self.strata)
        count = max(1, min(round(fraction * dealer.count), dealer.count - 1))
        return np.isin(units, dealer.pick(np.arange(dealer.count), count))

    def _latest(self, units: Array, fraction: float) -> Array:
        """Rows of one time stay together. So do groups, unless they last so long that these would not be the latest."""
        assert self.time is not None
        _, step, counts = np.unique(self.time, return_inverse=True, return_counts=True)
        from_step = np.cumsum(counts[::-1])[::-1] / len(step)
        latest: Array = step >= max(1, int(np.abs(from_step - fraction).argmin()))
        whole = np.isin(units, units[latest])
        return whole if whole.mean() <= min(2 * latest.mean(), (1 + latest.mean()) / 2) else latest
