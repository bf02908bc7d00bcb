"""The id, fold, group and weight columns of a home-made table with a line per tested row."""

from foldwise._core.diagnostics import Diagnostic
from foldwise._load.reader.layouts.fold_labels import check_fold_labels, follows_time
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, model_columns, named_for, stated_columns
from foldwise._load.reader.splits import scheme_of
from foldwise._load.reader.table import SourceTable, words

FEWEST_ROWS = 20  # without ids, fewer lines to a fold are more likely repeats or duplicates
_PERHAPS = {"weight": "sample_weight", "exposure": "sample_weight", "time": "time", "date": "time", "timestamp": "time"}


def rows_per_split(table: SourceTable, options: Options) -> float:
    """How many lines a model has in a fold, judged by the top of a long table."""
    splits = (column_for(table, role, options) for role in ("fold", "repeat", "metric"))
    keys, top = {*model_columns(table, options), *filter(None, splits)}, table.frame.head(200_000)
    return top.height / (top.n_unique(list(keys)) if keys else 1)


def _is_id(table: SourceTable, column: str, within: list[str]) -> bool:
    return not table[column].dtype.is_float() and table.frame.n_unique([*within, column]) == table.height


def row_column(table: SourceTable, options: Options) -> str | None:
    """By its name; a name such as customer_id counts only if it tells the rows apart."""
    if found := column_for(table, "row", options):
        return found
    within = [*model_columns(table, options), *filter(None, [column_for(table, "repeat", options)])]
    taken = {*within, *stated_columns(table, options), column_for(table, "fold", options)}
    named = [name for name in table.columns if words(name)[-1:] == ["id"]] + named_for(table, "groups")
    return next((name for name in named if name not in taken and _is_id(table, name, within)), None)


def row_roles(table: SourceTable, options: Options) -> tuple[SourceTable, dict[str, str | None]]:
    """The columns by role, and the table with a word on those that change the result, or could."""
    roles = {role: column_for(table, role, options) for role in ("fold", "repeat", "sample_weight")}
    if roles["fold"] is None and roles["repeat"] and not options.repeat and table.keys[roles["repeat"]] == "iteration":
        roles["fold"], roles["repeat"] = roles["repeat"], None
    roles |= {"row": row_column(table, options), "inner_fold": table.find("innerfold")}
    groups = next((name for name in named_for(table, "groups") if name not in roles.values()), None)
    stated = stated_columns(table, options)
    doubtful = {column: _PERHAPS[name] for column, name in table.keys.items() if name in _PERHAPS}
    if groups is not None and groups not in stated and options.groups is None:
        splits = [name for name in (roles["repeat"], roles["fold"]) if name]
        stays_whole = roles["fold"] and table.frame.n_unique([groups, *splits]) == table.frame.n_unique(
            [groups, *splits[:-1]]
        )
        if stays_whole or not table.keys[groups].startswith("group"):
            roles["groups"] = groups
            table = table.remarking(f"Rows that share a {groups!r} count as one unit.")
        else:
            doubtful[groups] = "groups"
    for column, role in doubtful.items():
        if column not in stated and not options.given(role) and not roles.get(role):
            message = (
                f"The column {column!r} is not used. Pass it as {role}= if that is what it holds, or else to drop=."
            )
            table = table.noting(Diagnostic("unused-column", message))
    return table, roles


def scheme_of_rows(table: SourceTable, fold: str | None) -> str:
    if fold is None:
        return "folds"
    check_fold_labels(table, fold)
    return "forward" if follows_time(table, fold) else scheme_of([str(table[fold][0])])


def free_columns(table: SourceTable, options: Options, roles: dict[str, str | None]) -> list[str]:
    """Those that may hold a model's numbers."""
    named = [name for role in ("row", "groups", "fold", "repeat") for name in named_for(table, role)]
    taken = {*roles.values(), *named, *table.unnamed, *stated_columns(table, options), *model_columns(table, options)}
    return [column for column, name in table.keys.items() if column not in taken and name not in _PERHAPS]
