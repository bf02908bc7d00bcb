"""A mean and an SD per model, and the run that they make."""

import math
import re
from dataclasses import replace

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.run import Evidence, Run
from foldwise._load.limits import MOST_FOLD_SCORES, check_limit, check_models
from foldwise._load.reader.builder.file_metric import spellings_of, state_metrics
from foldwise._load.reader.builder.keys import labels_of, model_names
from foldwise._load.reader.builder.scores import PER_ROW_OPTIONS
from foldwise._load.reader.builder.splits import plan_of_splits
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable

_NUMBER = r"[-+\N{MINUS SIGN}]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"
WRITTEN_PAIR = re.compile(rf"({_NUMBER})\s*%?\s*(?:\(?\s*(?:±|\+/-|\+-|\$?\\pm\$?)|\()\s*({_NUMBER})\s*%?\s*\)?\s*%?")


def _written_pair(table: SourceTable, column: str, row: int, text: str, in_percent: bool) -> tuple[float, float]:
    found = WRITTEN_PAIR.fullmatch(text)
    if text and found is None:
        raise FoldwiseError(f"{table.place(row, column)}: {text[:60]!r} is not a mean ± SD. Correct that cell.")
    scale = 0.01 if "%" in text and not in_percent else 1.0
    numbers = found.groups() if found else ("nan", "nan")
    mean, sd = (scale * float(number.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for number in numbers)
    return mean, sd


def _pairs(proposal: Proposal, column: str, count: int) -> list[tuple[float, float]]:
    table, role = proposal.table, proposal.roles[column]
    if role.name == "mean_and_sd":
        in_percent = "%" in (role.metric or role.model or "")
        return [_written_pair(table, column, row, text, in_percent) for row, text in enumerate(table.texts(column))]
    spreads = {it: proposal.roles[it] for it in proposal.having("sd", "standard_error")}
    spread = next(it for it, other in spreads.items() if (other.model, other.metric) == (role.model, role.metric))
    sds = table.numbers(spread) * (math.sqrt(count) if spreads[spread].name == "standard_error" else 1)
    counts = table.numbers(counted) if (counted := proposal.one("count")) else count
    return list(zip(np.where(counts < count, np.nan, table.numbers(column)).tolist(), sds.tolist(), strict=True))


def _gathered(proposal: Proposal, count: int) -> dict[str, dict[str, tuple[float, float]]]:
    """By metric, then model."""
    values: dict[str, dict[str, tuple[float, float]]] = {}
    models, metrics = model_names(proposal), labels_of(proposal, "metric")
    for column in proposal.having("mean", "mean_and_sd"):
        for row, pair in enumerate(_pairs(proposal, column, count)):
            metric, model = proposal.roles[column].metric or metrics[row], proposal.roles[column].model or models[row]
            if model in values.setdefault(metric, {}):
                place = proposal.table.place(row)
                raise FoldwiseError(f"{place}: a duplicate {metric} of {model!r}. Remove it, or pass model=.")
            values[metric][model] = pair
    return values


def _count(proposal: Proposal) -> int:
    table, options, counted = proposal.table, proposal.options, proposal.one("count")
    folds = options.folds or proposal.folds
    count = folds and folds * (options.repeats or 1)
    if counted and table.filled(counted).len():
        count = int(table.numbers(counted).clip(0, 1e18).max())
    if not count:
        raise FoldwiseError(
            f"{proposal.table.name} gives a mean and an SD, but not the number of folds behind them. "
            "Pass folds=, with repeats= if the CV was repeated. Better still, save the score of every fold."
        )
    check_limit(proposal.table.name, count, MOST_FOLD_SCORES, "fold scores", "Check the number of folds.")
    return count


def run_of_moments(proposal: Proposal) -> Run:
    source, options, count = proposal.table.name, proposal.options, _count(proposal)
    options.refuse((*PER_ROW_OPTIONS, "seed"), source, "a mean and an SD per model")
    if options.scheme == "test-set":
        raise FoldwiseError(f"{source} gives a mean and an SD. For a test set, save each seed's score or predictions.")
    proposal.scheme = "splits"
    proposal.options = replace(options, folds=None, repeats=None) if options.test_fraction else options
    values = _gathered(proposal, count)
    plan, assumed = plan_of_splits([("", str(k + 1)) for k in range(count)], proposal)
    message = "The file has only a mean and an SD per model, so models cannot be compared. Save every fold's score."
    notes = [Diagnostic("summary-only", message), *assumed]
    ddof = proposal.ddof if options.ddof is None else options.ddof
    if ddof is None:
        message = "The SD is taken to divide by the number of folds (ddof=0), the cautious reading. Else pass ddof=1."
        notes.append(Diagnostic("assumed-ddof", message))
    elif ddof > 1:
        raise FoldwiseError(f"ddof is 0 or 1; got {ddof}.")
    known = {
        name: {model: pair for model, pair in pairs.items() if np.isfinite(pair).all()}
        for name, pairs in values.items()
    }
    if gaps := [model for name, pairs in values.items() for model in pairs if model not in known[name]]:
        notes.append(
            Diagnostic(
                "missing-scores",
                f"A mean or SD of {gaps[0]!r} is missing, or rests on fewer folds, and so is left out.",
            )
        )
    means = {name: {model: np.array(pair[:1]) for model, pair in pairs.items()} for name, pairs in known.items()}
    stated = state_metrics(means, proposal)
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
