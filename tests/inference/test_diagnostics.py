"""Each doubt is raised where it should be, and a healthy run raises none."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import classification, codes, regression

import foldwise as fw

ROOT = Path(__file__).parents[2]
X, Y = regression(200)


def raised(X=X, y=Y, model=None, **options):
    return codes(fw.summarize(fw.evaluate(model or Ridge(), X, y, **({"cv": 5} | options))))


def test_healthy_runs_raise_nothing():
    classifiers = {"a": make_pipeline(StandardScaler(), LogisticRegression()), "b": GaussianNB()}
    regressors = {"a": LinearRegression(), "b": KNeighborsRegressor(20)}
    for models, load in ((regressors, load_diabetes), (classifiers, load_breast_cancer), (classifiers, load_iris)):
        run = fw.evaluate(models, *load(return_X_y=True))
        assert (fw.summarize(run).diagnostics, fw.compare(run, "a", "b").diagnostics) == ((), ())
    assert not raised(groups=np.arange(200) // 4, sample_weight=np.resize([1, 2], 200))
    assert not raised(time=np.arange(200))


def test_few_groups():
    assert "few-groups" in raised(groups=np.arange(200) % 12)
    assert "few-groups" in raised(groups=np.minimum(np.arange(200), 50))


def test_few_events():
    features, _ = classification(200)
    assert "few-events" in raised(features, np.arange(200) < 9, LogisticRegression())


def test_few_errors_under_a_normal_interval():
    run = fw.from_losses(np.arange(200) < 2, metric="error_rate")
    assert "few-errors" in codes(fw.interval(run, method="holdout")) - codes(fw.interval(run))


def test_heavy_tails():
    assert "heavy-tail" in raised(y=Y + 25 * (np.arange(200) < 2))


def test_uneven_weights():
    assert "uneven-weights" in raised(sample_weight=np.where(np.arange(200) < 5, 500, 1))


def test_groups_that_span_folds():
    assert "groups-span-folds" in raised(groups=np.arange(200) % 50, cv=KFold(5))


def test_rows_sorted_by_target():
    order = np.argsort(Y)
    assert "sorted-target" in raised(X[order], Y[order], cv=KFold(5))
    assert not raised(X[order], Y[order])
    assert not raised(cv=KFold(5))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_duplicated_rows_unless_they_share_a_group(form):
    rows = np.r_[:200, :40]
    assert "duplicated-rows" in raised(form(X[rows]), Y[rows])
    assert "duplicated-rows" not in raised(form(X[rows]), Y[rows], groups=rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_coarse_columns_match_by_chance_and_are_not_called_copies(form):
    assert not raised(form(1.0 * (X > 0)), Y > 0, LogisticRegression())


def test_near_identical_learners():
    run = fw.evaluate({"a": Lasso(0.1), "b": Lasso(0.105)}, X, Y, cv=5)
    assert "near-identical" in codes(fw.compare(run, "a", "b"))


def test_the_glossary_explains_exactly_the_codes_in_use():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    used = set(re.findall(r'\b(?:Diagnostic|Check)\(\s*"([a-z0-9-]+)"', source))
    explained = set(re.findall(r"^\| `([a-z0-9-]+)` \|", (ROOT / "docs/diagnostics.md").read_text("utf-8"), re.M))
    assert used <= explained
    assert all(f'"{code}"' in source for code in explained)


def test_a_long_memory_is_flagged_and_a_short_one_is_not():
    long, short = fw.simulate(["series-0.95", "series-0.5"], replicates=100).rows
    assert long.fired["long-memory"] > 0.5
    assert "long-memory" not in short.fired
