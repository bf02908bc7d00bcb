"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE = 1.0  # seconds of work before a bar is worth showing


@contextmanager
def progress_bar(title: str, total: int, show: bool | None) -> Iterator[Callable[[int], None]]:
    """Yields `advance(steps)`. With `show=None` the bar appears on a terminal or in a notebook, once work is long."""
    started, done = time.monotonic(), 0
    wanted = (sys.stderr.isatty() or "ipykernel" in sys.modules) if show is None else show
    update: Callable[[int], None] | None = None

    with ExitStack() as stack:

        def advance(steps: int) -> None:
            nonlocal done, update
            done += steps
            if update is None and wanted and (show or time.monotonic() - started > _PATIENCE):
                update = stack.enter_context(_bar(title, total, transient=not show))
            if update is not None:
                update(done)

        advance(0)
        yield advance


@contextmanager
def _bar(title: str, total: int, transient: bool) -> Iterator[Callable[[int], None]]:
    from rich import progress
    from rich.console import Console

    columns = (title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=transient, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)
