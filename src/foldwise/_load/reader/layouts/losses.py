"""A loss per tested row: in a column per model, or in one column beside the model's name."""

import re

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.metrics.table import find
from foldwise._load.reader.layouts.candidates import labels_and_settings
from foldwise._load.reader.layouts.prediction_columns import says_prediction
from foldwise._load.reader.layouts.row_roles import (
    FEWEST_ROWS,
    free_columns,
    row_column,
    row_roles,
    rows_per_split,
    scheme_of_rows,
)
from foldwise._load.reader.layouts.stacked import finite_numbers, parts_by_model
from foldwise._load.reader.lines import Lines, Part, facts_of
from foldwise._load.reader.metric_names import built_in_name, metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, is_bookkeeping, model_columns
from foldwise._load.reader.table import SourceTable

_ROW_LOSSES = {
    "mse": "squared?[ _.]?(error|err|loss)s?|sq[ _.]?(error|err)|mse",
    "mae": "abs(olute)?[ _.]?(error|err|loss)s?|mae",
    "log_loss": "log[ _.]?loss",
    "brier": "brier([ _.]?(score|loss))?",
    "accuracy": "(is[ _.]?)?correct",
    "error_rate": "(is[ _.]?)?wrong|misclassified|zero[ _.]?one([ _.]?loss)?",
    "loss": "loss(es)?",
}


def _loss_in(column: str) -> tuple[str, str] | None:
    """The metric that a column is named for, and the rest of its name."""
    for metric, pattern in _ROW_LOSSES.items():
        if found := re.search(rf"(?<![^\W_])({pattern})(?![^\W_])", column, re.IGNORECASE):
            return metric, f"{column[: found.start()]}{column[found.end() :]}".strip(" _.-")
    return None


def _metric_of(column: str) -> tuple[str, str] | None:
    """As `_loss_in`, but also for a metric of single rows that foldwise does not compute, such as Dice."""
    other = metric_in(column)
    if other is None or other.turned or other.spelling in ("error", "err") or find(built_in_name(other.written)):
        return _loss_in(column)
    return _loss_in(column) or (other.written, other.rest)


def recognizes(table: SourceTable, options: Options) -> bool:
    if options.row:
        return True
    names = [(_loss_in(column), metric_in(column)) for column in table.columns]
    if any(metric and metric.built_in and not loss for loss, metric in names) or table.find("epoch", "step"):
        return False
    # A column called mse or mae more likely holds fold scores.
    says_loss = any(loss and not (metric and metric.spelling in ("mse", "mae")) for loss, metric in names)
    per_split = rows_per_split(table, options)
    if per_split >= 2 and row_column(table, options) is not None:
        return bool(column_for(table, "fold", options)) or per_split >= FEWEST_ROWS or says_loss
    return per_split >= FEWEST_ROWS and says_loss


def _columns(table: SourceTable, options: Options, free: list[str]) -> list[str]:
    if options.values:
        return [table.column(name) for name in options.values]
    named = [name for name in free if _loss_in(name) and not is_bookkeeping(table, name)]
    numeric = [name for name in free if table.holds_numbers(name) and not is_bookkeeping(table, name)]
    two_valued = [name for name in numeric if table[name].n_unique() == 2]
    if not named and (not numeric or any(map(says_prediction, free)) or 0 < len(two_valued) < len(numeric)):
        raise FoldwiseError(
            f"{table.name} has a line per row, but no column is named as the truth or as a loss. Name the truth with "
            f"target=, or the losses with values=. The columns: {listing(table.columns)}."
        )
    return named or numeric


def read(table: SourceTable, options: Options) -> Lines:
    table, roles = row_roles(table, options)
    columns = _columns(table, options, free_columns(table, options, roles))
    names = {column: _metric_of(column) or ("loss", column) for column in columns}
    wanted = built_in_name(options.metric or "").replace("rmse", "mse")
    loss = next((metric for metric, _ in names.values() if metric == wanted), names[columns[0]][0])
    models = {column: rest for column, (metric, rest) in names.items() if metric == loss}
    labels, facts = model_columns(table, options), facts_of(table, roles, options)
    if not (options.given("values", "layout", "metric") or (_metric_of(columns[0]) and roles["row"])):
        message = (
            f"The values of {listing(columns, 5)} are taken to be a {loss} per row. Confirm it with metric=, and "
            "higher_is_better= if need be. For predictions pass target=, and for fold scores layout=."
        )
        table = table.noting(Diagnostic("assumed-columns", message))
    if labels:
        models = dict([next(iter(models.items()))])
        values = finite_numbers(table, next(iter(models)))
        parts = parts_by_model(table, facts, *labels_and_settings(table, labels), values, None)
    else:
        short = len(set(models.values())) == len(models) > 1 and all(models.values())
        names_of = {
            column: rest if short else column if len(models) > 1 or rest else "model" for column, rest in models.items()
        }
        parts = {name: Part(table.name, facts, finite_numbers(table, column)) for column, name in names_of.items()}
    if unused := [column for column in columns if column not in models]:
        table = table.remarking(f"Not read: {listing(unused, 8)}.")
    return Lines(table, parts, loss=loss, scheme=scheme_of_rows(table, roles["fold"]))
