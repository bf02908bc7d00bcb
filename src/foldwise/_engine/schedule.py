"""Running every fit of every model, here or on workers."""

from collections.abc import Sequence

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from foldwise._engine.data import Dataset
from foldwise._engine.fits import Batch, fits_of, run_batch
from foldwise._engine.learner import Learner
from foldwise._engine.progress import progress_bar
from foldwise._plan import Plan

_BATCHES_PER_MODEL = 50


def run_fits(
    learners: Sequence[Learner],
    data: Dataset,
    plan: Plan,
    *,
    random_state: int,
    n_jobs: int | None,
    progress: bool | None,
    stop_on_failure: bool,
) -> dict[str, list[Batch]]:
    """Each model's batches, in order."""
    fits = fits_of(plan, random_state)
    size = -(-len(fits) // _BATCHES_PER_MODEL)
    tasks = [(learner, fits[start : start + size]) for learner in learners for start in range(0, len(fits), size)]
    if effective_n_jobs(n_jobs) == 1:
        batches = (run_batch(learner, data, plan, some) for learner, some in tasks)
    else:
        calls = (delayed(run_batch)(learner, data, plan, some) for learner, some in tasks)
        batches = Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    done: dict[str, list[Batch]] = {}
    with progress_bar("Fitting", len(learners) * len(fits), progress) as advance:
        for (learner, some), batch in zip(tasks, batches, strict=True):
            done.setdefault(learner.name, []).append(batch)
            advance(len(some))
            if batch.failure and stop_on_failure:
                break
    return done
