"""Fitting on a Dask cluster."""

import pickle
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from foldwise._core.errors import FoldwiseError
from foldwise._fit.fit_queue import FitQueue
from foldwise._fit.fits import Work, run_on_worker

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


def run_on_cluster(work: Work, queue: FitQueue, backend: Any) -> None:
    """Submits to the client of joblib's Dask backend.

    The backend itself would scatter the data, which are then lost with the worker that holds them. As the
    result of a task they travel once too, and the scheduler can make them again.
    """
    from distributed import KilledWorker

    client, options = backend.client, backend.submit_kwargs | {"pure": False}
    if client.status != "running":
        raise FoldwiseError("The Dask client has no scheduler any more. Connect a new one.")
    try:
        backend.effective_n_jobs(-1)  # waits for a first worker
    except TimeoutError as error:
        raise FoldwiseError("The Dask scheduler has no workers. Start some with `dask worker ADDRESS`.") from error
    try:
        _submit_all(_send(work, client, options), queue, client, options)
    except KilledWorker as error:
        raise FoldwiseError(
            f"One fit ended several Dask workers in turn. Give them more memory, and read their logs. {_RESUME}"
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, OSError | CancelledError):
            raise
        raise FoldwiseError(f"The Dask scheduler was lost. Start it again. {_RESUME}") from error


def _send(work: Work, client: Any, options: dict[str, Any]) -> Any:
    """As bytes: a worker that cannot unpickle a task's own arguments restarts for ever and reports nothing."""
    from distributed.protocol.pickle import dumps

    try:
        payload = dumps(work)
    except (pickle.PicklingError, TypeError) as error:
        raise FoldwiseError(f"The models cannot be sent to the cluster ({error}). Remove that part.") from error
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = client.submit(pickle.loads, payload, **options)
    if error_there := held.exception():
        raise FoldwiseError(
            f"A Dask worker cannot load the work ({type(error_there).__name__}: {error_there}). "
            "Install foldwise and the models' packages on every worker, in the versions used here."
        ) from error_there
    return held


def _submit_all(held: Any, queue: FitQueue, client: Any, options: dict[str, Any]) -> None:
    from distributed import as_completed

    arrivals = as_completed(loop=client.loop)
    sent: set[Any] = set()
    threads, recount = 1, 0.0
    try:
        while not queue.stopped:
            if time.monotonic() > recount:
                threads, recount = max(1, sum(client.nthreads().values())), time.monotonic() + _RECOUNT_SECONDS
            while len(sent) < 2 * threads and (task := queue.take()):
                sent.add(future := client.submit(run_on_worker, held, task, **options))
                arrivals.add(future)
            if not sent:
                break
            sent.remove(future := next(arrivals))
            queue.finish(future.result())
    finally:
        for future in (*sent, held):
            future.release()
