"""The path against stored runs of cv.glmnet, through the public call with its default settings."""

import numpy as np
import pytest
from support import close, oracle

import foldwise as fw

CASES = ["gaussian", "gaussian_low_noise", "gaussian_wide", "binomial", "poisson"]
CASES += ["gamma", "tweedie", "multinomial", "cox", "penalty_factor"]
# Our metric for each of glmnet's, and the factor by which glmnet's is larger.
BINOMIAL_METRICS = {
    "deviance": (None, 1),
    "class": ("error_rate", 1),
    "mse": ("brier", 2),
    "auc": ("roc_auc", 1),
    "mae": (fw.metrics.loss(lambda y, p: np.abs(y - p), name="miss", needs="probability"), 2),
}


def is_offered(settings):
    others = settings.get("ties") == "efron" or settings.get("type_multinomial") == "grouped"
    return (settings["intercept"] or settings["family"] == "cox") and settings["grouped"] and not others


def target(table, family):
    if family == "cox":
        return fw.survival(table["time"], table["event"])
    return table["y_binary" if family == "binomial" and "y_binary" in table else "y"]


def runs(grid):
    return [
        pytest.param(case, table, settings, output, id=f"{case}-{index}")
        for case in CASES
        for table, _, stored in [oracle(f"glmnet_{case}")]
        for index, (settings, output) in enumerate(stored)
        if settings["grid"] == grid and is_offered(settings)
    ]


def fitted(table, settings, lambdas):
    measure = settings["type_measure"]
    renamed = {"C": "concordance", "class": "error_rate"}.get(measure, measure)
    metric, factor = BINOMIAL_METRICS[measure] if settings["family"] == "binomial" else (renamed, 1)
    path = fw.elastic_net_path(
        table.filter(like="x"),
        target(table, settings["family"]),
        family=settings["family"],
        power=settings.get("power"),
        penalty_factor=settings.get("penalty_factor"),
        lower_limits=settings.get("lower_limit"),
        l1_ratio=settings["alpha"],
        lambdas=lambdas,
        standardize=settings["standardize"],
        cv=[(np.flatnonzero(table["fold"] != k), np.flatnonzero(table["fold"] == k)) for k in range(1, 6)],
        metric=metric,
    )
    return path, factor


@pytest.mark.parametrize(("case", "table", "settings", "output"), runs("given"))
def test_a_given_grid_matches_glmnet(case, table, settings, output):
    path, factor = fitted(table, settings, output["lambda"])
    assert factor * path.mean == close(output["cvm"], 1e-6)
    assert factor * path.naive_se == close(output["cvsd"], 1e-6)
    assert (path.lambda_min, path.lambda_1se) == (output["lambda_min"], output["lambda_1se"])
    assert path.nonzero.tolist() == output["nzero"]
    assert path.coefficients() == close(np.array(output["coef_min"]), 1e-6)
    assert path.coefficients("1se") == close(np.array(output["coef_1se"]), 1e-6)


@pytest.mark.parametrize(("case", "table", "settings", "output"), runs("auto"))
def test_the_automatic_grid_matches_glmnet(case, table, settings, output):
    path, _ = fitted(table, settings, None)
    assert path.lambdas == pytest.approx(output["lambda"], rel=1e-9)
    assert path.coefficients(output["lambda_min"]) == close(output["coef_min"], 1e-6)
    # On its own grid glmnet interpolates between each fold's penalties; foldwise fits them all exactly.
    assert path.mean == close(fitted(table, settings, output["lambda"])[0].mean, 1e-8)
    if settings["alpha"] == 1 and case != "gaussian_low_noise":
        assert path.mean == pytest.approx(output["cvm"], rel=0.0125 if case == "gaussian_wide" else 0.0011)
    assert path.lambda_1se == pytest.approx(output["lambda_1se"])


@pytest.mark.parametrize(
    ("case", "length", "largest"),
    [
        ("gamma", 53, 0.24882632),
        ("tweedie", 47, 0.27776916),
        ("cox", 44, 0.18244627),
        ("multinomial", 56, 0.17984383),
        ("penalty_factor", 62, 1.6434728),
    ],
)
def test_the_automatic_grid_with_penalty_factors_matches_glmnet(case, length, largest):
    """The figures are those of glmnet 5.0 at thresh = 1e-20."""
    table, _, ((settings, _), *_) = oracle(f"glmnet_{case}")
    path, _ = fitted(table, settings | {"alpha": 0.5, "penalty_factor": [0, 0, 1, 2, 0.5, 1, np.inf, 1]}, None)
    assert (len(path.lambdas), path.lambdas[0]) == (length, close(largest, 1e-6))
