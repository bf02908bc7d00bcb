"""The selection study: whether `select` keeps the best candidate, and what it says of the winner."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._inference.selection.select import select
from foldwise._lab.coverage import Question
from foldwise._lab.replicates import Replicates, monte_carlo_error
from foldwise._lab.trial import Scenario, Trial
from foldwise._results.base import defined
from foldwise._results.lab import SelectionStudy, SelectionStudyRow


def _measure(question: Question, scenario: Scenario, trial: Trial) -> list[list[float]]:
    """For each method, the values that `_outcome` unpacks."""
    if len(trial.refit) < 2:
        raise FoldwiseError(f"The selection study needs two or more models, but {scenario.name} has one. Give more.")
    measured = []
    for method in question.methods:
        run = trial.cross_validate(question.design(method, scenario))[0]
        chosen = select(question.shown(run), method=method, level=question.level)
        risks = dict(zip(run.models, trial.refit.tolist(), strict=True))
        best = (max if run.metrics[0].higher_is_better else min)(risks.values())
        truth, corrected = risks[chosen.best], chosen.corrected_estimate
        measured.append(
            [
                len(risks),
                any(risks[model] == best for model in chosen.confidence_set),
                len(chosen.confidence_set),
                chosen.estimate - truth,
                np.nan if corrected is None else corrected - truth,
                chosen.interval is not None and chosen.interval.low <= truth <= chosen.interval.high,
            ]
        )
    return measured


def _outcome(scenario: Scenario, method: str, measured: Array) -> SelectionStudyRow:
    candidates, holds_best, set_size, bias, corrected_bias, covers_winner = measured.mean(axis=0).tolist()
    return SelectionStudyRow(
        scenario=scenario.name,
        method=method,
        candidates=round(candidates),
        holds_best=holds_best,
        holds_best_error=monte_carlo_error(measured[:, 1]),
        set_size=set_size,
        bias=bias,
        corrected_bias=defined(corrected_bias),
        covers_winner=covers_winner,
    )


def selection_study(scenarios: Sequence[Scenario], question: Question, replicates: Replicates) -> SelectionStudy:
    rows = tuple(
        _outcome(scenario, method, np.array(measured)[:, index])
        for scenario, measured in zip(scenarios, replicates.of(partial(_measure, question), scenarios), strict=True)
        for index, method in enumerate(question.methods)
    )
    return SelectionStudy(level=question.level, rows=rows, **replicates.fields("selection"))
