"""One model's results, gathered in whatever order they arrive."""

from typing import Any

import numpy as np

from foldwise._core.plan import Plan
from foldwise._core.run import Evidence
from foldwise._core.types import Array
from foldwise._fit.fits import Batch, Caught, Failure
from foldwise._fit.learner import BaseLearner, Tested


class Outcome:
    def __init__(self, plan: Plan, fits: int) -> None:
        self._plan = plan
        self.pending = np.ones(fits, bool)  # the fits that the real estimator has yet to make
        self.responses: dict[str, Array] = {}
        self.scores: dict[str, Array] = {}
        self._choices: dict[int, dict[str, Any]] = {}  # by split
        self.failure: Failure | None = None  # of the earliest fit that failed
        self._first_warned: dict[Caught, int] = {}

    @property
    def warnings(self) -> list[Caught]:
        return sorted(self._first_warned, key=self._first_warned.__getitem__)

    def evidence(self, learner: BaseLearner, draws: Plan) -> Evidence:
        """On the first draws of the plan, whose fits are all in."""
        responses = learner.responses({kind: values[: draws.n_cells] for kind, values in self.responses.items()})
        return Evidence(
            responses=responses, scores={name: each[: draws.n_splits] for name, each in self.scores.items()}
        )

    def choices(self, splits: Array) -> dict[str, list[Any]]:
        """What the fits of these splits settled by themselves: a list for each kind of choice."""
        kinds = sorted({kind for chosen in self._choices.values() for kind in chosen})
        return {kind: [self._choices.get(split, {}).get(kind) for split in splits.tolist()] for kind in kinds}

    def warn(self, caught: list[Caught], fit: int) -> None:
        for warning in caught:
            self._first_warned[warning] = min(fit, self._first_warned.get(warning, fit))

    def add(self, batch: Batch) -> None:
        self.pending[list(batch.fits)] = False
        self.warn(batch.warnings, batch.fits[0])
        if batch.failure and (self.failure is None or batch.failure.fit < self.failure.fit):
            self.failure = batch.failure
        for split, tested in batch.tested.items():
            self._place(split, tested)

    def _place(self, split: int, tested: Tested) -> None:
        """Only the kinds of response that every fit gives are kept."""
        plan = self._plan
        if tested.choices:
            self._choices[split] = tested.choices
        if not self.responses:
            self.responses = {
                kind: np.empty((plan.n_cells, *values.shape[1:]), values.dtype)
                for kind, values in tested.responses.items()
            }
            self.scores = {name: np.full(plan.n_splits, np.nan) for name in tested.scores}
        self.responses = {kind: values for kind, values in self.responses.items() if kind in tested.responses}
        for kind, values in self.responses.items():
            values[plan.split_cells[split]] = tested.responses[kind]
        for name, score in tested.scores.items():
            self.scores[name][split] = score
