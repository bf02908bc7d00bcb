"""Fitted scikit-learn objects, known by their attributes, so that scikit-learn need not be imported."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import candidate_names
from foldwise._load.reader.file_metric import UNNAMED
from foldwise._load.reader.layouts.scikit_learn import read_search
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import rows_to_read
from foldwise._load.reader.scores import Scores
from foldwise._load.reader.sources.objects import table_of_object
from foldwise._load.reader.splits import Design


def _design(cv: Any) -> Design:
    kind = type(cv).__name__
    if cv is None or isinstance(cv, int) or (kind.endswith("KFold") and not hasattr(cv, "n_repeats")):
        return Design("kfold")
    if hasattr(cv, "n_repeats"):
        return Design("kfold", folds=cv.get_n_splits() // cv.n_repeats)
    if kind.endswith("ShuffleSplit"):
        usual = 0.2 if kind.startswith("Group") else 0.1
        fraction = usual if cv.test_size is None else cv.test_size
        if isinstance(cv.train_size, float):  # only the ratio of test to training rows matters
            tested = 1 - cv.train_size if cv.test_size is None else fraction
            fraction = tested / (tested + cv.train_size) if isinstance(tested, float) else None
        is_share = isinstance(fraction, float) and not isinstance(cv.train_size, int)
        return Design("subsampling", test_fraction=fraction) if is_share else Design("resamples")
    schemes = {"TimeSeriesSplit": "forward", "LeaveOneOut": "leave-one-out", "LeaveOneGroupOut": "kfold"}
    return Design(schemes.get(kind, "resamples" if kind.startswith("LeaveP") else "splits"))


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


def _search(search: Any, name: str, options: Options) -> Scores:
    results = dict(search.cv_results_)
    results["params"] = [
        repr({key: " ".join(str(v).split()) for key, v in entry.items()}) for entry in results["params"]
    ]
    found = read_search(rows_to_read(table_of_object(results, name, options), options), options)
    assert isinstance(found, Scores)
    scoring = search.scoring if isinstance(search.scoring, dict) else {UNNAMED: _scorer_name(search)}
    meanings = {alias: scorer for alias, scorer in scoring.items() if isinstance(scorer, str)}
    values = dict(sorted(found.values.items(), key=lambda entry: entry[0] != getattr(search, "refit", None)))
    return replace(found, values=values, meanings=meanings, design=_design(search.cv))


def _path(model: Any, name: str, options: Options) -> Scores:
    errors = np.asarray(model.mse_path_, float)
    ratios = np.atleast_1d(getattr(model, "l1_ratio", 1.0))
    alphas = np.asarray(getattr(model, "cv_alphas_", getattr(model, "alphas_", ())))
    alphas = np.broadcast_to(alphas, (len(ratios), alphas.shape[-1]))
    settings = [(float(alpha), float(ratio)) for row, ratio in zip(alphas, ratios, strict=True) for alpha in row]
    names = candidate_names(
        {"alpha": f"{alpha:.6g}"} | ({"l1_ratio": ratio} if len(ratios) > 1 else {}) for alpha, ratio in settings
    )
    rows = errors.reshape(len(names), -1).tolist()
    scores = {
        model: {("", str(k)): score for k, score in enumerate(row)} for model, row in zip(names, rows, strict=True)
    }
    # The larger the L1 penalty, the fewer coefficients are left.
    by_simplicity = sorted(range(len(names)), key=lambda at: (-settings[at][0] * settings[at][1], -settings[at][0]))
    table = table_of_object({"model": names}, name, options)
    return Scores(table, {"mse": scores}, _design(model.cv), simplicity=[names[at] for at in by_simplicity])


def read_fitted(estimator: Any, options: Options) -> Scores:
    name = f"the {type(estimator).__name__}"
    if hasattr(estimator, "mse_path_"):
        return _path(estimator, name, options)
    if isinstance(getattr(estimator, "cv_results_", None), dict):
        return _search(estimator, name, options)
    raise FoldwiseError(
        f"There are no fold scores in {name}. Give a fitted search, ElasticNetCV or LassoCV; "
        "to cross-validate a model, use evaluate."
    )
