"""The layouts that `read` knows, by id. The first that recognizes a table proposes the roles of its columns."""

from collections.abc import Callable
from dataclasses import dataclass

from foldwise._core.errors import unknown
from foldwise._load.reader.layouts import (
    boosting,
    caret,
    fold_columns,
    fold_rows,
    h2o,
    losses,
    mlflow,
    mlr3,
    optuna,
    predictions,
    pycaret,
    scikit_learn,
    statsforecast,
    summaries,
    tidymodels,
)
from foldwise._load.reader.prepare import prepare
from foldwise._load.reader.proposal import Proposal


@dataclass(frozen=True)
class Layout:
    title: str
    recognizes: Callable[[Proposal], bool]  # it changes nothing
    propose: Callable[[Proposal], None]
    of_a_tool: bool = False  # naming the layout then settles every column


LAYOUTS = {
    "optuna": Layout("Optuna's trials", optuna.recognizes, optuna.propose, True),
    "mlflow": Layout("MLflow's runs", mlflow.recognizes, mlflow.propose, True),
    "search": Layout("the results of a scikit-learn search", scikit_learn.is_search, scikit_learn.propose_search, True),
    "cross_validate": Layout(
        "the output of scikit-learn's cross_validate",
        scikit_learn.is_cross_validate,
        scikit_learn.propose_cross_validate,
        True,
    ),
    "tidymodels": Layout("a tidymodels table", tidymodels.recognizes, tidymodels.propose, True),
    "caret": Layout("a caret table", caret.recognizes, caret.propose, True),
    "mlr3": Layout("an mlr3 table", mlr3.recognizes, mlr3.propose, True),
    "pycaret": Layout("a PyCaret score grid", pycaret.recognizes, pycaret.propose, True),
    "h2o": Layout("an H2O cross-validation summary", h2o.recognizes, h2o.propose, True),
    "boosting": Layout("the history of xgboost.cv or lightgbm.cv", boosting.recognizes, boosting.propose, True),
    "statsforecast": Layout("forecasts from cutoffs", statsforecast.recognizes, statsforecast.propose, True),
    "predictions": Layout("out-of-fold predictions", predictions.recognizes, predictions.propose),
    "fold_columns": Layout("scores with a column per fold", fold_columns.recognizes, fold_columns.propose),
    "losses": Layout("out-of-fold losses", losses.recognizes, losses.propose),
    "summary": Layout("a mean and SD per model", summaries.recognizes, summaries.propose),
    "long": Layout("fold scores with a row per model and fold", lambda _: True, fold_rows.propose),
    "wide": Layout("fold scores with a column per model", lambda _: True, fold_rows.propose),  # which tells them apart
}


def propose(proposal: Proposal) -> None:
    """Fill in the proposal. If reading stops, it still holds the roles that were found until then."""
    if proposal.options.layout not in (None, *LAYOUTS):
        raise unknown("layout", proposal.options.layout, LAYOUTS)
    prepare(proposal)
    fitting = (name for name, layout in LAYOUTS.items() if layout.recognizes(proposal))
    proposal.layout = proposal.options.layout or next(fitting)
    LAYOUTS[proposal.layout].propose(proposal)
