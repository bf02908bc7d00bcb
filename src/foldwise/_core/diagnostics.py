"""A doubt that travels with a number. docs/diagnostics.md explains every code."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """A doubt about a result.

    Attributes
    ----------
    code : str
        Stable, and meant for programs. docs/diagnostics.md explains each.
    message : str
        For people. It may change.
    """

    code: str
    message: str


def distinct(*collections: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """All the diagnostics in order, each once."""
    return tuple(dict.fromkeys(item for collection in collections for item in collection))
