"""Coverage of `auto` for metrics that are not a mean, for their differences, and under weights.

Samples are drawn with replacement from a generated population, so the refitted model's metric on the
whole population is the truth. Model "a" uses all five features and "b" the first three. The learners
are least squares, linear discriminant analysis and Poisson regression, written here so that
all 50 fits take one call.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

import foldwise as fw
from foldwise._core.view import ModelView
from foldwise._inference.curves import mean_between, precision_at, rate_at

POPULATION, FEATURES, FOLDS, REPEATS = 30_000, 5, 5, 10
RANKS = ("roc_auc", "average_precision")
LABELS = ("precision", "recall", "specificity", "f1", "balanced_accuracy", "mcc")
CALIBRATION = ("calibration_slope", "calibration_intercept")
# Points of the calibration curve, the precision-recall curve and the lift chart. `compare` asks for a direction.
RATE, PRECISION, TOP_BIN = (
    replace(point, higher_is_better=True)
    for point in (rate_at(0.3), precision_at(0.5), mean_between(0.8, np.inf, True))
)
RISKS = ("ici", "observed_expected", "scaled_brier", RATE)
DECISIONS = ("net_benefit@0.2", "net_benefit@0.7", "npv", "fbeta@2", "recall_at_precision@0.8", PRECISION)


@dataclass(frozen=True)
class Scenario:
    metrics: tuple
    signal: float
    shares: tuple[float, ...] = ()  # of the classes; none for regression
    weighted: bool = False
    boldness: float = 1.0  # the factor on the predicted log odds
    claims: bool = False  # costs per unit of exposure, mostly 0
    outputs: int = 1  # with two classes, labels
    query_size: int = 1  # above 1, y holds grades of relevance


SCENARIOS = {
    "balanced classes": Scenario((*RANKS, *LABELS, *CALIBRATION), 0.7, (0.5, 0.5)),
    "20% events": Scenario((*RANKS, *LABELS, *CALIBRATION), 1.0, (0.8, 0.2)),
    "strong signal": Scenario((*RANKS, *LABELS), 2.5, (0.6, 0.4)),
    "three classes": Scenario(("roc_auc", "f1", "balanced_accuracy", "mcc"), 1.0, (0.45, 0.35, 0.2)),
    "regression": Scenario(("r2", "rmse"), 2.0),
    "weak regression": Scenario(("r2", "rmse"), 0.15),
    "weighted regression": Scenario(("mse", "mae", "r2"), 1.0, weighted=True),
    "weighted classes": Scenario(("accuracy", "log_loss", "roc_auc", "f1"), 0.7, (0.6, 0.4), weighted=True),
    "calibrated risks": Scenario((*RISKS, *DECISIONS), 0.5, (0.7, 0.3)),
    "overconfident risks": Scenario(RISKS, 0.5, (0.7, 0.3), boldness=2.0),
    "ranked classes": Scenario(("top_k_accuracy@2",), 0.4, (0.45, 0.35, 0.2)),
    "claims": Scenario(("gini", "tweedie_deviance@1.5", TOP_BIN), 0.5, claims=True),
    "three outputs": Scenario(("r2", "rmse"), 0.5, outputs=3),
    "three labels": Scenario(("hamming_loss", "f1", "roc_auc"), 0.7, (0.7, 0.3), outputs=3),
    "queries of five rows": Scenario(("ndcg", "ndcg@2"), 0.5, query_size=5),
}


def population(scenario, rng):
    """Features, the target, and lognormal weights if any."""
    X = rng.normal(size=(POPULATION, FEATURES))
    slopes = np.full(FEATURES, np.sqrt(scenario.signal / FEATURES))
    if scenario.outputs > 1:
        y = (
            X @ np.c_[slopes, slopes[::-1], -slopes]
            + rng.normal(size=(POPULATION, 3))
            + rng.normal(size=(POPULATION, 1))
        )
        y = 1 * (y > np.quantile(y, scenario.shares[0])) if scenario.shares else y
    elif scenario.query_size > 1:
        ease = np.repeat(rng.normal(size=POPULATION // scenario.query_size), scenario.query_size)
        y = np.digitize(X @ slopes + ease / 2 + rng.normal(size=POPULATION), [0, 1, 2])
    elif scenario.shares:
        y = rng.choice(len(scenario.shares), POPULATION, p=scenario.shares)
        X += np.array([-slopes, slopes, slopes * [1, -1, 1, -1, 1]])[y]
    elif scenario.claims:
        exposure = rng.uniform(0.1, 1, POPULATION)
        return X, rng.gamma(2 * rng.poisson(exposure * np.exp(X @ slopes - 0.7)), 0.5) / exposure, exposure
    else:
        y = X @ slopes + rng.normal(size=POPULATION)
    return X, y, rng.lognormal(size=POPULATION) if scenario.weighted else None


def poisson_means(X, y, fit_weights, X_new):
    """With a small ridge penalty on the slopes."""
    design, ridge = np.c_[np.ones(len(X)), X], np.diag([0] + [2.0] * X.shape[1])
    slopes = np.log(fit_weights @ y / fit_weights.sum(axis=1))[:, None] * np.eye(len(ridge))[0]
    for _ in range(7):
        means = np.exp(slopes @ design.T)
        curvature = ((fit_weights * means)[:, None, :] * design.T) @ design + ridge
        slopes += np.linalg.solve(curvature, ((fit_weights * (y - means)) @ design - slopes @ ridge)[..., None])[..., 0]
    return np.exp(slopes @ np.c_[np.ones(len(X_new)), X_new].T)


def predictions(X, y, scenario, fit_weights, X_new):
    """(fits, new rows[, classes]) from one fit per line of `fit_weights`."""
    classes = len(scenario.shares)
    if y.ndim == 2:
        each = np.stack([predictions(X, column, scenario, fit_weights, X_new) for column in y.T], axis=-1)
        return each[:, :, 1] if classes else each
    if scenario.claims:
        return poisson_means(X, y, fit_weights, X_new)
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
    odds = np.exp(scenario.boldness * (scores - scores.max(axis=2, keepdims=True)))
    return odds / odds.sum(axis=2, keepdims=True)


def one_sample(scenario, data, n, repeats, rng):
    """The run of a fresh sample, and a run of its refits on the whole population."""
    X, y, weights = data
    size, units = scenario.query_size, n // scenario.query_size
    rows = (size * rng.integers(POPULATION // size, size=units)[:, None] + np.arange(size)).ravel()
    strata = y[rows] if scenario.shares and y.ndim == 1 else np.zeros(units)
    fold = np.empty((repeats, units), int)
    for draw in fold:
        draw[np.lexsort((rng.random(units), strata))] = np.arange(units) % FOLDS
    fold = fold.repeat(size, axis=1)
    row_weights = np.ones(n) if weights is None else weights[rows]
    training = (fold[:, None] != np.arange(FOLDS)[:, None]).reshape(-1, n) * row_weights
    held_out, refitted = {}, {}
    for model, used in {"a": FEATURES, "b": 3}.items():
        fitted = predictions(X[rows, :used], y[rows], scenario, training, X[rows, :used])
        held_out[model] = fitted[(fold + FOLDS * np.arange(repeats)[:, None]).ravel(), np.tile(np.arange(n), repeats)]
        refitted[model] = predictions(X[rows, :used], y[rows], scenario, row_weights[None], X[:, :used])[0]
    tiled, metrics = np.tile(rows, repeats), scenario.metrics
    lines = {"fold": fold.ravel(), "repeat": np.repeat(np.arange(repeats), n)}
    queries = None if size == 1 else np.arange(POPULATION) // size
    lines["groups"] = None if size == 1 else np.tile(queries[:n], repeats)
    run = fw.from_predictions(
        y[tiled], held_out, sample_weight=None if weights is None else weights[tiled], metric=metrics, **lines
    )
    return run, fw.from_predictions(y, refitted, groups=queries, sample_weight=weights, metric=metrics)


def measure(name, n, samples, repeats=REPEATS, seed=0):
    """For each metric: the share of samples whose interval held the truth, for "a" and for "a" - "b"."""
    scenario, rng = SCENARIOS[name], np.random.default_rng([seed, n, list(SCENARIOS).index(name)])
    data = population(scenario, rng)
    held = defaultdict(list)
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
    parser.add_argument("--only", nargs="+", default=list(SCENARIOS), help="names of scenarios")
    options = parser.parse_args()
    cases = [(name, n) for name in options.only for n in (100, 1000)]
    calls = (delayed(measure)(*case, options.samples, options.repeats, options.seed) for case in cases)
    results = dict(zip(cases, Parallel(options.n_jobs)(calls), strict=True))
    print("| scenario | metric | n = 100 | its difference | n = 1000 | its difference |\n|---|---|--:|--:|--:|--:|")
    for name in options.only:
        for metric in results[name, 1000]:
            shares = (f"{100 * share:.1f}" for n in (100, 1000) for share in results[name, n][metric])
            print(f"| {name} | {metric} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
