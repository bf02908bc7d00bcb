"""The error and the warning that foldwise raises."""

import inspect
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar

_MOST_LISTED = 20
_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


class FoldwiseError(ValueError):
    """Input that foldwise cannot use. The message gives the cause and a remedy."""


class FoldwiseWarning(UserWarning):
    """Something that happened while fitting. It is also kept as a diagnostic of the run."""


def listing(items: Iterable[object], most: int = _MOST_LISTED) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unknown(what: str, name: object, choices: Iterable[str]) -> FoldwiseError:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    known = list(choices)
    by_lower_case = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return FoldwiseError(f"Unknown {what} {name!r}.{hint} Choose from: {listing(known)}.")


def suggesting_keywords(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """For a function with many options: a misspelt one is a FoldwiseError that names the nearest."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        if strangers := [name for name in kwargs if name not in known]:
            raise unknown("option", strangers[0], known)
        return function(*args, **kwargs)

    return checked
