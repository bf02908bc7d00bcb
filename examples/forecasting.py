"""Two forecasters on a generated series whose errors persist."""

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw

rng = np.random.default_rng(0)
series = lfilter([0.6], [1, -0.8], rng.normal(size=(900, 4)), axis=0)
drivers, noise = series[:, :3], series[:, 3]
demand = drivers @ [0.8, 0.5, -0.3] + noise

models = {"linear": LinearRegression(), "neighbours": KNeighborsRegressor(30)}
run = fw.evaluate(models, drivers, demand, cv=TimeSeriesSplit(5), metric="mae")
print(fw.summarize(run), fw.compare(run, "linear", "neighbours"), sep="\n\n")

# The same predictions give very different p-values, by how much autocorrelation a test allows for.
print()
for options in ({"method": "diebold_mariano"}, {"method": "diebold_mariano", "horizon": 10}, {"method": "hac"}, {}):
    result = fw.compare(run, "linear", "neighbours", **options)
    print(f"{result.method} {dict(result.details) or ''}: p = {result.p_value:.2g}")
