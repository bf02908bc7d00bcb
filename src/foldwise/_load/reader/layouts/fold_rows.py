"""Home-made tables with a fold in each row: long (a column per metric) or wide (a column per model)."""

from collections.abc import Sequence

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.limits import MOST_FOLD_SCORES, check_limit
from foldwise._load.reader.file_metric import UNNAMED
from foldwise._load.reader.layouts.candidates import labels_and_settings, model_names, settings_among, varying
from foldwise._load.reader.layouts.fold_labels import (
    FoldColumns,
    design_of,
    fold_columns,
    guess_fold,
    names_period,
    splits_of,
    without_unlabelled_summary,
)
from foldwise._load.reader.metric_names import is_metric_alone, metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import (
    column_for,
    is_bookkeeping,
    is_tuned,
    model_columns,
    named_for,
    without_costs_and_training,
)
from foldwise._load.reader.scores import Column, Scores, gather, one_spelling
from foldwise._load.reader.splits import Split
from foldwise._load.reader.table import SourceTable, words

_PLAIN_WORDS = {"score", "scores", "test", "val", "cv", "value", "0"}
_DIFFERENCES = {"diff", "difference", "delta"}
_NO_MODELS = ("target", "outcome", "label", "class", "horizon")


def metric_of_title(table: SourceTable, *more: str | None) -> str:
    """In "Fraud loss model: AUC" it follows the colon. A title with two metrics and no colon names none."""
    texts = [part for text in (table.title, *more) if text for part in (text.rpartition(":")[2], text)]
    found = next(filter(None, map(metric_in, texts)), None)
    other = found and metric_in(found.rest)
    return UNNAMED if found is None or (other and other.spelling != found.spelling) else found.written


def _free(table: SourceTable, options: Options, found: FoldColumns) -> list[str]:
    taken = (found.fold, found.repeat, *model_columns(table, options), *named_for(table, "repeat"))
    return [column for column in table.columns if column not in taken]


def _score_columns(table: SourceTable, free: Sequence[str], options: Options) -> list[str]:
    """Those named for a metric, and others with fractions. Only failing those, whole numbers."""
    if options.values:
        return [table.column(name) for name in options.values]
    ids = named_for(table, "row")
    usable = [name for name in free if not is_bookkeeping(table, name) and name not in ids]
    numeric = [name for name in usable if table.number_share(name) > 0 and not table.counts_up(name)]
    if any(name not in table.unnamed for name in numeric):
        numeric = [name for name in numeric if name not in table.unnamed]
    named = [
        name for name in usable if metric_in(name) and (table.is_numeric(name) or _starts_with_digits(table, name))
    ]
    fractions = [name for name in numeric if not table.is_whole(name) and not is_tuned(table, name)]
    chosen = {*named, *(fractions if named else numeric)}
    return [name for name in usable if name in chosen]


def _starts_with_digits(table: SourceTable, column: str) -> bool:
    return any(text[:1].isdigit() or text[:1] == "-" for text in table.texts(column)[:100])


def _models_in_names(columns: Sequence[str]) -> list[Column]:
    """Columns such as ridge_rmse and tree_rmse; none unless every metric comes with a model."""
    found = {column: name for column in columns if (name := metric_in(column))}
    if len(found) < 2 or not all(name.rest for name in found.values()) or all(map(is_metric_alone, found)):
        return []
    spelled: dict[str, str] = {}
    return [
        Column(column, spelled.setdefault(name.spelling + name.averaging, name.written), name.rest)
        for column, name in found.items()
    ]


def _label_columns(table: SourceTable, options: Options, free: Sequence[str]) -> list[str]:
    """The columns that name the model. Failing a name for it, a lone column of text does."""
    if stated := model_columns(table, options):
        return stated
    texts = [name for name in varying(table, free) if not table.holds_numbers(name) and not metric_in(name)]
    by_metric = column_for(table, "metric", options)
    timeless = [name for name in texts if not (table[name].dtype.is_temporal() or names_period(table, name))]
    return [name for name in timeless if name != by_metric][:1]


def is_wide(table: SourceTable, options: Options) -> bool:
    found = fold_columns(table, options)
    free = _free(table, options, found)
    if model_columns(table, options) or (not found.fold and _label_columns(table, options, free)):
        return False
    columns = _score_columns(table, free, options)
    if _models_in_names(columns):
        return True
    names_metric = any(map(is_metric_alone, columns))
    is_plain = len(columns) == 1 and (columns[0] in table.unnamed or set(words(columns[0])) <= _PLAIN_WORDS)
    has_keys = found.fold is not None and len(set(splits_of(table, found, ()))) < table.height
    return not names_metric and not is_plain and not (has_keys and column_for(table, "metric", options) is None)


def _labelled(
    table: SourceTable, options: Options, columns: Sequence[str], series: Sequence[object]
) -> tuple[SourceTable, FoldColumns, list[Split]]:
    found = fold_columns(table, options)
    if not columns:
        raise FoldwiseError(
            f"{table.name} has no column of scores among {listing(map(repr, table.columns), 8)}. "
            "Name it with values=; for predictions, name the truth with target=."
        )
    if not (found.fold or found.repeat):
        free = [name for name in _free(table, options, found) if name not in columns]
        table, fold = guess_fold(table, free, series)
        found = FoldColumns(fold, None)
        if len(set(series)) == 1 and (fold is None or fold in table.unnamed):
            table = without_unlabelled_summary(table, columns)
    splits = splits_of(table, found, series[: table.height])
    if len(set(splits)) == 1 and len(set(series)) > 1:
        raise FoldwiseError(
            f"{table.name} has one value per model, and a mean alone says nothing of its uncertainty. Save the score "
            "of every fold or, better, each row's prediction. If the rows are folds, pass fold=."
        )
    return table, found, splits


def _scores(
    table: SourceTable, found: FoldColumns, splits: list[Split], columns: list[Column], used: list[str | None]
) -> Scores:
    taken = {found.fold, found.repeat, *used, *(column.name for column in columns), *table.unnamed}
    if unused := [name for name in table.columns if name not in taken]:
        table = table.remarking(f"Not read as scores: {listing(unused, 8)}.")
    labelled = bool(found.fold or found.repeat)
    return Scores(table, gather(table, splits, columns), design_of(table, found, splits), labelled)


def _is_derived(table: SourceTable, column: str, models: Sequence[str]) -> bool:
    """A difference between models, or their average. A baseline may be called "mean" too."""
    if table.keys[column] not in ("mean", "average", "avg"):
        sizes = [np.abs(np.nan_to_num(table.numbers(name))).mean() for name in (column, *models)]
        is_small = sizes[0] < np.median(sizes[1:]) / 2  # unlike a model called "ARIMA diff"
        return bool(_DIFFERENCES & set(words(column)) and (is_small or set(words(column)) <= _DIFFERENCES))
    others = np.mean(
        [table.numbers(name) for name in models if name != column and not _DIFFERENCES & set(words(name))], axis=0
    )
    return bool(np.allclose(table.numbers(column), others, rtol=0.01, equal_nan=True))


def read_wide(table: SourceTable, options: Options) -> Scores:
    names = _score_columns(table, _free(table, options, fold_columns(table, options)), options)
    if not options.values and len(names) > 2:
        names = [name for name in names if not _is_derived(table, name, names)]
    by_metric = column_for(table, "metric", options)
    table = without_costs_and_training(table, by_metric)
    series = table.labels(by_metric) if by_metric else [""] * table.height
    table, found, splits = _labelled(table, options, names, series)
    metric = table.labels(by_metric) if by_metric else metric_of_title(table, found.fold)
    columns = _models_in_names(names)
    if not columns or (options.values and len(columns) < len(names)):
        columns = [Column(name, metric, name) for name in names]
    if unused := [name for name in names if not metric_in(name) and len(columns) < len(names)]:
        message = f"Not read, since they name no metric: {listing(unused, 5)}. If they are models, list all in values=."
        table = table.noting(Diagnostic("unused-column", message))
    return _scores(table, found, splits, columns, [by_metric])


def _checked_settings(table: SourceTable, settings: Sequence[str]) -> SourceTable:
    for name in settings:
        if table.keys[name] in _NO_MODELS:
            raise FoldwiseError(
                f"{table.name} holds scores for each {name!r}, and they are never pooled. Choose one with where=, "
                "or pass the column to model= as well."
            )
        if table.counts_up(name) and not is_tuned(table, name):
            message = f"The column {name!r} is taken to tell models apart. If it counts repeats, pass repeat=."
            table = table.noting(Diagnostic("assumed-columns", message))
    return table


def read_long(table: SourceTable, options: Options) -> Scores:
    check_limit(table.name, table.height, MOST_FOLD_SCORES, "rows of fold scores", "If they are losses, pass row=.")
    found = fold_columns(table, options)
    free = _free(table, options, found)
    by_metric = column_for(table, "metric", options)
    table = without_costs_and_training(table, by_metric)
    labels = model_columns(table, options) if found.fold else _label_columns(table, options, free)
    names = _score_columns(table, [name for name in free if name not in labels], options)
    labels, settings = labels_and_settings(table, labels)
    metrics = table.labels(by_metric) if by_metric else [""] * table.height
    series = list(zip(model_names(table, labels, settings), metrics, strict=True))
    table, found, splits = _labelled(table, options, names, series)
    if found.fold or found.repeat:
        taken = (by_metric, found.fold, *labels, *map(table.column, options.values))
        keys = [name for name in free if name not in taken and not (metric_in(name) and name in names)]
        more = settings_among(table, keys, series[: table.height], splits)
        table, settings = _checked_settings(table, more), settings + more
        if not labels:
            labels, settings = labels_and_settings(table, sorted(settings, key=table.is_numeric))
    models = one_spelling(model_names(table, labels, settings), splits)
    names = [name for name in names if name not in settings]
    if not options.values and len(names) > 1:  # a constant beside real scores is a setting
        names = [name for name in names if metric_in(name) or table[name].n_unique() > len(set(models))] or names
    if by_metric:
        value = column_for(table, "value", options)
        columns = [
            Column(value, table.labels(by_metric), models) for value in ([value] if value in names else names[:1])
        ]
    else:
        is_plain = len(names) == 1 and (names[0] in table.unnamed or set(words(names[0])) <= _PLAIN_WORDS)
        columns = [Column(name, metric_of_title(table) if is_plain else name, models) for name in names]
        if not (labels or settings or options.layout) and 2 * sum(map(bool, map(metric_in, names))) < len(names) > 1:
            message = f"{listing(names, 5)} are taken to be metrics of one model. For models, pass layout='wide'."
            table = table.noting(Diagnostic("assumed-columns", message))
    return _scores(table, found, splits, columns, [*labels, *settings, by_metric])
