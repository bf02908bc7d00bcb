"""Fitted scikit-learn objects and Optuna studies, known by their attributes, so that neither need be imported."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import candidate_names
from foldwise._load.reader.builder.file_metric import UNNAMED
from foldwise._load.reader.layouts import optuna, propose
from foldwise._load.reader.options import Options
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.sources.objects import table_of_object


def _take_splitter(proposal: Proposal, cv: Any) -> None:
    kind = type(cv).__name__
    if cv is None or isinstance(cv, int) or kind.endswith("KFold") or hasattr(cv, "n_repeats"):
        proposal.scheme = "kfold"
        proposal.folds = cv.get_n_splits() // cv.n_repeats if hasattr(cv, "n_repeats") else None
    elif kind.endswith("ShuffleSplit"):
        usual = 0.2 if kind.startswith("Group") else 0.1
        fraction = usual if cv.test_size is None else cv.test_size
        if isinstance(cv.train_size, float):  # only the ratio of test to training rows matters
            tested = 1 - cv.train_size if cv.test_size is None else fraction
            fraction = tested / (tested + cv.train_size) if isinstance(tested, float) else None
        is_share = isinstance(fraction, float) and not isinstance(cv.train_size, int)
        proposal.scheme, proposal.test_fraction = ("subsampling", fraction) if is_share else ("resamples", None)
    else:
        schemes = {"TimeSeriesSplit": "forward", "LeaveOneOut": "leave-one-out", "LeaveOneGroupOut": "kfold"}
        proposal.scheme = schemes.get(kind, "resamples" if kind.startswith("LeaveP") else "splits")


def _scorer_name(search: Any) -> str | None:
    """Without `scoring`, a search uses the estimator's own score."""
    if isinstance(search.scoring, str):
        return search.scoring
    estimator = search.estimator
    while hasattr(estimator, "steps"):
        estimator = estimator.steps[-1][1]
    owner = getattr(getattr(estimator, "score", None), "__qualname__", "")
    usual = {"ClassifierMixin.score": "accuracy", "RegressorMixin.score": "r2"}
    return usual.get(owner) if search.scoring is None else None


def _search(search: Any, name: str, options: Options) -> Proposal:
    results = dict(search.cv_results_)
    if "params" in results:  # RFECV has none
        results["params"] = [
            repr({name: " ".join(str(v).split()) for name, v in entry.items()}) for entry in results["params"]
        ]
    proposal = Proposal(table_of_object(results, name, options), replace(options, layout="search"))
    propose(proposal)
    proposal.options = options
    scoring = search.scoring if isinstance(search.scoring, dict) else {UNNAMED: _scorer_name(search)}
    proposal.meanings = {alias: scorer for alias, scorer in scoring.items() if isinstance(scorer, str)}
    proposal.main_metric = refit if isinstance(refit := getattr(search, "refit", None), str) else None
    proposal.zero_on_failure = getattr(search, "error_score", None) == 0
    _take_splitter(proposal, search.cv)
    return proposal


def _path(model: Any, name: str, options: Options) -> Proposal:
    errors = np.asarray(model.mse_path_, float)
    ratios = np.atleast_1d(getattr(model, "l1_ratio", 1.0))
    alphas = np.asarray(getattr(model, "cv_alphas_", getattr(model, "alphas_", ())))
    alphas = np.broadcast_to(alphas, (len(ratios), alphas.shape[-1]))
    settings = [(float(alpha), float(ratio)) for row, ratio in zip(alphas, ratios, strict=True) for alpha in row]
    names = candidate_names(
        {"alpha": f"{alpha:.6g}"} | ({"l1_ratio": ratio} if len(ratios) > 1 else {}) for alpha, ratio in settings
    )
    folds = {f"fold {k}": scores for k, scores in enumerate(errors.reshape(len(names), -1).T)}
    proposal = Proposal(table_of_object({"model": names} | folds, name, options), options, "fold_columns")
    proposal.give("model", "model", "layout")
    for column in folds:
        proposal.give(column, "score", "layout", metric="mse", fold=column)
    # The larger the L1 penalty, the fewer coefficients are left.
    by_simplicity = sorted(range(len(names)), key=lambda at: (-settings[at][0] * settings[at][1], -settings[at][0]))
    proposal.simplicity = [names[at] for at in by_simplicity]
    _take_splitter(proposal, model.cv)
    return proposal


def _study(study: Any, name: str, options: Options) -> Proposal:
    """In the columns of `trials_dataframe`, which itself needs pandas."""
    trials = study.get_trials(deepcopy=False)
    objectives = [f"values_{label}" for label in study.metric_names or range(len(study.directions))]
    columns = {"number": [trial.number for trial in trials], "state": [trial.state.name for trial in trials]}
    columns |= {label: [it.values and it.values[at] for it in trials] for at, label in enumerate(objectives)}
    for kind in ("params", "user_attrs", "intermediate_values"):
        entries = [getattr(trial, kind) for trial in trials]
        for label in dict.fromkeys(label for entry in entries for label in entry):
            columns[f"{kind}_{label}"] = [entry.get(label) for entry in entries]
    proposal = Proposal(table_of_object(columns, name, options), replace(options, layout="optuna"))
    propose(proposal)
    proposal.options = options
    optuna.take_direction(proposal, [direction.name == "MAXIMIZE" for direction in study.directions])
    return proposal


def is_fitted(source: object) -> bool:
    return (hasattr(source, "fit") or hasattr(source, "get_trials")) and not hasattr(source, "columns")


def read_fitted(estimator: Any, options: Options) -> Proposal:
    name = f"the {type(estimator).__name__}"
    if hasattr(estimator, "get_trials"):
        return _study(estimator, name, options)
    if hasattr(estimator, "mse_path_"):
        return _path(estimator, name, options)
    if isinstance(getattr(estimator, "cv_results_", None), dict):
        return _search(estimator, name, options)
    raise FoldwiseError(
        f"There are no fold scores in {name}. Give a fitted search, RFECV, ElasticNetCV or LassoCV; "
        "to cross-validate a model, use evaluate."
    )
