"""Claim frequency on generated policies: a Poisson elastic net, and boosting against the GLM."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor

import foldwise as fw

rng = np.random.default_rng(0)
X = rng.normal(size=(6000, 12)).round(1)  # rating factors, in bands
years = rng.uniform(0.1, 1, size=len(X))
claims = rng.poisson(years * np.exp(-1.5 + X[:, :4] @ [0.3, -0.2, 0.15, 0.1] + 0.2 * X[:, 0] * X[:, 1]))

path = fw.elastic_net_path(X, claims, family="poisson", l1_ratio=0.5, offset=np.log(years))
print(path)

# The classic rule uses the noise that all penalties share, and so prunes harder than the paired one.
choice = fw.select(path.run)
print(f"\nOne-SE rule: classic {choice.one_se}, on paired differences {choice.one_se_paired}\n")

models = {
    "glm": PoissonRegressor(alpha=1e-3),
    "boosted": HistGradientBoostingRegressor(loss="poisson", max_depth=2, max_iter=40),
}
run = fw.evaluate(models, X, claims, exposure=years)

# The two intervals overlap almost wholly. Only the paired difference can tell the models apart.
print(fw.summarize(run), fw.compare(run, "boosted", "glm"), sep="\n\n")
