"""A proposal as users see it: the Schema, and the options that would pin it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foldwise._core.run import Run
from foldwise._core.schema import Basis, Schema, joined_schema
from foldwise._load.reader.builder.file_metric import UNNAMED
from foldwise._load.reader.builder.lines import ROW_VALUES
from foldwise._load.reader.layouts import LAYOUTS
from foldwise._load.reader.names import is_bookkeeping
from foldwise._load.reader.options import ONE_COLUMN
from foldwise._load.reader.proposal import Proposal, Role

_LINES = {"forward": "time windows", "repeat-means": "repeats", "test-set": "training seeds"}


def _left_over(proposal: Proposal, column: str) -> Role:
    if proposal.chosen:
        return Role("ignored", "option")
    if proposal.layout and LAYOUTS[proposal.layout].of_a_tool:
        return Role("ignored", "layout")
    return Role("ignored", "name" if is_bookkeeping(proposal.table, column) else "values")


def _lines(proposal: Proposal) -> tuple[str, Basis]:
    keys = (proposal.roles[column].basis for column in proposal.having("fold", "seed", "repeat"))
    if proposal.lines or proposal.having(*ROW_VALUES):
        return proposal.lines or "rows", "option" if proposal.chosen else "layout" if proposal.lines else "values"
    if proposal.having("mean", "mean_and_sd") or any(role.fold for role in proposal.roles.values()):
        return "metrics" if proposal.one("metric") else "models", "layout"
    scheme = proposal.options.scheme
    return _LINES.get(scheme or proposal.scheme, "folds"), "option" if scheme else next(keys, "values")


def _schema(proposal: Proposal) -> Schema:
    roles = {name: proposal.roles.get(name) or _left_over(proposal, name) for name in proposal.source_columns}
    lines, basis = _lines(proposal)
    return Schema(
        columns={column: role.name for column, role in roles.items()},
        basis={column: role.basis for column, role in roles.items()},
        layout=proposal.layout or "unknown",
        lines=lines,
        lines_basis=basis,
    )


def schema_of_reading(proposals: Sequence[Proposal], run: Run | None) -> Schema | None:
    """Without a run, what was known when reading stopped."""
    schema = joined_schema(map(_schema, proposals))
    if schema is None or run is None:
        return schema
    proposal, metric = proposals[0], run.metrics[0]
    found: Basis = "values" if proposal.one("metric") or run.target.classes or proposal.one("target") else "name"
    named: Basis | None = "option" if proposal.options.metric else None if metric.name == UNNAMED else found
    direction: Basis | None = "option" if proposal.options.given("higher_is_better") else named or "layout"
    return replace(
        schema,
        metric=metric.name,
        metric_basis=named,
        higher_is_better=metric.higher_is_better,
        direction_basis=None if metric.higher_is_better is None else direction,
    )


def pinning_options(proposals: Sequence[Proposal], run: Run | None) -> dict[str, Any]:
    """With these, `read` has no role left to guess. Of several tables, those that suit all."""
    first, *others = (_pinning(proposal, run) for proposal in proposals)
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _pinning(proposal: Proposal, run: Run | None) -> dict[str, Any]:
    options: dict[str, Any] = {"layout": proposal.layout or None, "where": proposal.where}
    source = set(proposal.source_columns)
    if proposal.layout and not LAYOUTS[proposal.layout].of_a_tool and not proposal.having("header"):
        options |= {role: column for role in ONE_COLUMN if (column := proposal.one(role)) in source}
        options["model"] = [
            column for column in proposal.having("model") + proposal.having("setting") if column in source
        ]
        options["values"] = proposal.having("score", "loss")
        options["predictions"] = proposal.having(*set(ROW_VALUES) - {"loss"})
    if run is not None:
        metric, plan = run.metrics[0], run.plan
        options["metric"] = None if metric.name == UNNAMED else metric.name
        if not (metric.built_in or run.rows or proposal.maximizes):
            options["higher_is_better"] = metric.higher_is_better
        if plan.kind == "kfold" and run.rows is None:
            options |= {"folds": int(plan.folds[0]), "repeats": plan.n_repeats if plan.n_repeats > 1 else None}
        elif proposal.scheme in (*_LINES, "leave-one-out", "bootstrap") and not proposal.one("cutoff"):
            options["scheme"] = proposal.options.scheme or proposal.scheme
        if run.target.positive is not None and not proposal.having("probability"):
            options["pos_label"] = run.target.classes[run.target.positive]
    return {name: value for name, value in options.items() if value not in (None, [], {})}
