"""What made a run."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any


@cache
def _version(package: str) -> str:
    return version(package)


def provenance(source: str, *packages: str, **facts: Any) -> dict[str, Any]:
    """`facts` must be plain JSON values: they are saved with the run."""
    versions = {package: _version(package) for package in ("foldwise", "numpy", "scipy", *packages)}
    return {"source": source, "versions": {"python": platform.python_version(), **versions}, **facts}
