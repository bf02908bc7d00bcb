"""The `$score()` table of an mlr3 resampling or benchmark, and its predictions as a table."""

from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.reader.layouts.candidates import model_names, need
from foldwise._load.reader.layouts.stacked import tool_predictions
from foldwise._load.reader.lines import Lines
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, model_columns
from foldwise._load.reader.scores import Column, Scores, gather
from foldwise._load.reader.splits import Design
from foldwise._load.reader.table import SourceTable

_SCHEMES = {"cv": "kfold", "custom_cv": "kfold", "loo": "leave-one-out", "bootstrap": "bootstrap"}
_NO_SCORES = ("", "nr", "iteration", "iters", "timetrain", "timepredict", "timeboth", "warnings", "errors", "x")


def _has_predictions(table: SourceTable) -> bool:
    return all(table.find(name) for name in ("rowids", "truth", "response"))


def _predictions(table: SourceTable, options: Options) -> Lines:
    roles = {"target": need(table, "truth"), "row": need(table, "rowids"), "fold": table.find("iteration", "fold")}
    probabilities = {name.partition(".")[2]: name for name in table.columns if name.lower().startswith("prob.")}
    models = model_columns(table, options)
    return tool_predictions(table, options, roles, (models, ()), need(table, "response"), probabilities)


def recognizes(table: SourceTable, options: Options) -> bool:
    if _has_predictions(table):
        has_repeats = column_for(table, "repeat", options) not in (None, table.find("iteration"))
        return not (has_repeats or options.given("fold", "target", "predictions"))
    return all(table.find(name) for name in ("learnerid", "iteration")) and not options.given(
        "fold", "repeat", "values"
    )


def _scheme(table: SourceTable, options: Options) -> str:
    column = table.find("resamplingid")
    names = table.distinct(column) if column else []
    if len(names) > 1:
        raise FoldwiseError(f"{table.name} holds several resamplings ({listing(names)}). Choose one with where=.")
    if names == ["repeated_cv"] and not options.given("folds", "repeats"):
        raise FoldwiseError(
            f"{table.name} holds {table[need(table, 'iteration')].n_unique()} iterations of repeated CV, but not "
            "how many folds make a repeat. Pass folds= or repeats=."
        )
    return _SCHEMES.get(names[0], "resamples") if names else "splits"


def read(table: SourceTable, options: Options) -> Scores | Lines:
    if _has_predictions(table):
        return _predictions(table, options)
    splits = [("", label) for label in table.labels(need(table, "iteration"))]
    labels = [table.column(name) for name in options.model] or [need(table, "learnerid")]
    models, number = model_names(table, labels), table.find("nr")
    if number and len(set(zip(models, splits, strict=True))) < table.height:  # one learner with several settings
        models = model_names(table, labels, [number])
    scored = [name for name, key in table.keys.items() if key not in _NO_SCORES and name not in labels]
    measures = [name for name in scored if "." in name] or list(filter(table.holds_numbers, scored))
    columns = [Column(name, name, models) for name in measures]
    return Scores(table, gather(table, splits, columns), Design(_scheme(table, options)))
