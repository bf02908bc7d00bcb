"""Making the pending fits of every model: here, in worker processes, or on the joblib backend in force."""

import warnings
from collections.abc import Sequence
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from foldwise._fit.checkpoint import Checkpoint
from foldwise._fit.fit_queue import FitQueue
from foldwise._fit.fits import Work, run_on_worker
from foldwise._fit.outcome import Outcome
from foldwise._fit.progress import progress_bar


def run_fits(
    work: Work,
    outcomes: Sequence[Outcome],
    checkpoint: Checkpoint | None,
    *,
    n_jobs: int | None,
    progress: bool | None,
    stop_on_failure: bool,
) -> None:
    for batch in checkpoint.batches() if checkpoint else ():
        if outcomes[batch.task.model].pending[batch.task.fits[0]]:
            outcomes[batch.task.model].add(batch)
    total = len(outcomes) * len(work.fits)
    with progress_bar("Fitting", total, progress) as advance:
        queue = FitQueue(outcomes, checkpoint, advance, stop_on_failure)
        advance(total - queue.left)
        if queue.left:
            _run(work, queue, n_jobs)


def _run(work: Work, queue: FitQueue, n_jobs: int | None) -> None:
    backend = get_active_backend()[0]
    if type(backend).__name__ == "DaskDistributedBackend":
        from foldwise._fit.cluster import run_on_cluster

        run_on_cluster(work, queue, backend)
    elif (jobs := effective_n_jobs(n_jobs)) == 1:
        for task in iter(queue.take, None):
            queue.finish(work.run(task))
    elif isinstance(backend, LokyBackend):
        from foldwise._fit.workers import run_with_workers

        run_with_workers(work, queue, jobs)
    else:
        _run_on_backend(work, queue, jobs, backend)


def _run_on_backend(work: Work, queue: FitQueue, jobs: int, backend: Any) -> None:
    calls = (delayed(run_on_worker)(work, task) for task in iter(queue.take, None))
    return_as = "generator_unordered" if backend.supports_return_generator else "list"
    with warnings.catch_warnings():  # threads that catch warnings at once can leave the filters changed
        for batch in Parallel(jobs, return_as=return_as, batch_size=1)(calls):
            queue.finish(batch)
