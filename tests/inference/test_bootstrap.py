"""Harrell's optimism correction and the .632+ rule."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from support import DATA, close, codes, oracle, refused, regression

import foldwise as fw

TABLE, _, RUNS = oracle("optimism")
DRAWS = pd.read_csv(DATA / "oracles/optimism/draws.csv")
X, Y = TABLE.drop(columns="y").to_numpy(), TABLE.y.to_numpy()
EXACT = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
METRICS = {"auc": "roc_auc", "brier": "brier", "slope": "calibration_slope"}


def by_hand(model, X, y, draws, score):
    """`score(fitted, rows)` on each resample less that on all rows, taken off the apparent score."""
    everyone = np.arange(len(y))
    fits = ((model.fit(X[rows], y[rows]), rows) for rows in draws)
    optimism = np.mean([score(fitted, rows) - score(fitted, everyone) for fitted, rows in fits])
    return score(model.fit(X, y), everyone) - optimism


@pytest.fixture(scope="module", params=[True, False], ids=["fast", "general"])
def run(request):
    return fw.evaluate(EXACT, X, Y, cv=fw.designs.bootstrap(DRAWS), metric="roc_auc", fast=request.param)


@pytest.mark.parametrize(("settings", "expected"), RUNS[:3])
def test_optimism_matches_rms(run, settings, expected):
    result = fw.interval(run, metric=METRICS[settings["metric"]], method="optimism")
    found = [result.estimate, result.details["apparent"], result.details["optimism"]]
    assert found == close([expected[key] for key in ("corrected", "apparent", "optimism")], 1e-8)
    assert (result.target, result.heuristic, codes(result)) == ("refit", True, set())


def test_632_plus_matches_ipred(run):
    expected, result = RUNS[3][1], fw.interval(run, metric="error_rate", method="632_plus")
    assert result.estimate == close(expected["err_632plus"])
    assert result.details["out_of_bag"] == close(expected["loo_bootstrap"])
    for key in ("apparent", "no_information", "relative_overfit"):
        assert result.details[key] == close(expected[key])
    assert fw.interval(run, metric="accuracy").estimate == close(1 - result.estimate)
    assert fw.interval(run).details["no_information"] == close(0.5)


def test_each_resample_is_fitted_once_and_the_main_splits_never_test_a_training_row(run):
    assert run.provenance["fits"][run.models[0]]["fits"] == len(DRAWS) + 1
    for (train, test), drawn in zip(run.splits(), DRAWS.to_numpy(), strict=True):
        assert (train.tolist(), test.tolist()) == (drawn.tolist(), np.setdiff1d(np.arange(len(Y)), drawn).tolist())


def test_a_subgroup_is_scored_on_its_part_of_each_resample(run):
    chosen = X[:, 0] > 0

    def score(fitted, rows):
        return roc_auc_score(Y[rows[chosen[rows]]], fitted.decision_function(X[rows[chosen[rows]]]))

    row = fw.summarize(run, by=chosen, method="optimism").subgroups[1]
    assert row.estimate == close(by_hand(EXACT, X, Y, DRAWS.to_numpy(), score))


@pytest.mark.parametrize(
    ("metric", "function"), [("r2", r2_score), ("rmse", lambda *pair, **w: mean_squared_error(*pair, **w) ** 0.5)]
)
def test_groups_are_drawn_whole_and_weights_stay_with_their_rows(metric, function):
    (X, y), groups = regression(120), np.arange(120) // 3
    weights = np.resize([1.0, 2, 5, 3], 120)
    run = fw.evaluate(Ridge(), X, y, cv=fw.designs.bootstrap(10), groups=groups, sample_weight=weights, metric=metric)
    draws = [train for train, _ in run.splits()]
    assert all(np.ptp(np.bincount(rows, minlength=120).reshape(-1, 3), axis=1).max() == 0 for rows in draws)

    def scores(train, *tests):
        fitted = Ridge().fit(X[train], y[train], weights[train])
        return [function(y[rows], fitted.predict(X[rows]), sample_weight=weights[rows]) for rows in tests]

    everyone = np.arange(120)
    optimism = np.mean([np.subtract(*scores(rows, rows, everyone)) for rows in draws])
    assert fw.interval(run, method="optimism").estimate == close(scores(everyone, everyone)[0] - optimism)


def test_the_no_information_score_of_many_rows_is_near_that_of_all_pairs():
    X, y = regression(3000)
    predicted = LinearRegression().fit(X, y).predict(X)
    result = fw.interval(fw.evaluate(LinearRegression(), X, y, cv=fw.designs.bootstrap(3)))
    assert result.details["no_information"] == pytest.approx(y.var() + predicted.var(), rel=0.02)


def test_every_resample_has_a_rare_class_on_both_sides():
    y = np.arange(len(Y)) < 3
    run = fw.evaluate(LogisticRegression(), X, y, cv=fw.designs.bootstrap(50), metric="roc_auc")
    assert all(y[train].any() and y[test].any() for train, test in run.splits())


@pytest.mark.parametrize("method", ["optimism", "632_plus"])
def test_every_verb_gives_the_corrected_estimate_and_doubts_a_learner_that_memorises(method, tmp_path):
    models = {"smooth": LogisticRegression(), "nearest": KNeighborsClassifier(1)}
    parts = (fw.evaluate({name: model}, X, Y, cv=fw.designs.bootstrap(20)) for name, model in models.items())
    fw.save(made := fw.combine(*parts), tmp_path / "run.foldwise")
    run = fw.read(tmp_path / "run.foldwise")
    smooth, nearest = (fw.interval(run, name, method=method) for name in models)
    assert smooth == fw.interval(made, "smooth", method=method) == fw.summarize(run, method=method)["smooth"].interval
    assert (codes(smooth), codes(nearest)) == (set(), {"memorises"})
    gate = fw.gate(run, "smooth", "nearest", margin=0.01, method=method)
    assert gate.comparison.estimate == close(smooth.estimate - nearest.estimate)
    chosen = fw.select(run, method=method)
    assert {item.model: item.estimate for item in chosen.candidates} == close(
        {"smooth": smooth.estimate, "nearest": nearest.estimate}
    )
    assert "memorises" in codes(gate) & codes(chosen)


@pytest.mark.parametrize(
    ("draws", "words"),
    [
        (1, "at least 2"),
        (10**7, "limit"),
        (DRAWS + 1, "count from 1"),
        (DRAWS.T, "Transpose"),
        (DRAWS - 1, "negative"),
        (DRAWS / 2, "not whole"),
        (DRAWS.iloc[0], "two or more lines"),
        ([[0, 1], [0]], "no table"),
        ([range(len(Y))] * 2, "leaves no row out"),
    ],
)
def test_bad_draws_are_refused(draws, words):
    with refused(words):
        fw.evaluate(EXACT, X, Y, cv=fw.designs.bootstrap(draws))
