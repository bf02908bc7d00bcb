"""A Run from a file."""

import os
from pathlib import Path

from foldwise._errors import FoldwiseError
from foldwise._io.saved import load
from foldwise._run import Run


def read(source: str | os.PathLike[str]) -> Run:
    """Open a run that `save` wrote."""
    if not Path(source).is_file():
        raise FoldwiseError(f"There is no file {str(source)!r}. Check the path.")
    return load(source, str(source))
