"""The default's coverage for an early-stopped booster and a small network. Prints the table of docs/models.md.

Usage: python benchmarks/model_coverage.py [SAMPLES]
"""

import sys
import warnings

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from workloads import print_table

import foldwise as fw

ROWS = 200
BOOSTER = LGBMRegressor(n_estimators=500, learning_rate=0.2, num_leaves=6, min_child_samples=10, n_jobs=1, verbose=-1)
MODELS = {
    "booster": fw.Model(BOOSTER, validation_fraction=0.2),
    "network": MLPRegressor(hidden_layer_sizes=(12,), activation="tanh", alpha=0.3, solver="lbfgs", max_iter=50),
}


def draw(rows, seed):
    X, y = make_friedman1(rows, 6, noise=2, random_state=seed)
    return (X - 0.5) * 12**0.5, (y - 14.4) / 5


def one_sample(seed, X_new, y_new):
    """For each model and their difference: the limits, the estimate and the truth."""
    X, y = draw(ROWS, seed)
    run = fw.evaluate(MODELS, X, y, random_state=seed)
    refits = (clone(MODELS["booster"]), clone(MODELS["network"]).set_params(random_state=seed))
    risks = [np.mean((refit.fit(X, y).predict(X_new) - y_new) ** 2) for refit in refits]
    results = [*(fw.interval(run, name) for name in MODELS), fw.compare(run, *MODELS)]
    truths = [*risks, risks[0] - risks[1]]
    return [(each.low, each.high, each.estimate, truth) for each, truth in zip(results, truths, strict=True)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the network stops at max_iter by design
    samples, new = int(sys.argv[1]) if len(sys.argv) > 1 else 300, draw(20_000, 10**6)
    low, high, estimate, truth = np.array([one_sample(seed, *new) for seed in range(samples)]).T
    widths = np.median(high - low, axis=1) / np.ptp(np.quantile(estimate - truth, [0.025, 0.975], axis=1), axis=0)
    shares = [(low <= truth) & (truth <= high), truth < low, truth > high]
    lines = [
        [name, *(f"{100 * share[at].mean():.1f}" for share in shares), f"{widths[at]:.2f}"]
        for at, name in enumerate([*MODELS, "their difference"])
    ]
    print_table(["", "coverage", "truth below", "truth above", "width"], lines)
