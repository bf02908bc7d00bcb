"""The consistency study: CV's errors, and the cost of choosing by them, as the sample grows."""

import numpy as np

from foldwise._core.designs import kfold
from foldwise._core.types import Array
from foldwise._core.view import view_of
from foldwise._lab.learners import Discriminant, NearestNeighbour
from foldwise._lab.populations import Classification
from foldwise._lab.replicates import Replicates, monte_carlo_error
from foldwise._lab.trial import Model, Synthetic, SyntheticTrial
from foldwise._results.lab import ConsistencyStudy, ConsistencyStudyChoice, ConsistencyStudyRow

_SIZES = (50, 100, 200, 400, 800)
_EFFECTS = (0.7, 0.5, 0.4, 0.2, 0.0)
_MODELS = {
    "lda-2-features": Model(Discriminant(), (0, 1)),
    "lda-3-features": Model(Discriminant(), (0, 1, 2)),
    "lda": Model(Discriminant()),
    "1nn": Model(NearestNeighbour()),
}


def _measure(scenario: Synthetic, trial: SyntheticTrial) -> Array:
    """Four rows with one entry per model: the score, T, W and the refit's risk."""
    run, fold_risks = trial.cross_validate(kfold(5))
    scores, distances = [], []
    for name, model in scenario.models.items():
        # LDA tends to the best rule on its features. One nearest neighbour tends to no rule at all.
        columns = list(model.features or range(len(_EFFECTS)))
        limit_losses = (trial.X[:, columns] @ np.take(_EFFECTS, columns) > 0) != trial.rows.y
        view = view_of(run, run.metrics[0], name)
        scores.append(view.mean)
        distances.append(np.abs(view.values - limit_losses).mean())
    return np.array([scores, fold_risks, distances, trial.refit])


def consistency_study(replicates: Replicates) -> ConsistencyStudy:
    scenarios = [Synthetic(f"{n}-rows", Classification(n, _EFFECTS), _MODELS, "error_rate") for n in _SIZES]
    rows, choices = [], []
    for n_rows, measured in zip(_SIZES, replicates.of(_measure, scenarios), strict=True):
        scores, risks, distances, refit = np.transpose(measured, (1, 2, 0))  # each is (models, replicates)
        errors = scores - risks
        rows += [
            ConsistencyStudyRow(
                model=name,
                n_rows=n_rows,
                bias=float(errors[index].mean()),
                bias_error=monte_carlo_error(errors[index]),
                instability=float(distances[index].mean()),
                fold_models=float(risks[index].mean()),
                refit=float(refit[index].mean()),
            )
            for index, name in enumerate(_MODELS)
        ]
        largest = np.abs(errors).max(axis=0)
        excess = risks[scores.argmin(axis=0), np.arange(replicates.count)] - risks.min(axis=0)
        choices.append(
            ConsistencyStudyChoice(
                n_rows=n_rows,
                largest_error=float(largest.mean()),
                excess=float(excess.mean()),
                within_bound=float(np.mean(excess <= 2 * largest)),
            )
        )
    rows.sort(key=lambda row: list(_MODELS).index(row.model))
    return ConsistencyStudy(rows=tuple(rows), choices=tuple(choices), **replicates.fields("consistency"))
