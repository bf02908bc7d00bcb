"""joblib's worker processes (loky) as helpers of this one.

A new worker needs seconds to import scikit-learn, which `Parallel` would spend idle. Here this process works
from the start, workers join only if the pace shows that they pay, and nothing waits for one that is not ready.
"""

import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from joblib import wrap_non_picklable_objects
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import resource_tracker

from foldwise._core.errors import FoldwiseError
from foldwise._fit.parallel.backlog import Backlog, Done, Task

_WORTH_A_WORKER = 1.0  # seconds of work left
_GLANCE_SECONDS = 0.05
_IDLE_SECONDS = 60  # a worker waits this long for the next call, or outlives a killed parent

_idle: dict[tuple[Any, ...], Any] = {}


@lru_cache(maxsize=1)
def _load(file: Path) -> Any:
    return pickle.loads(file.read_bytes())


def _run(file: Path, task: Task | None = None) -> Any:
    """In a worker, which reads the job once. Without a task, it only gets ready."""
    job = _load(file)
    return task and job(task)


def _forget() -> None:
    _load.cache_clear()


class _Helper(threading.Thread):
    def __init__(self, job: Callable[[Task], Done], backlog: Backlog, workers: int) -> None:
        super().__init__(daemon=True)
        self._job, self._backlog, self._workers = job, backlog, workers
        self.setting = (os.getpid(), workers, os.getcwd(), *sys.path)  # what kept workers must share with a call
        self.pool: Any = None
        self.ready, self.over = False, threading.Event()
        self.error: Exception | None = None

    def run(self) -> None:
        while self._backlog.seconds_left() < _WORTH_A_WORKER:
            if self.over.wait(_GLANCE_SECONDS):
                return
        try:
            with ExitStack() as stack:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="foldwise-"))
                resource_tracker.register(folder, "folder")  # so that it goes even after a kill
                stack.callback(resource_tracker.unregister, folder, "folder")
                self._help(Path(folder, "job"))
        except Exception as error:
            self.error, self._backlog.stopped = error, True

    def _help(self, file: Path) -> None:
        file.write_bytes(pickle.dumps(wrap_non_picklable_objects(self._job)))
        try:
            (pool := _idle.pop(self.setting)).submit(_forget).result()
        except (KeyError, BrokenExecutor):
            pool = ProcessPoolExecutor(self._workers, timeout=_IDLE_SECONDS, env={"OMP_NUM_THREADS": "1"})
        self.pool, submit = pool, partial(pool.submit, _run, file)
        if self.over.is_set():
            return
        next(as_completed([submit() for _ in range(self._workers)])).result()
        self.ready = True
        self._backlog.feed(submit, lambda: self._workers)
        for _ in range(self._workers):
            pool.submit(_forget)


@contextmanager
def helped_by_workers(job: Callable[[Task], Done], backlog: Backlog, workers: int) -> Iterator[None]:
    """While the caller works through the backlog, so do they. Leaving waits for the tasks that they hold."""
    if not workers:
        yield
        return
    helper, keep = _Helper(job, backlog, workers), False
    helper.start()
    try:
        yield
        if helper.ready and not backlog.stopped:
            helper.join()
            keep = not backlog.stopped
        error = helper.error
    finally:
        helper.over.set()
        if keep:
            _idle.clear()
            _idle[helper.setting] = helper.pool
        elif helper.pool:
            helper.pool.shutdown(wait=False, kill_workers=True)
        helper.join()
    if isinstance(error, BrokenExecutor) or (error and not helper.ready):
        raise FoldwiseError(
            f"A worker process failed: {str(error).strip().partition(chr(10))[0]} Memory or the temporary folder may "
            "be full, or the model may not survive pickling. Use a smaller n_jobs, or none."
        ) from error
    if error:
        raise error
