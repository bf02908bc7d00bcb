"""How a table was read, in one line."""

from foldwise._core.errors import listing
from foldwise._core.schema import Schema


def schema_line(schema: Schema) -> str:
    by_role: dict[str, list[str]] = {}
    for column, role in sorted(schema.columns.items(), key=lambda entry: entry[1] == "ignored"):
        by_role.setdefault(role, []).append(column)
    roles = (f"{role.replace('_', ' ')}: {listing(columns, 6)}" for role, columns in by_role.items())
    return f"Columns read as {'; '.join(roles)}."
