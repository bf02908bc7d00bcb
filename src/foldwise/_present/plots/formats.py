"""The file formats of a figure. Kept apart so that a path can be checked without loading matplotlib."""

import os
from pathlib import Path

from foldwise._core.errors import FoldwiseError


def figure_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise FoldwiseError(f"Cannot tell a figure format from {str(path)!r}. End the name in .png, .svg or .pdf.")
    return suffix[1:]
