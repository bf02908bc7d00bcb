"""What became of each check: raised, passed or not applicable."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from foldwise._core.view import view_of
from foldwise._inference.checks.base import Check
from foldwise._inference.checks.design import RUN_CHECKS
from foldwise._inference.checks.losses import VIEW_CHECKS
from foldwise._present.report.findings import Findings


@dataclass(frozen=True)
class Checks:
    raised: dict[str, list[str]]  # messages by code
    passed: list[Check[Any]]
    not_applicable: list[Check[Any]]


def outcomes(findings: Findings) -> Checks:
    """A check passes only if it ran: those of the losses run for each interval and each comparison."""
    raised: dict[str, list[str]] = {}
    for item in findings.diagnostics:
        raised.setdefault(item.code, []).append(item.message)
    main = findings.run.main
    views = [view_of(main, interval._metric, interval.model) for interval in findings.intervals]
    views += [view_of(main, pair._metric, pair.a, pair.b) for pair in findings.pairs or ()]
    families: list[tuple[Sequence[Check[Any]], Sequence[Any]]] = [(RUN_CHECKS, [findings.run]), (VIEW_CHECKS, views)]
    silent = [(check, subjects) for family, subjects in families for check in family if check.code not in raised]
    # Kinds of target have checks of their own under one code.
    passed = {check.code: check for check, subjects in silent if any(map(check.applies, subjects))}
    others = {check.code: check for check, _ in silent if check.code not in passed}
    return Checks(raised, list(passed.values()), list(others.values()))
