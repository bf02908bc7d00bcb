"""Making pending fits: from the checkpoint where it has them, and else with the estimator."""

import sys
from collections.abc import Mapping, Sequence

from foldwise._fit.checkpoint import Checkpoint
from foldwise._fit.fits import Batch, Work
from foldwise._fit.outcome import Outcome
from foldwise._fit.parallel.backlog import Backlog, Task
from foldwise._fit.parallel.progress import progress_bar
from foldwise._fit.parallel.spread import spread

_GLANCE, _LONG = 3, 60  # seconds
_said: set[str] = set()


def run_fits(
    work: Work,
    outcomes: Sequence[Outcome],
    checkpoint: Checkpoint | None,
    wanted: Mapping[int, Sequence[int]] | None = None,
    *,
    n_jobs: int | None,
    progress: bool | None,
    stop_on_failure: bool,
    hint: str | None = None,
) -> None:
    """`wanted` gives fits by model, and defaults to all. Call it again for more: none is made twice.

    `hint` is said once, if the pace shows that the work will take over a minute.
    """
    if wanted is None:
        wanted = dict.fromkeys(range(len(outcomes)), range(len(work.fits)))
    missing: dict[int, list[int]] = {model: [] for model in wanted if not outcomes[model].failure}
    for model, fits in missing.items():
        for fit in filter(outcomes[model].pending.__getitem__, wanted[model]):
            if checkpoint and (batch := checkpoint.load(model, fit)):
                outcomes[model].add(batch)
            else:
                fits.append(fit)

    def collect(task: Task, batch: Batch) -> None:
        outcomes[batch.model].add(batch)
        if batch.failure:
            backlog.stopped |= stop_on_failure
            advance(backlog.drop(batch.model))
        elif checkpoint:
            checkpoint.save(batch)
        advance(len(batch.fits))
        if hint and hint not in _said and backlog.seconds_so_far() > _GLANCE and backlog.seconds_left() > _LONG:
            _said.add(hint)
            print(f"foldwise: {hint}", file=sys.stderr)

    backlog = Backlog(missing, collect, batched=checkpoint is None)  # a kill must not lose a finished fit
    total = sum(map(len, wanted.values()))
    with progress_bar("Fitting", total, progress) as advance:
        advance(total - backlog.left)
        spread(work.run, backlog, n_jobs)
