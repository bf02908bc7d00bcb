"""Frames with categories, settings by the name of a column, and a path's run beside other models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from support import close, refused

import foldwise as fw
from foldwise._fit.cox import Cox

RNG = np.random.default_rng(0)
TABLE = {
    "age": RNG.normal(size=120),
    "region": RNG.choice(["west", "east", "north"], 120).tolist(),
    "sex": RNG.choice(["m", "f"], 120).tolist(),
}
DUMMIES = pd.get_dummies(pd.DataFrame(TABLE), prefix_sep="=", dtype=float).drop(columns="sex=f")
X = DUMMIES.to_numpy()
Y = X @ [0.5, -0.5, 0, 0.5, 0.4] + RNG.normal(size=120)
YEARS = RNG.uniform(0.2, 2, 120)
CLAIMS = RNG.poisson(YEARS * np.exp(Y / 2))
QUICK = {"lambdas": [0.1, 0.01], "l1_ratio": 0.5, "cv": 3}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).astype({"region": "category", "sex": object}),
        pl.DataFrame(TABLE),
        pl.DataFrame(TABLE).cast({"region": pl.Categorical, "sex": pl.Enum(["m", "f", "x"])}),
    ],
)
def test_categories_become_columns_of_zero_and_one(frame):
    path, plain = fw.elastic_net_path(frame, Y, **QUICK), fw.elastic_net_path(X, Y, **QUICK)
    assert path.terms == ("(intercept)", *DUMMIES.columns)
    assert path.mean == close(plain.mean)
    assert path.predict(frame[["sex", "age", "region"]][:1]) == close(plain.predict(X[:1]))


def test_many_categories_are_held_sparse_and_fit_the_same():
    frame = pd.DataFrame({"town": pd.Categorical(np.arange(500) % 250), "age": np.resize(Y, 500)})
    y = frame["age"] + np.arange(500) % 5
    dummies = pd.get_dummies(frame, dtype=float)
    assert fw.elastic_net_path(frame, y, **QUICK).mean == close(fw.elastic_net_path(dummies, y, **QUICK).mean, 1e-6)


def test_a_new_category_adds_nothing_and_is_named():
    path = fw.elastic_net_path(pd.DataFrame(TABLE), Y, **QUICK)
    with pytest.warns(fw.FoldwiseWarning, match="'region' .* 'south'"):
        predicted = path.predict(pd.DataFrame({"age": [2.0], "region": ["south"], "sex": ["f"]}))
    assert predicted == close(path.coefficients()[:2] @ [[1], [2]])


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ([1, 2, 0], [1, 2, 2, 2, 0]),
        ([1, 2, 3, 4, 0], [1, 2, 3, 4, 0]),
        ({"region=west": 0, "region": 3}, [1, 3, 3, 0, 1]),
        (pd.Series({"sex": 0, "age": 2}), [2, 1, 1, 1, 0]),
    ],
)
def test_a_factor_is_for_a_column_or_for_one_category(given, meant):
    path = fw.elastic_net_path(pd.DataFrame(TABLE), Y, penalty_factor=given, **QUICK)
    assert path.mean == close(fw.elastic_net_path(X, Y, penalty_factor=meant, **QUICK).mean)


def test_the_estimator_takes_categories_and_limits_by_name():
    frame, settings = pd.DataFrame(TABLE), {"upper_limits": {"region": 0}, **QUICK}
    model = fw.ElasticNetPathCV(**settings).fit(frame, Y)
    assert model.coef_[1:4].max() == 0
    assert model.predict(frame) == close(fw.elastic_net_path(frame, Y, **settings).predict(frame))


@pytest.mark.parametrize(
    ("family", "y", "model", "metric"),
    [
        ("gaussian", Y, Ridge(), "mse"),
        ("multinomial", np.digitize(Y, [0, 1]), LogisticRegression(), "multinomial_deviance"),
        ("cox", fw.survival(np.exp(-Y), YEARS > 0.6), Cox(), "concordance"),
    ],
)
def test_the_run_is_saved_and_paired_with_other_models(family, y, model, metric, tmp_path):
    path = fw.elastic_net_path(X, y, family=family, **QUICK)
    fw.save(path.run, tmp_path / "path.foldwise")
    run, other = fw.read(tmp_path / "path.foldwise"), fw.evaluate({"other": model}, X, y, cv=path.run.splits())
    assert [fw.summarize(run)[name].pooled for name in run.models] == close(path.mean)
    comparison = fw.compare(fw.combine(run, other), path.model(), "other")
    own, rival = fw.interval(run, path.model(), metric=metric), fw.interval(other, metric=metric)
    assert (comparison.metric, comparison.estimate) == (metric, close(own.estimate - rival.estimate))


@pytest.mark.parametrize("weights", [None, np.arange(120) % 3 + 1.0])
def test_counts_with_an_offset_become_rates_beside_a_run_with_exposure(weights):
    path = fw.elastic_net_path(X, CLAIMS, family="poisson", offset=np.log(YEARS), sample_weight=weights, **QUICK)
    other = fw.evaluate(PoissonRegressor(), X, CLAIMS, exposure=YEARS, sample_weight=weights, cv=path.run.splits())
    per_year = fw.interval(fw.combine(path.run, other), path.model())
    assert per_year.estimate * np.average(YEARS, weights=weights) == close(path.mean.min())
    assert "per unit of exposure" in str(per_year)
    assert ("per row" if weights is None else "per unit of weight") in str(path)
    with refused("differ"):
        fw.combine(path.run, fw.evaluate(PoissonRegressor(), X, CLAIMS + 1, exposure=YEARS, cv=path.run.splits()))


def test_with_exposure_a_path_scores_as_evaluate_does():
    path = fw.elastic_net_path(X[:, :2], CLAIMS, family="poisson", exposure=YEARS, lambdas=[0], cv=3)
    model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    assert path.mean == close([fw.interval(fw.evaluate(model, X[:, :2], CLAIMS, exposure=YEARS, cv=3)).estimate], 1e-8)
    assert "per unit of exposure" in str(path)
