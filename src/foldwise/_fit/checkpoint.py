"""A folder that keeps finished fits: a manifest, and one archive of plain arrays per fit."""

import io
import json
import os
import pickle
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.files import replacing
from foldwise._core.metrics.base import Metric
from foldwise._fit.digest import digest
from foldwise._fit.fits import Batch, Task, Work
from foldwise._fit.learner import Tested

_MANIFEST = "foldwise-checkpoint.json"
_FORMAT = 1
_DAMAGED = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)


def _identity(work: Work, metrics: Sequence[Metric]) -> dict[str, str]:
    """A hash of each thing that the numbers depend on, under the name that a refusal gives it."""
    data, rows = work.data, work.data.rows
    parts = {
        "data": (
            data.X,
            data.y,
            rows.weights,
            rows.groups,
            rows.time,
            rows.target.positive,
            sorted(data.params.items()),
        ),
        "models": [(learner.name, learner.estimator) for learner in work.learners],
        "folds or random_state": (work.plan.fingerprint, work.fits.seed),
        "metrics": [(metric.name, metric.scorer) for metric in metrics],
    }
    identity = {"versions of foldwise": str(_FORMAT)}
    for name, part in parts.items():
        try:
            identity[name] = digest(part)
        except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
            raise FoldwiseError(
                f"A checkpoint could not recognise these {name} again ({error}). "
                "Remove the part that cannot be pickled, or leave out checkpoint."
            ) from error
    return identity


def _category(module: str, name: str) -> type[Warning]:
    """A stored name is looked up, never imported."""
    found = vars(sys.modules.get(module, sys)).get(name)
    return found if isinstance(found, type) and issubclass(found, Warning) else UserWarning


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str], work: Work, metrics: Sequence[Metric]) -> None:
        if not isinstance(folder, str | os.PathLike) or folder == "":
            raise FoldwiseError(f"checkpoint is the path of a folder; got {folder!r}.")
        self._folder = Path(folder).absolute()
        self._identity = _identity(work, metrics)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FoldwiseError(
                f"Cannot keep a checkpoint in {str(folder)!r}: {error.strerror}. Name a folder that you may write to."
            ) from error
        try:
            stored = dict(json.loads((self._folder / _MANIFEST).read_bytes()))
        except (*_DAMAGED, TypeError):
            for _ in self.batches():  # without a manifest, the pieces say whose they are
                pass
        else:
            self._refuse_another(stored)
        with replacing(self._folder / _MANIFEST) as stream:
            stream.write(json.dumps(self._identity, indent=2).encode())

    def _refuse_another(self, stored: dict[str, Any]) -> None:
        if differing := [name for name, found in self._identity.items() if stored.get(name) != found]:
            raise FoldwiseError(
                f"The checkpoint in {str(self._folder)!r} was made with other {', other '.join(differing)}. "
                "Repeat the call that made it, or name another folder."
            )

    def save(self, batch: Batch) -> None:
        header = {
            "identity": self._identity,
            "model": batch.task.model,
            "fits": batch.task.fits,
            "splits": [(split, list(tested.responses), tested.scores) for split, tested in batch.tested.items()],
            "warnings": [(category.__module__, category.__name__, text) for category, text in batch.warnings],
        }
        arrays: dict[str, Any] = {
            f"{kind}-{split}": values
            for split, tested in batch.tested.items()
            for kind, values in tested.responses.items()
        }
        with replacing(self._folder / f"foldwise-fit-{batch.task.model}-{batch.task.fits[0]}.npz") as stream:
            np.savez(stream, header=json.dumps(header).encode(), **arrays)

    def batches(self) -> Iterator[Batch]:
        """Those that are whole. The archive's checksums tell."""
        for path in sorted(self._folder.glob("foldwise-fit-*.npz")):
            if piece := _read(path):
                self._refuse_another(piece[0])
                yield piece[1]


def _read(path: Path) -> tuple[dict[str, Any], Batch] | None:
    with suppress(*_DAMAGED), zipfile.ZipFile(path) as archive:

        def array(name: str) -> Any:  # read whole, since only then is the checksum compared
            return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

        header = json.loads(array("header").item())
        tested = {
            split: Tested({kind: array(f"{kind}-{split}") for kind in kinds}, scores)
            for split, kinds, scores in header["splits"]
        }
        caught = [(_category(module, name), text) for module, name, text in header["warnings"]]
        return header["identity"], Batch(Task(header["model"], tuple(header["fits"])), tested, caught)
    return None
