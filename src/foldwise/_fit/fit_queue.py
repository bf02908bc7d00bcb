"""The fits still to be made, handed out in batches to whoever is free."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from foldwise._fit.checkpoint import Checkpoint
from foldwise._fit.fits import Batch, Task
from foldwise._fit.outcome import Outcome

_BATCH_SECONDS = 0.1  # long beside the cost of sending a task, short beside a wait for the last one


class FitQueue:
    """Any thread may call it."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        checkpoint: Checkpoint | None,
        advance: Callable[[int], None],
        stop_on_failure: bool,
    ) -> None:
        self._outcomes, self._checkpoint, self._advance = outcomes, checkpoint, advance
        self._stop_on_failure = stop_on_failure
        self._waiting = {
            model: deque(np.flatnonzero(outcome.pending).tolist())
            for model, outcome in enumerate(outcomes)
            if outcome.pending.any()
        }
        self._seconds_per_fit: dict[int, float] = {}
        self._lock = threading.Lock()
        self._started, self._finished = time.monotonic(), 0
        self.left = sum(map(len, self._waiting.values()))  # fits not yet handed out
        self.stopped = False

    def seconds_left(self) -> float:
        """A guess from the pace so far."""
        return (time.monotonic() - self._started) / (self._finished + 1) * self.left

    def take(self, leaving: int = 0) -> Task | None:
        """The next batch, if at least `leaving` more of its size would remain."""
        with self._lock:
            if self.stopped or not self._waiting:
                return None
            model, waiting = next(iter(self._waiting.items()))
            size = min(self._batch_size(model), len(waiting))
            if self.left - size < leaving * size:
                return None
            task = Task(model, tuple(waiting.popleft() for _ in range(size)))
            self.left -= size
            if not waiting:
                del self._waiting[model]
            return task

    def _batch_size(self, model: int) -> int:
        if self._checkpoint is not None or model not in self._seconds_per_fit:
            return 1  # a kill must not lose a finished fit
        return max(1, int(_BATCH_SECONDS / max(self._seconds_per_fit[model], 1e-5)))

    def finish(self, batch: Batch) -> None:
        if self._checkpoint is not None and batch.failure is None:
            self._checkpoint.save(batch)
        task = batch.task
        with self._lock:
            self._outcomes[task.model].add(batch)
            self._finished += len(task.fits)
            self._seconds_per_fit[task.model] = batch.seconds / len(task.fits)
            skipped = 0
            if batch.failure:
                self.stopped |= self._stop_on_failure
                skipped = len(self._waiting.pop(task.model, ()))
                self.left -= skipped
            self._advance(len(task.fits) + skipped)
