"""The layouts that `read` knows, by id. The first that recognizes a table reads it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from foldwise._load.reader.layouts import (
    caret,
    fold_columns,
    fold_rows,
    losses,
    mlr3,
    predictions,
    pycaret,
    scikit_learn,
    summaries,
    tidymodels,
)
from foldwise._load.reader.lines import Lines
from foldwise._load.reader.moments import Moments
from foldwise._load.reader.options import Options
from foldwise._load.reader.scores import Scores
from foldwise._load.reader.table import SourceTable

Found: TypeAlias = Scores | Moments | Lines


@dataclass(frozen=True)
class Layout:
    title: str
    recognizes: Callable[[SourceTable, Options], bool]
    read: Callable[[SourceTable, Options], Found]


LAYOUTS = {
    "search": Layout("the results of a scikit-learn search", scikit_learn.is_search, scikit_learn.read_search),
    "cross_validate": Layout(
        "the output of scikit-learn's cross_validate", scikit_learn.is_cross_validate, scikit_learn.read_cross_validate
    ),
    "tidymodels": Layout("a tidymodels table", tidymodels.recognizes, tidymodels.read),
    "caret": Layout("a caret table", caret.recognizes, caret.read),
    "mlr3": Layout("an mlr3 table", mlr3.recognizes, mlr3.read),
    "pycaret": Layout("a PyCaret score grid", pycaret.recognizes, pycaret.read),
    "h2o": Layout("an H2O cross-validation summary", fold_columns.is_h2o, fold_columns.read),
    "predictions": Layout("out-of-fold predictions", predictions.recognizes, predictions.read),
    "fold_columns": Layout("scores with a column per fold", fold_columns.recognizes, fold_columns.read),
    "losses": Layout("out-of-fold losses", losses.recognizes, losses.read),
    "summary": Layout("a mean and SD per model", summaries.recognizes, summaries.read),
    "wide": Layout("fold scores with a column per model", fold_rows.is_wide, fold_rows.read_wide),
    "long": Layout("fold scores with a row per model and fold", lambda *_: True, fold_rows.read_long),
}
