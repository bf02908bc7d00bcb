"""The error and the warning that foldwise raises."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 20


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
