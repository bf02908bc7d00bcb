"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from foldwise._core.errors import FoldwiseError

_REMEDY = "Name a file in a folder that exists and that you may write to."


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once it is complete."""
    target = Path(path).resolve()
    temporary = target.parent / f".foldwise-{secrets.token_hex(6)}.tmp"
    try:
        with temporary.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    except OSError as error:
        raise FoldwiseError(f"Cannot write {str(path)!r}: {error.strerror or error}. {_REMEDY}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def check_writable(path: str | os.PathLike[str], unless: Iterable[str | None] = ()) -> None:
    """Refuse, before long work, a path that cannot be written or that is one of the inputs in `unless`."""
    target = Path(path).resolve()
    if any(source is not None and Path(source).resolve() == target for source in unless):
        raise FoldwiseError(f"{str(path)!r} is an input, and inputs are never changed. Write to another file.")
    if target.is_dir() or not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
        raise FoldwiseError(f"Cannot write {str(path)!r}. {_REMEDY}")
