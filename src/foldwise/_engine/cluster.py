"""Fitting on a Dask cluster."""

import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from textwrap import shorten
from typing import Any

from joblib import parallel_config

from foldwise._engine.agenda import Agenda
from foldwise._engine.fits import Work, run_on_worker
from foldwise._errors import FoldwiseError

_CONNECT_SECONDS = 5
_RECOUNT_SECONDS = 1.0  # workers may join during a run
_RESUME = "With checkpoint=, the finished fits are kept for the next call."


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the cluster of the scheduler at `address` joblib's backend."""
    try:
        from distributed import Client
    except ImportError as error:
        raise FoldwiseError(
            'A cluster needs Dask, which is not installed. In the folder of foldwise, run: pip install ".[dask]"'
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FoldwiseError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client, parallel_config(backend="dask", client=client):
        yield


def _hold(work: Work) -> Work:
    return work


def run_on_cluster(work: Work, agenda: Agenda, backend: Any) -> None:
    """Submits to the client of joblib's Dask backend.

    The backend itself would scatter the data, which are then lost with the worker that holds them. As the
    result of a task they travel once too, and the scheduler can make them again.
    """
    from distributed import KilledWorker

    try:
        backend.effective_n_jobs(-1)  # waits for a first worker
    except TimeoutError as error:
        raise FoldwiseError("The Dask scheduler has no workers. Start some with `dask worker ADDRESS`.") from error
    except (OSError, RuntimeError) as error:
        raise FoldwiseError(f"Cannot reach the Dask scheduler ({error}). Connect a new Client.") from error
    try:
        _submit_all(work, agenda, backend.client, backend.submit_kwargs | {"pure": False})
    except KilledWorker as error:
        raise FoldwiseError(
            f"One fit ended several Dask workers in turn. Give them more memory, and read their logs. {_RESUME}"
        ) from error
    except (OSError, CancelledError) as error:
        raise FoldwiseError(f"The Dask scheduler was lost ({error}). Start it again. {_RESUME}") from error
    except (ImportError, RuntimeError, TypeError) as error:
        raise FoldwiseError(
            f"The work cannot be sent to the Dask cluster ({shorten(str(error), 200)}). The models must "
            "survive pickling, and the scheduler and every worker need foldwise and the models' own packages."
        ) from error


def _submit_all(work: Work, agenda: Agenda, client: Any, options: dict[str, Any]) -> None:
    from distributed import as_completed

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = client.submit(_hold, work, **options)
    arrivals = as_completed(loop=client.loop)
    sent: set[Any] = set()
    threads, recount = 1, 0.0
    try:
        while not agenda.stopped:
            if time.monotonic() > recount:
                threads, recount = max(1, sum(client.nthreads().values())), time.monotonic() + _RECOUNT_SECONDS
            while len(sent) < 2 * threads and (task := agenda.take()):
                sent.add(future := client.submit(run_on_worker, held, task, **options))
                arrivals.add(future)
            if not sent:
                break
            sent.remove(future := next(arrivals))
            agenda.finish(future.result())
    finally:
        for future in (*sent, held):
            future.release()
