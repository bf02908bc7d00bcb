"""Fitting in this process and in worker processes at once.

A worker needs seconds to import scikit-learn. So this process is one of the `n_jobs` and never waits for
that: a worker asks for tasks once it is ready. `joblib.Parallel` would leave this process idle, and send the
data with each task.
"""

import os
import pickle
import sys
import threading
from collections import defaultdict, deque
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from foldwise._core.errors import FoldwiseError
from foldwise._fit.fit_queue import FitQueue
from foldwise._fit.fits import Batch, Task, Work, run_on_worker

_WORTH_A_WORKER = 1.0  # seconds of work left
_GLANCE_SECONDS = 0.05
_IDLE_SECONDS = 60  # a worker waits this long for the next call, or outlives a killed parent

_idle: defaultdict[int, list[Any]] = defaultdict(list)  # by owner: a forked child cannot use its parent's
_held: Work | None = None  # in a worker


def _follow(path: list[str], folder: str) -> None:
    """A worker from an earlier call must find the modules that this one finds."""
    sys.path[:] = path
    os.chdir(folder)


def _hold(work: Work | None) -> None:
    global _held
    _held = work


def _run_held(task: Task) -> Batch:
    assert _held is not None
    return run_on_worker(_held, task)


def _executor() -> Any:
    """One worker process: an idle one, unless it has died meanwhile, or else a new one."""
    with suppress(IndexError, RuntimeError):
        executor = _idle[os.getpid()].pop()
        executor.submit(_follow, sys.path, os.getcwd()).result()
        return executor
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env={"OMP_NUM_THREADS": "1"})


class _Feeder(threading.Thread):
    """Keeps one worker process busy."""

    def __init__(self, work: Work, queue: FitQueue, jobs: int, over: threading.Event) -> None:
        super().__init__(daemon=True)
        self._work, self._queue, self._jobs, self._over = work, queue, jobs, over
        self._executor: Any = None
        self.has_tasks = False
        self.error: Exception | None = None

    def run(self) -> None:
        while not self._over.wait(_GLANCE_SECONDS):
            if self._queue.seconds_left() > _WORTH_A_WORKER:
                try:
                    self._feed()
                except Exception as error:
                    self.error, self._queue.stopped = error, True
                    self.kill()
                return

    def _feed(self) -> None:
        executor = self._executor = _executor()
        executor.submit(_hold, self._work).result()
        self.has_tasks = True
        sent: deque[Future[Batch]] = deque()
        while True:
            # A second task in its queue hides the round trip, but near the end it would hold up the others.
            while len(sent) < 2 and (task := self._queue.take(leaving=2 * self._jobs if sent else 0)):
                sent.append(executor.submit(_run_held, task))
            if not sent:
                break
            self._queue.finish(sent.popleft().result())
        executor.submit(_hold, None).result()
        self._executor = None
        _idle[os.getpid()].append(executor)

    def kill(self) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(wait=False, kill_workers=True)


def run_with_workers(work: Work, queue: FitQueue, jobs: int) -> None:
    over = threading.Event()
    feeders = [_Feeder(work, queue, jobs, over) for _ in range(min(jobs, queue.left) - 1)]
    try:
        for feeder in feeders:
            feeder.start()
        for task in iter(queue.take, None):
            queue.finish(work.run_beside_others(task))
        over.set()
        for feeder in feeders:
            if feeder.has_tasks and not queue.stopped:
                feeder.join()
        error = next((feeder.error for feeder in feeders if feeder.error), None)
    finally:
        over.set()
        for feeder in feeders:
            feeder.kill()
    if isinstance(error, BrokenExecutor | pickle.PicklingError):
        raise FoldwiseError(
            f"A worker process failed: {str(error).strip().splitlines()[0]} It may have run out of memory, or the "
            "model may not survive pickling. Use a smaller n_jobs, or none."
        ) from error
    if error is not None:
        raise error
