"""Telling the models of a long table apart, and naming them."""

from collections.abc import Sequence

import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.limits import check_models
from foldwise._load.reader.splits import Split
from foldwise._load.reader.table import SourceTable


def need(table: SourceTable, *keys: str) -> str:
    """A column that a tool's layout cannot do without."""
    found = table.find(*keys)
    if found is None:
        raise FoldwiseError(f"{table.name} lacks the column {keys[0]!r}. Save the whole table, or pass layout=.")
    return found


def model_names(table: SourceTable, labels: Sequence[str], settings: Sequence[str] = ()) -> list[str]:
    """For each row, a name such as "ridge alpha=0.1". A column in `labels` may lack no value."""
    check_models(table.name, table.frame.n_unique(list({*labels, *settings})) if labels or settings else 1)
    label_parts = [table.labels(column) for column in labels]
    setting_parts = [[text and f"{column}={text}" for text in table.texts(column)] for column in settings]
    return [
        " ".join(
            [*(part[row] for part in label_parts), ", ".join(part[row] for part in setting_parts if part[row])]
        ).strip()
        or "model"
        for row in range(table.height)
    ]


def labels_and_settings(table: SourceTable, columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """Text names a model by itself. A number needs the name of its column, and may be missing."""
    first_is_label = [column for at, column in enumerate(columns) if at == 0 and not table.is_numeric(column)]
    return first_is_label, [column for column in columns if column not in first_is_label]


def varying(table: SourceTable, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if table[column].n_unique() > 1]


def settings_among(
    table: SourceTable, columns: Sequence[str], keys: Sequence[object], splits: Sequence[Split]
) -> list[str]:
    """The columns that tell apart the rows with equal `keys` and split, as tuning parameters do.

    A parameter's every value comes with most of the splits. A metric's does not.
    """
    rows, count, settings = list(zip(keys, splits, strict=True)), len(set(splits)), []
    if len(set(rows)) == len(rows):
        return []
    for column in sorted(varying(table, columns), key=table.is_numeric):
        texts = table.texts(column)
        coverage = pl.Series([text for text, _ in set(zip(texts, splits, strict=True))]).unique_counts()
        if (coverage * 2 > count).all():
            settings.append(column)
    # Two metrics may be constant too, but then the other columns already tell the rows apart.
    needed = []
    for column in settings:
        if len(set(finer := list(zip(rows, table.texts(column), strict=True)))) > len(set(rows)):
            needed.append(column)
            rows = finer  # type: ignore[assignment]
    return sorted(needed, key=table.columns.index)
