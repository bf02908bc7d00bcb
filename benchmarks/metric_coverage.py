"""Coverage of `auto` for metrics that are not a mean, for their differences, and under weights.

Samples are drawn with replacement from a generated population, so the refitted model's metric on the
whole population is the truth. Model "a" uses all five features and "b" the first three. The learners
are least squares and linear discriminant analysis, written here so that all 50 fits take one call.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

import foldwise as fw
from foldwise._core.view import ModelView

POPULATION, FEATURES, FOLDS, REPEATS = 30_000, 5, 5, 10
RANKS = ("roc_auc", "average_precision")
LABELS = ("precision", "recall", "specificity", "f1", "balanced_accuracy", "mcc")
CALIBRATION = ("calibration_slope", "calibration_intercept")


@dataclass(frozen=True)
class Scenario:
    metrics: tuple[str, ...]
    signal: float
    shares: tuple[float, ...] = ()  # of the classes; none for regression
    weighted: bool = False


SCENARIOS = {
    "balanced classes": Scenario((*RANKS, *LABELS, *CALIBRATION), 0.7, (0.5, 0.5)),
    "20% events": Scenario((*RANKS, *LABELS, *CALIBRATION), 1.0, (0.8, 0.2)),
    "strong signal": Scenario((*RANKS, *LABELS), 2.5, (0.6, 0.4)),
    "three classes": Scenario(("roc_auc", "f1", "balanced_accuracy", "mcc"), 1.0, (0.45, 0.35, 0.2)),
    "regression": Scenario(("r2", "rmse"), 2.0),
    "weak regression": Scenario(("r2", "rmse"), 0.15),
    "weighted regression": Scenario(("mse", "mae", "r2"), 1.0, weighted=True),
    "weighted classes": Scenario(("accuracy", "log_loss", "roc_auc", "f1"), 0.7, (0.6, 0.4), weighted=True),
}


def population(scenario, rng):
    """Features, the target, and lognormal weights if any."""
    X = rng.normal(size=(POPULATION, FEATURES))
    slopes = np.full(FEATURES, np.sqrt(scenario.signal / FEATURES))
    if scenario.shares:
        y = rng.choice(len(scenario.shares), POPULATION, p=scenario.shares)
        X += np.array([-slopes, slopes, slopes * [1, -1, 1, -1, 1]])[y]
    else:
        y = X @ slopes + rng.normal(size=POPULATION)
    return X, y, rng.lognormal(size=POPULATION) if scenario.weighted else None


def predictions(X, y, classes, fit_weights, X_new):
    """(fits, new rows[, classes]) from one fit per line of `fit_weights`."""
    if not classes:
        design = np.c_[np.ones(len(X)), X]
        weighted = fit_weights[:, None, :] * design.T
        return (
            np.linalg.solve(weighted @ design, (weighted @ y)[..., None])[..., 0] @ np.c_[np.ones(len(X_new)), X_new].T
        )
    member = fit_weights[:, None, :] * (y == np.arange(classes)[:, None])
    totals = member.sum(axis=2, keepdims=True)
    means = member @ X / totals
    scatter = (fit_weights[:, None, :] * X.T) @ X - (means * totals).transpose(0, 2, 1) @ means
    slopes = np.linalg.solve(scatter / totals.sum(axis=1, keepdims=True), means.transpose(0, 2, 1))
    scores = X_new @ slopes + (np.log(totals[..., 0]) - np.einsum("fcp,fpc->fc", means, slopes) / 2)[:, None]
    odds = np.exp(scores - scores.max(axis=2, keepdims=True))
    return odds / odds.sum(axis=2, keepdims=True)


def one_sample(scenario, data, n, repeats, rng):
    """The run of a fresh sample, and a run of its refits on the whole population."""
    X, y, weights = data
    rows, classes = rng.integers(POPULATION, size=n), len(scenario.shares)
    fold = np.empty((repeats, n), int)
    for draw in fold:
        draw[np.lexsort((rng.random(n), y[rows] * bool(classes)))] = np.arange(n) % FOLDS
    row_weights = np.ones(n) if weights is None else weights[rows]
    training = (fold[:, None] != np.arange(FOLDS)[:, None]).reshape(-1, n) * row_weights
    held_out, refitted = {}, {}
    for model, used in {"a": FEATURES, "b": 3}.items():
        fitted = predictions(X[rows, :used], y[rows], classes, training, X[rows, :used])
        held_out[model] = fitted[(fold + FOLDS * np.arange(repeats)[:, None]).ravel(), np.tile(np.arange(n), repeats)]
        refitted[model] = predictions(X[rows, :used], y[rows], classes, row_weights[None], X[:, :used])[0]
    tiled, metrics = np.tile(rows, repeats), scenario.metrics
    lines = {"fold": fold.ravel(), "repeat": np.repeat(np.arange(repeats), n)}
    run = fw.from_predictions(
        y[tiled], held_out, sample_weight=None if weights is None else weights[tiled], metric=metrics, **lines
    )
    return run, fw.from_predictions(y, refitted, sample_weight=weights, metric=metrics)


def measure(name, n, samples, repeats=REPEATS, seed=0):
    """For each metric: the share of samples whose interval held the truth, for "a" and for "a" - "b"."""
    scenario, rng = SCENARIOS[name], np.random.default_rng([seed, n, list(SCENARIOS).index(name)])
    data = population(scenario, rng)
    held = {metric: [] for metric in scenario.metrics}
    for _ in range(samples):
        run, whole = one_sample(scenario, data, n, repeats, rng)
        for metric in whole.metrics:
            a, b = (ModelView(whole, metric, model).pooled for model in "ab")
            try:
                alone, paired = fw.interval(run, "a", metric=metric), fw.compare(run, "a", "b", metric=metric)
            except fw.FoldwiseError:  # undefined on this sample, and said so
                continue
            held[metric.name].append((alone.low <= a <= alone.high, paired.low <= a - b <= paired.high))
    return {metric: np.mean(hits, axis=0) for metric, hits in held.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--n-jobs", type=int, default=-1)
    options = parser.parse_args()
    cases = [(name, n) for name in SCENARIOS for n in (100, 1000)]
    calls = (delayed(measure)(*case, options.samples, options.repeats, options.seed) for case in cases)
    results = dict(zip(cases, Parallel(options.n_jobs)(calls), strict=True))
    print("| scenario | metric | n = 100 | its difference | n = 1000 | its difference |\n|---|---|--:|--:|--:|--:|")
    for name, scenario in SCENARIOS.items():
        for metric in scenario.metrics:
            shares = (f"{100 * share:.1f}" for n in (100, 1000) for share in results[name, n][metric])
            print(f"| {name} | {metric} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
