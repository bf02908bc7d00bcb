"""Draws the figures of gallery.md, from bundled and generated data."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw


def figures():
    """By file name: a result, and the kind of figure."""
    rng, (X, y) = np.random.default_rng(0), load_diabetes(return_X_y=True, as_frame=True)
    run = fw.evaluate({"ridge": RidgeCV(), "neighbours": KNeighborsRegressor()}, X, y)
    search = fw.evaluate({f"k={k}": KNeighborsRegressor(k) for k in (1, 3, 10, 20, 50, 200)}, X, y, cv=5)
    cells, malignant = load_breast_cancer(return_X_y=True)
    models = {"lda": LinearDiscriminantAnalysis(), "bayes": GaussianNB()}
    risks = fw.evaluate(models, cells[:, [1, 4, 5]], 1 - malignant, metric="roc_auc")
    leads = {"boosting": 0.02, "forest": 0.016, "ridge": 0.004, "tree": -0.01}
    level = rng.uniform(0.6, 0.9, 20)
    table = {"dataset": list("abcdefghijklmnopqrst")} | {m: level + rng.normal(d, 0.012, 20) for m, d in leads.items()}
    sales = rng.normal(size=400)
    forecasts = {"seasonal": sales + rng.normal(size=400), "naive": sales + rng.normal(0, np.linspace(0.9, 1.5, 400))}
    return {
        "intervals": (run, None),
        "differences": (fw.compare(run, "ridge", "neighbours", margin=200), None),
        "subgroups": (fw.summarize(run, by=np.where(X["bmi"] > 0, "high BMI", "low BMI")), None),
        "candidates": (fw.select(search), None),
        "tuning": (fw.elastic_net_path(X, y), None),
        "added-value": (fw.added_value(LinearRegression(), X, y, ["age", "sex", "bmi", "bp"]), None),
        "learning-curve": (fw.learning_curve({"linear": LinearRegression()}, X, y), None),
        "roc": (risks, "roc"),
        "calibration": (risks, "calibration"),
        "decision-curve": (fw.decision_curve(risks), None),
        "centres": (fw.pool(risks, "lda", by=rng.integers(1, 7, len(cells))), None),
        "ranks": (fw.rank(table, metric="accuracy"), None),
        "over-time": (fw.from_predictions(sales, forecasts, time=np.arange(400)), "cumulative"),
    }


if __name__ == "__main__":
    (folder := Path(__file__).parent / "figures").mkdir(exist_ok=True)
    for name, (result, kind) in figures().items():
        fw.plot(result, kind=kind).figure.savefig(folder / f"{name}.png", dpi=90)
