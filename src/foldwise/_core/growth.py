"""How many rows a shorter interval takes, if its reach falls with the root of their number."""

import math
from collections.abc import Mapping
from typing import Literal, Protocol

from foldwise._core.run import Run

Side = Literal["low", "high"]
_MOST_GROWTH = 1e6  # beyond this, the estimate is on the threshold
SENSIBLE_GROWTH = 100  # a comparison that needs more has an estimate too near zero to plan on


class Estimated(Protocol):
    @property
    def estimate(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def details(self) -> Mapping[str, float]: ...


def _growth(result: Estimated, sides: tuple[Side, ...], wanted: float) -> float | None:
    """How many times the rows would bring the interval's reach on these sides down to `wanted`."""
    reach = sum(abs(getattr(result, side) - result.estimate) for side in sides)
    if "seeds_se" in result.details:  # more rows leave the seeds' part as it is
        by_rows = sum(abs(result.details.get(f"rows_{side}", result.estimate) - result.estimate) for side in sides)
        reach, wanted = by_rows, math.sqrt(max(0, wanted**2 - reach**2 + by_rows**2))
    return (reach / wanted) ** 2 if reach < wanted * math.sqrt(_MOST_GROWTH) else None


def growth_to_clear(result: Estimated, threshold: float, room: float = 1.0) -> float | None:
    """Until the estimate is `room` times the interval's reach from `threshold`. At 1, half of all new samples are."""
    side: Side = "low" if result.estimate > threshold else "high"
    return _growth(result, (side,), abs(threshold - result.estimate) / room)


def growth_to_width(result: Estimated, width: float) -> float | None:
    return _growth(result, ("low", "high"), width)


def rows_after(run: Run, growth: float | None) -> int | None:
    """Rounded up to two digits. None where the run does not tell its rows."""
    plan, sizes = run.plan, run.plan.test_sizes
    if run.rows is not None:
        now = float(run.rows.count)
    elif sizes is not None and plan.traits.partitions:
        now = float(sizes.sum()) / plan.n_repeats
    elif sizes is not None and plan.stated_test_fraction is not None:
        now = float(sizes.mean()) / plan.stated_test_fraction
    else:
        return None
    if growth is None:
        return None
    step: int = 10 ** max(0, math.floor(math.log10(max(1, now * growth))) - 1)
    return (math.floor(now * growth / step) + 1) * step
