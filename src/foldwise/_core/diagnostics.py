"""A doubt that travels with a number. docs/diagnostics.md explains every code."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """`code` is stable and meant for programs; `message` is for people and may change."""

    code: str
    message: str


def distinct(*collections: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """All the diagnostics in order, each once."""
    return tuple(dict.fromkeys(item for collection in collections for item in collection))
