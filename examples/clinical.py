"""A prediction paper on generated patients, each with several visits. Writes clinical.html."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(300), rng.integers(1, 5, size=300))
traits, frailty = rng.normal(size=(300, 6)), rng.normal(size=300)
X = traits[patient] + 0.3 * rng.normal(size=(len(patient), 6))
log_odds = -1.2 + X[:, :3] @ [1.0, 0.7, -0.5] + frailty[patient]
outcome = np.where(rng.random(len(patient)) < 1 / (1 + np.exp(-log_odds)), "relapse", "none")
sex = rng.choice(["female", "male"], size=300)[patient]

models = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": RandomForestClassifier(30, min_samples_leaf=10),
}
metrics = ["roc_auc", "brier", fw.metrics.sensitivity(threshold=0.2), "calibration_slope"]
run = fw.evaluate(models, X, outcome, groups=patient, metric=metrics, pos_label="relapse")

print(fw.summarize(run, by=sex), fw.compare(run, "logistic", "forest"), fw.methods_paragraph(run), sep="\n\n")
fw.report(run, "clinical.html", by=sex)
