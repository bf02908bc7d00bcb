"""Making the pending fits of every model: here, in worker processes, or on the joblib backend in force."""

import warnings
from collections.abc import Sequence
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from foldwise._engine.agenda import Agenda
from foldwise._engine.checkpoint import Checkpoint
from foldwise._engine.fits import Work, run_on_worker
from foldwise._engine.outcome import Outcome
from foldwise._engine.progress import progress_bar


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
        agenda = Agenda(outcomes, checkpoint, advance, stop_on_failure)
        advance(total - agenda.left)
        if agenda.left:
            _run(work, agenda, n_jobs)


def _run(work: Work, agenda: Agenda, n_jobs: int | None) -> None:
    backend = get_active_backend()[0]
    if type(backend).__name__ == "DaskDistributedBackend":
        from foldwise._engine.cluster import run_on_cluster

        run_on_cluster(work, agenda, backend)
    elif (jobs := effective_n_jobs(n_jobs)) == 1:
        for task in iter(agenda.take, None):
            agenda.finish(work.run(task))
    elif isinstance(backend, LokyBackend):
        from foldwise._engine.workers import run_with_workers

        run_with_workers(work, agenda, jobs)
    else:
        _run_on_backend(work, agenda, jobs, backend)


def _run_on_backend(work: Work, agenda: Agenda, jobs: int, backend: Any) -> None:
    calls = (delayed(run_on_worker)(work, task) for task in iter(agenda.take, None))
    return_as = "generator_unordered" if backend.supports_return_generator else "list"
    with warnings.catch_warnings():  # threads that catch warnings at once can leave the filters changed
        for batch in Parallel(jobs, return_as=return_as, batch_size=1)(calls):
            agenda.finish(batch)
