"""A booster that stops early, against a network in its own training loop. It needs LightGBM."""

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1

import foldwise as fw


def network(X_train, y_train, X_test, random_state):
    """One hidden layer, trained by gradient descent. A loop in PyTorch or Keras would stand here just so."""
    rng, centre, scale = np.random.default_rng(random_state), X_train.mean(axis=0), X_train.std(axis=0)
    X, y = (X_train - centre) / scale, (y_train - y_train.mean()) / y_train.std()
    inner, bias, outer = rng.normal(0, 0.3, (X.shape[1], 16)), rng.normal(size=16), np.zeros(16)
    for _ in range(400):
        hidden = np.tanh(X @ inner + bias)
        error = (hidden @ outer - y) / len(y)
        back = np.outer(error, outer) * (1 - hidden**2)
        inner, bias, outer = inner - X.T @ back, bias - back.sum(axis=0), outer - 0.1 * hidden.T @ error
    return y_train.mean() + y_train.std() * np.tanh((X_test - centre) / scale @ inner + bias) @ outer


X, y = make_friedman1(300, noise=1, random_state=0)
booster = LGBMRegressor(n_estimators=1000, learning_rate=0.2, num_leaves=6, n_jobs=1, verbose=-1)
models = {"booster": fw.Model(booster, validation_fraction=0.2), "network": network}
run = fw.evaluate(models, X, y, cv=fw.designs.kfold(5, repeats=3))

print(fw.compare(run, "booster", "network"))
print("Rounds of each fit:", run.provenance["fits"]["booster"]["rounds"])
print(run.to_frame().head())
