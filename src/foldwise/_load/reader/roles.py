"""Which column of a home-made table plays which role, judged by its name and its cells."""

import re

import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing, unknown
from foldwise._load.reader.metric_names import is_metric_alone, metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.table import SourceTable, key, words

_NUMBERED = "(id|idx|index|no|nr|num|number|name|label)?"
_NAMES = {
    "fold": (
        f"(outer|cv|test|val|k)?folds?{_NUMBERED}",
        f"(outer|cv)?(split|resample|partition){_NUMBERED}|cv",
        f"(window|backtest){_NUMBERED}",
    ),
    "repeat": (
        f"(cv)?(repeat|repetition|rep|replicate|replication)s?{_NUMBERED}",
        "(random|cv|split)?seed|randomstate",
        f"(run|trial|round|iteration|iter){_NUMBERED}",
    ),
    "model": (
        "(model|method|algorithm|algo|classifier|clf|regressor|estimator|learner|pipeline|wflow)s?(id|name|type)?",
        "name|candidate|config|configuration|approach|system|architecture|variant|experiment",
    ),
    "row": ("(row|obs|observation|sample|instance|record|case|example)s?(id|ids|idx|index|no|nr)?|id|idx|index|uid",),
    "target": (
        "ytrue|truey|ytest|yval|yobs|yactual|(ground)?truth|(true|actual|observed)(label|class|value)?s?",
        "y|target|obs|outcome|labels?|class|gt",
    ),
    "groups": (f"(group|patient|subject|participant|cluster|person)s?{_NUMBERED}",),
    "sample_weight": ("(sample|case)weights?|weights",),
    "dataset": ("(dataset|data|task|benchmark)(id|name)?",),
    "metric": ("(metric|measure|scoring|scorer)s?(name)?",),
    "value": ("(metric)?(value|estimate|result|score)s?",),
}
_COSTS = {"time", "seconds", "sec", "secs", "ms", "duration", "runtime", "elapsed", "memory", "timestamp", "tt"}
_COUNTS = {"n", "num", "size", "count", "rows", "samples", "support", "epoch", "epochs", "params", "parameters", "rank"}
_SPREADS = {"std", "sd", "stdev", "se", "sem", "ci", "lower", "upper", "threshold"}
_FILLERS = {"fit", "score", "test", "val", "predict", "inference", "total", "s", "min", "in", "taken", "dev", "best"}
_TUNED = re.compile(r"alpha|lambda|c|k|gamma|learningrate|penalty|mtry|cp|.*depth|n(estimators|neighbors)|param.*")
CONFUSION_COUNTS = ("tp", "fp", "tn", "fn")
_TRAINING = {"train", "training", "cvtrain", "fit", "insample"}
_VALIDATION = {"val", "valid", "validation", "cvval", "cv", "oof", "dev", "eval"}
_TEST = {"test", "testing", "holdout"}


def named_for(table: SourceTable, role: str) -> list[str]:
    """The columns whose names suit `role`, the likeliest first."""
    named = [column for pattern in _NAMES[role] for column, name in table.keys.items() if re.fullmatch(pattern, name)]
    melted = table.find("variable") if role in ("model", "metric") else None
    if melted is None:
        return named
    if role == "metric":
        return named if melted in named_for(table, "model") else [*named, melted]
    return named if named or any(map(is_metric_alone, table.distinct(melted))) else [melted]


def column_for(table: SourceTable, role: str, options: Options) -> str | None:
    """The column that the user names for `role`, or else the likeliest that has no other role."""
    if (stated := getattr(options, role, None)) and role in ("fold", "repeat", "row", "target", "sample_weight"):
        return table.column(stated)
    return next((column for column in named_for(table, role) if column not in stated_columns(table, options)), None)


def stated_columns(table: SourceTable, options: Options) -> set[str]:
    singles = (options.fold, options.repeat, options.row, options.target, options.groups, options.time)
    names = (*singles, options.sample_weight, options.by, *options.model, *options.predictions, *options.values)
    return {table.column(name) for name in names if name is not None}


def model_columns(table: SourceTable, options: Options) -> list[str]:
    found = column_for(table, "model", options)
    return [table.column(name) for name in options.model] or ([found] if found else [])


def is_cost_or_training(column: str) -> bool:
    parts = words(column)
    is_cost = _COSTS & {*parts[-1:]} or (_COSTS & set(parts) and set(parts) <= _COSTS | _FILLERS)
    # Self-training is a model.
    describes_score = metric_in(column) or set(parts) <= {"training", *_FILLERS, *_COSTS, *_COUNTS}
    return bool(is_cost or "train" in parts or (describes_score and set(parts) & {"training", "tr", "trn", "inner"}))


def without_costs_and_training(table: SourceTable, by_metric: str | None) -> SourceTable:
    """For a table with a metric in each row."""
    labels = table.labels(by_metric) if by_metric else []
    keep = [not is_cost_or_training(label) for label in labels]
    return table.where(pl.Series(keep)) if any(keep) else table


def is_bookkeeping(table: SourceTable, column: str) -> bool:
    """Times, counts, spreads and training scores are no results. N-BEATS, SE-ResNet and ResNet+SE are models."""
    parts = words(column)
    is_count = key(column) in CONFUSION_COUNTS or (_COUNTS & set(parts) and table.is_whole(column))
    ends_in_spread = _SPREADS & {*parts[-1:]} and not re.search(r"\+ ?\w+$", column)
    stands_alone = set(parts) <= _SPREADS | _FILLERS or metric_in(column) or ends_in_spread
    is_training = metric_in(column) and f"val{key(column)}" in table.keys.values()  # as Keras names them
    return bool(is_count or is_training or is_cost_or_training(column) or (_SPREADS & set(parts) and stands_alone))


def names_metrics(table: SourceTable, column: str) -> bool:
    labels = [] if table.is_numeric(column) else table.distinct(column)
    named = sum(is_metric_alone(label) or is_cost_or_training(label) for label in labels)
    return 2 * named > len(labels)


def is_tuned(table: SourceTable, column: str) -> bool:
    """Whether it has the name of a common tuning parameter."""
    return _TUNED.fullmatch(table.keys[column]) is not None


def _equal_to(table: SourceTable, column: str, value: object) -> SourceTable:
    cells, labels = table[column], table.distinct(column)
    if cells.dtype.is_numeric():
        keep = cells.cast(pl.Float64) == pl.Series([str(value)]).cast(pl.Float64, strict=False)
    else:
        keep = cells.cast(pl.String).str.to_lowercase() == str(value).lower()
    if not keep.any():
        raise FoldwiseError(f"{table.name}: {unknown(column, value, labels)}")
    return table.where(keep).remarking(f"Only the rows with {column} {value} are read.")


def _held_out(table: SourceTable, column: str) -> SourceTable:
    """A column that says train or test selects the rows that count."""
    if table[column].dtype not in (pl.String, pl.Categorical) or table[column].head(1000).n_unique() > 4:
        return table
    parts = {key(label): label for label in table.distinct(column)}
    held_out = [parts[part] for names in (_VALIDATION, _TEST) for part in parts if part in names]
    if not held_out or not parts.keys() <= _TRAINING | _VALIDATION | _TEST:
        return table
    if len(held_out) > 1:
        message = f"Of {listing(held_out)}, the rows of {held_out[0]} were read. For others, pass where= on {column!r}."
        table = table.noting(Diagnostic("assumed-columns", message))
    return (_equal_to(table, column, held_out[0]) if len(parts) > 1 else table).without([column])


def rows_to_read(table: SourceTable, options: Options) -> SourceTable:
    """The held-out rows of one data set, less the columns that the user drops."""
    for name, value in options.where.items():
        table = _equal_to(table, table.column(name), value)
    table = table.without(map(table.column, options.drop))
    for column in set(table.columns) - stated_columns(table, options):
        table = _held_out(table, column)
    dataset = column_for(table, "dataset", options)
    if options.dataset is not None:
        if dataset is None:
            raise FoldwiseError(f"{table.name} has no column of data sets. Select rows with where= instead.")
        table = _equal_to(table, dataset, options.dataset)
    elif dataset is not None and table[dataset].n_unique() > 1:
        raise FoldwiseError(
            f"{table.name} holds several data sets in column {dataset!r} ({listing(table.distinct(dataset), 5)}), "
            "and they are never pooled. Choose one with dataset=, or pass drop= if the column is something else."
        )
    return table.without([dataset])
