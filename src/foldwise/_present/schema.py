"""How a table was read: in one line, and as `foldwise inspect` prints it."""

from collections.abc import Iterator, Mapping, Sequence

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import listing
from foldwise._core.schema import Schema
from foldwise._present.blocks import Block, Text, TextTable


def schema_line(schema: Schema) -> str:
    by_role: dict[str, list[str]] = {}
    for column, role in sorted(schema.columns.items(), key=lambda entry: entry[1] == "ignored"):
        by_role.setdefault(role, []).append(column)
    roles = (f"{role.replace('_', ' ')}: {listing(columns, 6)}" for role, columns in by_role.items())
    return f"Columns read as {'; '.join(roles)}."


def inspection(
    understood: str | None,
    problem: str | None,
    readings: Mapping[str, str],
    schema: Schema | None,
    flags: str,
    diagnostics: Sequence[Diagnostic],
) -> Iterator[Block]:
    yield Text(f"Reading would stop. {problem}" if problem else understood or "This is a saved run.", "answer")
    if schema is not None:
        rows = [(column, role.replace("_", " "), schema.basis[column]) for column, role in schema.columns.items()]
        yield TextTable(("column", "role so far" if problem else "role", "known from"), rows, text_columns=3)
    if schema is not None and not problem:
        yield Text(f"The lines are {schema.lines} (from {schema.lines_basis}).")
        if schema.higher_is_better is not None:
            metric = f"{schema.metric} (from {schema.metric_basis})" if schema.metric_basis else "unnamed"
            side = "higher" if schema.higher_is_better else "lower"
            yield Text(f"The metric is {metric}, and {side} is better (from {schema.direction_basis}).")
    if flags and not readings:
        yield Text(f"To pin {'what is known' if problem else 'this reading'}: {flags}")
    yield from (Text(f"{doubt.code}: {doubt.message}", "doubt") for doubt in diagnostics)
