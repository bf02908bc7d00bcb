import json

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support import classification, codes, refused, regression

import foldwise as fw


class Memoriser(RegressorMixin, BaseEstimator):
    """Predicts 1 for a value of X that it was trained on, and else 0."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_).astype(float)


@pytest.mark.parametrize(
    ("model", "data", "verdict"),
    [
        (Ridge(), regression(600), "stable"),
        (KNeighborsRegressor(1), regression(600), "unstable"),
        (GaussianNB(), classification(600, labels=("no", "yes")), "stable"),
        (KNeighborsClassifier(1), classification(600), "unstable"),
    ],
    ids=["ridge", "nearest", "bayes", "nearest class"],
)
def test_it_tells_a_parametric_model_from_the_nearest_neighbour(model, data, verdict):
    result = fw.stability(model, *data)
    assert (result.verdict, result.sizes) == (verdict, (75, 150, 300, 600))
    assert (result.distance[-1] < result.distance[0] / 2) == (verdict == "stable")
    assert codes(result) == (set() if verdict == "stable" else {"unstable-learner"})
    assert "a diagnostic, not a proof" in str(result)


def test_the_distance_of_a_mean_is_as_theory_gives():
    # Means a and b of m rows each: |(y - a)² - (y - b)²| is about 2 |y| |a - b|, whose mean is (4 / pi) sqrt(2 / m).
    y = np.random.default_rng(0).normal(size=5000)
    result = fw.stability(DummyRegressor(), y[:, None], y, sizes=[500, 5000], metric="rmse")
    for size, distance, se in zip(result.sizes, result.distance, result.distance_se, strict=True):
        assert distance == pytest.approx(4 / np.pi * np.sqrt(2 / (0.4 * size)), abs=3 * se)
    assert result.to_frame()["metric"].to_list() == ["mse", "mse"]


def test_no_fit_has_seen_a_scored_row_or_its_group():
    groups = np.arange(200) // 4
    result = fw.stability(Memoriser(), groups[:, None], np.zeros(200), groups=groups, sizes=[40, 200])
    assert result.distance == result.mean_loss == (0, 0)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["slope"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": [60]}, "two or more"),
        ({"sizes": [60, 500]}, "from 10 to 120"),
        ({"sizes": [0.5, 1.0]}, "a number of rows"),
        ({"metric": "r2"}, "mean of row losses"),
        ({"groups": np.arange(120) % 4}, "10 groups"),
        ({"model": [Ridge(), Ridge()]}, "one model at a time"),
        ({"model": KNeighborsRegressor(30)}, "larger sizes may help"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    X, y = regression()
    with refused(message):
        fw.stability(**{"model": Ridge(), "X": X, "y": y} | arguments)
