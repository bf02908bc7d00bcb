"""The design of a run and the software behind it, as names and values."""

from collections.abc import Iterator, Mapping
from typing import Any

from foldwise._core.errors import listing
from foldwise._core.provenance import provenance
from foldwise._core.run import Run
from foldwise._core.targets.censored import Censored
from foldwise._present.numbers import number
from foldwise._present.report.findings import BOOTSTRAP_SEED, Findings
from foldwise._present.report.follow_up import follow_up_facts
from foldwise._present.wording import unit_of

Facts = Iterator[tuple[str, str]]


def class_counts(run: Run) -> list[str]:
    rows = run.rows
    if rows is None:
        return []
    noun, seen = rows.target.outcome_noun, rows.count - rows.unseen
    return [f"{count:,} ({count / seen:.1%}) of {noun} {label}" for label, count in rows.outcome_counts.items()]


def design_facts(findings: Findings) -> Facts:
    run, design = findings.run, findings.summary.design
    within = "strata of event status and follow-up time" if isinstance(run.target, Censored) else "classes"
    origins = {"random": "at random", "stratified": f"at random within {within}", "ordered": "in order"}
    units = {"row": "the row", "group": "the group", "time": "none: the rows are in time order"}
    for reading in run.readings:
        yield "The file was read as", reading
    yield "Design", run.plan.describe()
    if not run.plan.traits.fixed_models:
        yield "Splits were drawn", origins.get(run.plan.origin, "not recorded")
    yield "Rows", "not recorded" if design.rows is None else f"{design.rows:,}"
    among = ""
    if run.rows is not None and run.rows.unseen:
        among = " among the tested rows"
        yield "Tested rows", f"{run.rows.seen.count:,}"
    if design.groups is not None:
        yield f"Groups{among}", f"{design.groups:,}"
    if counts := class_counts(run):
        yield f"Classes{among}", listing(counts)
    yield from ((f"{name}{among}", text) for name, text in follow_up_facts(run, findings.summary._metrics))
    if run.target.positive is not None:
        yield "Positive class", str(run.target.classes[run.target.positive])
    yield "Independent unit", units.get(unit_of(run) or "", "not recorded")
    if design.weighted:
        yield "Weights", run.target.weight_noun or "sample weights"
    if design.train_size is not None:
        yield "Training rows per fit", f"{number(design.train_size)} on average"
    if run.dropped:
        yield "Stopped by the race", listing((f"{model} after {had}" for model, had in run.dropped.items()), 20)
    for model, reason in run.failures.items():
        yield "Left out", f"{model}: {reason}"


def versions_in_words(made: Mapping[str, Any]) -> str:
    """A saved run may hold any JSON here."""
    versions = made.get("versions")
    return listing(f"{name} {number}" for name, number in versions.items()) if isinstance(versions, dict) else ""


def software_facts(findings: Findings) -> Facts:
    run = findings.run
    parts = run.provenance.get("parts")
    for made in parts if isinstance(parts, list) else [run.provenance]:
        if isinstance(made, Mapping):
            yield "Run made by", f"{made.get('source', 'not recorded')} ({versions_in_words(made) or 'no versions'})"
            yield "Seed of the run", str(made.get("random_state", "not recorded"))
    if run.plan.blocks is not None and not (run.plan.traits.hides_folds or run.plan.traits.fixed_models):
        yield "Fingerprint of the splits", run.plan.fingerprint[:16]
    if findings.selection is not None and findings.selection.corrected_estimate is not None:
        yield "Seed of the bootstraps", str(BOOTSTRAP_SEED)
    yield "Report made with", versions_in_words(provenance("report", "matplotlib"))
