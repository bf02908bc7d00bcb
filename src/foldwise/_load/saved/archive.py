"""The saved run: a zip of a JSON manifest and .npy arrays. docs/files.md describes the format."""

import json
import math
import os
import zipfile
import zlib
from dataclasses import fields, replace
from typing import IO, Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.files import replacing
from foldwise._core.metrics.base import Metric
from foldwise._core.metrics.table import find
from foldwise._core.plan import Plan
from foldwise._core.rows import Rows
from foldwise._core.run import Evidence, Run, check_run
from foldwise._core.types import Array
from foldwise._load.limits import check_limit
from foldwise._load.saved.consistency import check_consistent

FORMAT_VERSION = 1
MANIFEST = "foldwise.json"
MOST_UNPACKED_BYTES = 16 * 2**30
_ALWAYS_UNPACKED_BYTES = 2**30
_MOST_EXPANSION = 300  # `save` packs even a run of zeros less tightly
_MOST_MANIFEST_BYTES = 64 * 2**20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, AssertionError)


class _Packer:
    """Moves arrays into the archive, leaving {"array": name} in their place."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.count = archive, 0

    def pack(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        name, self.count = f"arrays/{self.count}.npy", self.count + 1
        with self.archive.open(name, "w", force_zip64=True) as member:
            np.lib.format.write_array(member, value, allow_pickle=False)
        return {"array": name}

    def pack_each(self, values: Any) -> dict[str, Any]:
        return {str(key): self.pack(value) for key, value in values.items()}

    def pack_fields(self, record: Plan | Rows) -> dict[str, Any]:
        return {field.name: self.pack(getattr(record, field.name)) for field in fields(record)}


def _metric_entry(metric: Metric) -> dict[str, Any]:
    return {
        "name": metric.name,
        "title": metric.title,
        "built_in": metric.built_in,
        "higher_is_better": metric.higher_is_better,
        "bounds": [bound if math.isfinite(bound) else None for bound in metric.bounds],
    }


def _manifest(run: Run, packer: _Packer) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "plan": packer.pack_fields(run.plan) | {"train_orders": packer.pack_each(run.plan.train_orders)},
        "rows": run.rows and packer.pack_fields(run.rows),
        "metrics": [_metric_entry(metric) for metric in run.metrics],
        "models": {
            model: {field.name: packer.pack_each(getattr(evidence, field.name)) for field in fields(evidence)}
            for model, evidence in run.evidence.items()
        },
        "diagnostics": [{"code": item.code, "message": item.message} for item in run.diagnostics],
        "failures": dict(run.failures),
        "provenance": dict(run.provenance),
    }


def save(run: Run, path: str | os.PathLike[str]) -> None:
    """Write a run to one file, by custom `name.foldwise`, that every later foldwise can `read`.

    It holds the folds, targets and predictions, but no features, estimators or pickles. If writing
    fails, a file that was already there stays whole.
    """
    check_run(run)
    with (
        replacing(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        manifest = _manifest(run, _Packer(archive))
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1, allow_nan=False, default=str))


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        version = np.lib.format.read_magic(member)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(member)
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} is shorter than its header says")
        member.seek(0)
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
        return array


def _metric_of(entry: dict[str, Any]) -> Metric:
    least, most = entry["bounds"]
    bounds = (-math.inf if least is None else float(least), math.inf if most is None else float(most))
    if entry["built_in"] and (found := find(entry["name"])):
        return replace(found, bounds=bounds)
    return Metric(name=entry["name"], title=entry["title"], higher_is_better=entry["higher_is_better"], bounds=bounds)


def _run_of(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Run:
    def unpack(value: Any) -> Any:
        if isinstance(value, dict):
            if isinstance(value.get("array"), str):
                return _read_array(archive, value["array"])
            return {key: unpack(item) for key, item in value.items()}
        return tuple(value) if isinstance(value, list) else value

    def known(record: type, entry: dict[str, Any]) -> dict[str, Any]:
        return {field.name: unpack(entry[field.name]) for field in fields(record) if field.name in entry}

    plan = known(Plan, manifest["plan"])
    plan["train_orders"] = {int(split): rows for split, rows in plan["train_orders"].items()}
    return Run(
        plan=Plan(**plan),
        rows=Rows(**known(Rows, manifest["rows"])) if manifest["rows"] else None,
        metrics=tuple(map(_metric_of, manifest["metrics"])),
        evidence={model: Evidence(**known(Evidence, entry)) for model, entry in manifest["models"].items()},
        diagnostics=tuple(Diagnostic(str(item["code"]), str(item["message"])) for item in manifest["diagnostics"]),
        failures=dict(manifest["failures"]),
        provenance=dict(manifest["provenance"]),
    )


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    packed = sum(member.compress_size for member in archive.infolist())
    most = min(MOST_UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, _MOST_EXPANSION * packed))
    remedy = "Save fewer models per run."
    check_limit(name, unpacked, most, "bytes when unpacked", remedy)
    check_limit(name, archive.getinfo(MANIFEST).file_size, _MOST_MANIFEST_BYTES, "bytes in its manifest", remedy)


def load(source: str | os.PathLike[str] | IO[bytes], name: str) -> Run:
    """Open a saved run. Unknown keys are ignored, so that a later release may add some."""
    try:
        with zipfile.ZipFile(source) as archive:
            _check_size(archive, name)
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format_version"] > FORMAT_VERSION:
                raise FoldwiseError(
                    f"{name} has format version {manifest['format_version']}, and this foldwise reads up to "
                    f"version {FORMAT_VERSION}. Open it with a newer foldwise."
                )
            return check_consistent(_run_of(manifest, archive))
    except FoldwiseError:
        raise
    except (*_DAMAGE, *_NONSENSE) as error:
        raise FoldwiseError(
            f"{name} is not a whole saved run: it is truncated, damaged or of another kind ({error}). "
            "Copy it again, or save the run anew."
        ) from error
