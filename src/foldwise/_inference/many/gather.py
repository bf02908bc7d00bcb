"""The centres of one run, or the runs of several data sets, made ready to pool."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._core.view import view_of
from foldwise._inference.checks.design import doubts_about_run
from foldwise._inference.interval import CheckedRun
from foldwise._inference.many.centres import Centre, answer_of, centre_of
from foldwise._inference.many.data_sets import quoted, shared_metric, told_once
from foldwise._inference.subgroups import cut_by, is_held_out_whole, view_within, without_groups_of

_OF_ONE_CENTRE = ("pooled-auc", "no-interval")  # a centre's other doubts concern its own interval, which keeps them


@dataclass(frozen=True, kw_only=True)
class Gathered:
    noun: str
    runs: Mapping[str, Run]
    centres: Mapping[str, Centre]
    variances: Array
    left_out: Mapping[str, str]
    diagnostics: Sequence[Diagnostic]
    least_se: float = 0.0  # in the metric's units
    were_seen: bool = False


def _models(run: Run, model: str | None, other: str | None) -> list[str]:
    models = [run.find_model(model), *([] if other is None else [run.find_model(other)])]
    if len(set(models)) < len(models):
        raise FoldwiseError(f"Cannot compare {model!r} with itself. Name two different models, or one.")
    return models


def of_data_sets(runs: Mapping[str, Run], model: str | None, other: str | None, metric: Any, level: float) -> Gathered:
    if model is None and len({name for run in runs.values() for name in run.models}) > 1:
        raise FoldwiseError(
            f"Name the model to pool, one of: {quoted(dict.fromkeys(m for r in runs.values() for m in r.models))}."
        )
    for name in (str(name) for name in (model, other) if name is not None):
        if 0 < len(lacking := [place for place, run in runs.items() if name not in run.models]) < len(runs):
            raise FoldwiseError(f"{name!r} is missing in {quoted(lacking)}. Evaluate it there, or leave those out.")
    centres = {}
    for name, found in shared_metric(runs, metric).items():
        run = runs[name]
        try:
            centres[name] = centre_of(CheckedRun(run, level), view_of(run.main, found, *_models(run, model, other)))
        except FoldwiseError as error:
            raise FoldwiseError(f"Data set {name!r}: {error}") from error
    return Gathered(
        noun="data set",
        runs=runs,
        centres=centres,
        variances=np.array([centre.variance for centre in centres.values()]),
        left_out={},
        diagnostics=told_once({name: centre.diagnostics for name, centre in centres.items()}, "data set"),
    )


def of_centres(run: Run, by: Any, model: str | None, other: str | None, metric: Any, level: float) -> Gathered:
    models, found = _models(run, model, other), run.find_metric(metric)
    for own in view_of(run.main, found, *models).parts:
        own.require_evidence()
    whole, parts = without_groups_of(run, by), cut_by(run, by, level)
    centres, left_out = {}, {}
    for name, part in parts.items():
        try:
            centres[name] = centre_of(*view_within(part, name, found, *models))
        except FoldwiseError as error:
            outcomes = part.run.rows.outcome_counts if part.run.rows else {}
            is_uniform = np.count_nonzero(list(outcomes.values())) == 1
            left_out[name] = f"All its rows have the same {run.target.outcome_noun}." if is_uniform else str(error)
    # The mean over all centres cannot be surer than the run's own answer for these, which counts what they share.
    checked, least_se = CheckedRun(whole, level), 0.0
    doubts = list(checked.doubts)
    with suppress(FoldwiseError):
        overall = answer_of(checked, view_of(whole.main, replace(found, per_fold=False), *models))
        doubts, least_se = list(overall.diagnostics), overall.standard_error
    leaks = [item for item in doubts_about_run(run) if item.code == "groups-span-folds"]
    of_each = {name: [item for item in c.diagnostics if item.code in _OF_ONE_CENTRE] for name, c in centres.items()}
    return Gathered(
        noun="centre",
        runs={"all": run},
        centres=centres,
        variances=np.array([centre.row_variance for centre in centres.values()]),
        left_out=left_out,
        # That the outcome differs between folds is what leaving centres out is meant to show.
        diagnostics=[*leaks, *(item for item in doubts if item.code != "sorted-target"), *told_once(of_each, "centre")],
        were_seen=not run.plan.traits.fixed_models and not all(map(is_held_out_whole, (p.run for p in parts.values()))),
        least_se=least_se,
    )
