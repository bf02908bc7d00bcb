"""caret's `$resample`, `$pred` and `resamples()$values`. Its `$results` is an ordinary summary."""

from dataclasses import replace

from foldwise._load.reader.layouts.candidates import model_names, need, settings_among, varying
from foldwise._load.reader.layouts.stacked import tool_predictions
from foldwise._load.reader.lines import Lines
from foldwise._load.reader.metric_names import is_metric_alone, metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, model_columns, stated_columns
from foldwise._load.reader.scores import Column, Scores, gather
from foldwise._load.reader.splits import Design, scheme_of, split_of
from foldwise._load.reader.table import SourceTable

_SPELLINGS = {"ROC": "roc_auc", "Sens": "sensitivity", "Spec": "specificity", "logLoss": "log_loss"}


def _has_predictions(table: SourceTable) -> bool:
    return all(table.find(name) for name in ("pred", "obs", "rowindex"))


def recognizes(table: SourceTable, options: Options) -> bool:
    if options.given("fold", "repeat", "target", "predictions", "values"):
        return False
    resample = table.find("resample")
    if _has_predictions(table):
        return True
    is_per_fold = resample and not table.is_numeric(resample) and not column_for(table, "target", options)
    return bool(is_per_fold) and any("~" in column or is_metric_alone(column) for column in table.columns)


def _predictions(table: SourceTable, options: Options) -> Lines:
    truth, guess, fold = need(table, "obs"), need(table, "pred"), table.find("resample")
    roles = {"target": truth, "row": need(table, "rowindex"), "fold": fold, "sample_weight": table.find("weights")}
    levels = set() if table.is_numeric(truth) else {*table.distinct(truth), *table.distinct(guess)}
    by_case = {level.casefold(): level for level in levels}
    probabilities = {
        column if column in levels else by_case[column.casefold()]: column
        for column in table.columns
        if column.casefold() in by_case and table[column].count()
    }
    labels = model_columns(table, options)
    used = {*roles.values(), guess, *probabilities.values(), *labels, *table.unnamed, *stated_columns(table, options)}
    others = varying(table, [column for column in table.columns if column not in used])
    settings = [column for column in others if 10 * table[column].n_unique() <= table.height]
    found = tool_predictions(table, options, roles, (labels, settings), guess, probabilities)
    return replace(found, spellings=_SPELLINGS, scheme=found.scheme if fold else "leave-one-out")


def read(table: SourceTable, options: Options) -> Scores | Lines:
    if _has_predictions(table):
        return _predictions(table, options)
    fold = need(table, "resample")
    table = table.where(table.filled(fold) != "AllData")
    folds = table.labels(fold)
    splits = list(map(split_of, folds))
    if paired := [column for column in table.columns if "~" in column]:
        columns = [Column(column, column.rpartition("~")[2], column.rpartition("~")[0]) for column in paired]
    else:
        labels = model_columns(table, options)
        others = [column for column in table.columns if column not in (fold, *labels, *table.unnamed)]
        unknown = [column for column in others if not metric_in(column)]
        settings = settings_among(table, unknown, model_names(table, labels), splits)
        models = model_names(table, labels, settings)
        # With one value, a tuning parameter names no model; it is no metric either.
        own = [name for name in varying(table, unknown) if table.holds_numbers(name) and not table.is_whole(name)]
        per_split = [name for name in own if table[name].n_unique() > len(set(models)) and name not in settings]
        scored = [name for name in others if name in per_split or name not in unknown]
        columns = [Column(name, name, models) for name in scored]
    scheme = scheme_of(folds)
    return Scores(table, gather(table, splits, columns), Design("kfold" if scheme == "folds" else scheme))
