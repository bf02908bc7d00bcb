"""A mean and an SD per model, and the run that they make."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.run import Evidence, Run
from foldwise._load.limits import MOST_FOLD_SCORES, check_limit, check_models
from foldwise._load.reader.file_metric import spellings_of, state_metrics
from foldwise._load.reader.options import Options
from foldwise._load.reader.scores import PER_ROW_OPTIONS
from foldwise._load.reader.splits import Design, plan_of_splits
from foldwise._load.reader.table import SourceTable


@dataclass(frozen=True)
class Moments:
    table: SourceTable
    values: Mapping[str, Mapping[str, tuple[float, float]]]  # by metric, then model
    splits: int | None = None
    folds: int | None = None
    ddof: int | None = None
    is_utility: bool = False


def _count(found: Moments, options: Options) -> int:
    folds = options.folds or found.folds
    count = found.splits or (folds and folds * (options.repeats or 1))
    if not count:
        raise FoldwiseError(
            f"{found.table.name} gives a mean and an SD, but not the number of folds behind them. "
            "Pass folds=, with repeats= if the CV was repeated. Better still, save the score of every fold."
        )
    check_limit(found.table.name, count, MOST_FOLD_SCORES, "fold scores", "Check the number of folds.")
    return count


def run_of_moments(found: Moments, options: Options) -> Run:
    source, count = found.table.name, _count(found, options)
    options.refuse(PER_ROW_OPTIONS, source, "a mean and an SD per model")
    options = replace(options, folds=None, repeats=None) if options.test_fraction else options
    plan, assumed = plan_of_splits([("", str(k + 1)) for k in range(count)], Design("splits", found.folds), options)
    message = "The file has only a mean and an SD per model, so models cannot be compared. Save every fold's score."
    notes = [Diagnostic("summary-only", message), *assumed]
    ddof = found.ddof if options.ddof is None else options.ddof
    if ddof is None:
        message = "The SD is taken to divide by the number of folds (ddof=0), the cautious reading. Else pass ddof=1."
        notes.append(Diagnostic("assumed-ddof", message))
    elif ddof > 1:
        raise FoldwiseError(f"ddof is 0 or 1; got {ddof}.")
    known = {
        name: {model: pair for model, pair in pairs.items() if np.isfinite(pair).all()}
        for name, pairs in found.values.items()
    }
    if gaps := [model for name, pairs in found.values.items() for model in pairs if model not in known[name]]:
        notes.append(Diagnostic("missing-scores", f"A mean or SD of {gaps[0]!r} is missing, and so left out."))
    means = {name: {model: np.array(pair[:1]) for model, pair in pairs.items()} for name, pairs in known.items()}
    stated = state_metrics(means, options, source, {}, found.is_utility)
    to_sample_sd = math.sqrt((count - (ddof or 0)) / (count - 1))
    moments: dict[str, dict[str, tuple[float, float]]] = {model: {} for model in known[next(iter(stated))]}
    check_models(source, len(moments))
    for name, entry in stated.items():
        for model, (mean, sd) in known[name].items():
            if sd < 0:
                raise FoldwiseError(f"{source}: the SD of {model!r} is negative ({sd:g}). Correct it.")
            if model in moments:
                moments[model][entry.metric.name] = entry.factor * mean, abs(entry.factor) * sd * to_sample_sd
    return Run(
        plan=plan,
        rows=None,
        metrics=tuple(entry.metric for entry in stated.values()),
        evidence={model: Evidence(moments=pairs) for model, pairs in moments.items()},
        diagnostics=(*notes, *(note for entry in stated.values() for note in entry.notes)),
        metric_aliases=spellings_of(stated),
    )
