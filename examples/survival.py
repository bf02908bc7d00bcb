"""A prognostic model on generated patients, from a table to a page for a reviewer. Writes survival.html.

It needs scikit-survival.
"""

import numpy as np
import polars as pl
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis

import foldwise as fw

rng, count = np.random.default_rng(0), 500
age, stage, marker = rng.normal(62, 10, count), rng.integers(1, 5, count), rng.normal(size=count)
onset = rng.exponential(10 * np.exp(-0.03 * (age - 62) - 0.5 * (stage - 2.5) - 0.6 * marker))
last_visit = rng.uniform(1, 10, count)
patients = pl.DataFrame({"age": age, "stage": stage, "marker": marker, "sex": rng.choice(["female", "male"], count)})
patients = patients.with_columns(years=np.minimum(onset, last_visit).round(2), relapsed=onset <= last_visit)

X, y = patients.select("age", "stage", "marker").to_numpy(), fw.survival(patients["years"], patients["relapsed"])
models = {"cox": CoxPHSurvivalAnalysis(), "forest": RandomSurvivalForest(10, min_samples_leaf=25)}
metrics = ["concordance", fw.metrics.roc_auc(horizon=5), fw.metrics.brier(horizon=5)]
run = fw.evaluate(models, X, y, metric=metrics, cv=fw.designs.kfold(5, repeats=3))

print(fw.summarize(run), fw.compare(run, "cox", "forest"), sep="\n\n")
print(fw.decision_curve(run, thresholds=[0.2, 0.3, 0.4]), fw.methods_paragraph(run), sep="\n\n")
fw.report(run, "survival.html", by=patients["sex"], title="Relapse within five years")
