"""The `$score()` table of an mlr3 resampling or benchmark."""

from foldwise._errors import FoldwiseError, listing
from foldwise._io.layouts.candidates import model_names, need
from foldwise._io.options import Options
from foldwise._io.scores import Column, Scores, gather
from foldwise._io.splits import Design
from foldwise._io.table import Table

_SCHEMES = {"cv": "kfold", "custom_cv": "kfold", "loo": "leave-one-out", "bootstrap": "bootstrap"}
_NO_SCORES = ("", "nr", "iteration", "iters", "timetrain", "timepredict", "timeboth", "warnings", "errors", "x")


def recognizes(table: Table, options: Options) -> bool:
    return all(table.find(name) for name in ("learnerid", "iteration")) and not options.given(
        "fold", "repeat", "values"
    )


def _scheme(table: Table, options: Options) -> str:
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


def read(table: Table, options: Options) -> Scores:
    splits = [("", label) for label in table.labels(need(table, "iteration"))]
    labels = [table.column(name) for name in options.model] or [need(table, "learnerid")]
    models, number = model_names(table, labels), table.find("nr")
    if number and len(set(zip(models, splits, strict=True))) < table.height:  # one learner with several settings
        models = model_names(table, labels, [number])
    scored = [name for name, key in table.keys.items() if key not in _NO_SCORES and name not in labels]
    measures = [name for name in scored if "." in name] or list(filter(table.holds_numbers, scored))
    columns = [Column(name, name, models) for name in measures]
    return Scores(table, gather(table, splits, columns), Design(_scheme(table, options)))
