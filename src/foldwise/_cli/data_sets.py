"""What the commands that read many data sets share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from foldwise._cli.source import Source, with_flags
from foldwise._core.errors import FoldwiseError


def read_options(files: Sequence[str], source: Source) -> dict[str, Any]:
    if source.scores or not files:
        raise FoldwiseError("Give a table of many data sets, a folder of result files, or a file for each.")
    return source._options()


@contextmanager
def speaking_of_flags() -> Iterator[None]:
    try:
        yield
    except FoldwiseError as error:
        raise FoldwiseError(with_flags(str(error)).replace("Pass by=", "Pass --by")) from error
