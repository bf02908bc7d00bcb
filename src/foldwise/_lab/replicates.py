"""Running a measurement on many trials, here or on workers, with the same numbers either way."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from foldwise._core.types import Array
from foldwise._fit.progress import progress_bar
from foldwise._lab.trial import Scenario

Chosen = TypeVar("Chosen", bound=Scenario)
Measured = TypeVar("Measured")

_BATCHES = 20  # per scenario


def _batch(measure: Callable[[Any, Any], Measured], scenario: Scenario, seed: int, numbers: range) -> list[Measured]:
    stream = [seed, zlib.crc32(scenario.name.encode())]
    with threadpool_limits(1):
        return [measure(scenario, scenario.trial(np.random.default_rng([*stream, number]))) for number in numbers]


@dataclass(frozen=True)
class Replicates:
    count: int
    seed: int
    n_jobs: int | None = None
    progress: bool | None = None

    def of(self, measure: Callable[[Chosen, Any], Measured], scenarios: Sequence[Chosen]) -> list[list[Measured]]:
        """`measure(scenario, trial)`, by scenario. A trial depends on the seed, its scenario and its number alone."""
        size = -(-self.count // _BATCHES)
        batches = [range(self.count)[start : start + size] for start in range(0, self.count, size)]
        # Scenarios take turns, so that one that cannot run fails early and the time left is well estimated.
        tasks = [(index, numbers) for numbers in batches for index in range(len(scenarios))]
        calls = (delayed(_batch)(measure, scenarios[index], self.seed, numbers) for index, numbers in tasks)
        measured: list[list[Measured]] = [[] for _ in scenarios]
        with progress_bar("Simulating", self.count * len(scenarios), self.progress) as advance:
            for (index, _), batch in zip(tasks, Parallel(self.n_jobs, return_as="generator")(calls), strict=True):
                measured[index] += batch
                advance(len(batch))
        return measured

    def fields(self, study: str) -> dict[str, Any]:
        return {"study": study, "replicates": self.count, "random_state": self.seed}


def monte_carlo_error(values: Array) -> float:
    """The standard error of the mean of one value per replicate."""
    return float(np.std(values, ddof=1)) / math.sqrt(len(values))
