"""A check, declared so that a report can say whether it passed, was raised or did not apply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from foldwise._diagnostics import Diagnostic

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Check(Generic[Subject]):
    code: str
    question: str  # what passing it means
    applies: Callable[[Subject], bool]
    doubt: Callable[[Subject], str | None]


def raised(checks: tuple[Check[Subject], ...], subject: Subject) -> tuple[Diagnostic, ...]:
    doubts = ((check.code, check.doubt(subject)) for check in checks if check.applies(subject))
    return tuple(Diagnostic(code, message) for code, message in doubts if message)
