"""Running a backlog on the joblib backend in force."""

import time
import warnings
from collections.abc import Callable
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, get_active_backend
from sklearn import config_context, get_config

from foldwise._fit.boosters import BESIDE_OTHERS
from foldwise._fit.fits import one_thread
from foldwise._fit.parallel.backlog import Backlog, Done, Task
from foldwise._fit.parallel.cluster import feed_cluster
from foldwise._fit.parallel.workers import helped_by_workers


class _Job:
    """All that a worker needs for any task. Not a dataclass, which Dask would take apart."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._config = function, get_config()

    def alone(self, task: Task) -> Done:
        started = time.perf_counter()
        return Done(task, self._function(*task), time.perf_counter() - started)

    def __call__(self, task: Task) -> Done:
        """Beside others: on one core, whatever a model's own `n_jobs`, and with the caller's settings."""
        before = BESIDE_OTHERS.set(True)
        try:
            with one_thread(), parallel_config(backend="sequential"), config_context(**self._config):
                return self.alone(task)
        finally:
            BESIDE_OTHERS.reset(before)


def spread(function: Callable[[int, tuple[int, ...]], Any], backlog: Backlog, n_jobs: int | None) -> None:
    """Call `function(group, items)` until the backlog is empty or stopped.

    loky's workers and Dask's are fed by `Backlog.feed` and not by `Parallel`, for gains that their modules
    name and benchmarks/parallel_speed.py measures.
    """
    if not backlog.left:
        return
    job, tasks, backend = _Job(function), iter(backlog.take, None), get_active_backend()[0]
    if type(backend).__name__ == "DaskDistributedBackend":
        feed_cluster(job, backlog, backend)
    elif (jobs := effective_n_jobs(n_jobs)) == 1 or isinstance(backend, LokyBackend):
        with helped_by_workers(job, backlog, min(jobs, backlog.left) - 1):
            for task in tasks:
                backlog.finish(job(task) if jobs > 1 else job.alone(task))
    else:
        return_as = "generator_unordered" if backend.supports_return_generator else "list"
        with warnings.catch_warnings():  # threads that catch warnings at once can leave the filters changed
            for done in Parallel(jobs, return_as=return_as, batch_size=1)(map(delayed(job), tasks)):
                backlog.finish(done)
