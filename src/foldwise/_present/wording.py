"""The words that printouts, figures and the report share."""

from typing import NamedTuple

from foldwise._core.run import Run
from foldwise._core.types import Estimand
from foldwise._present.numbers import percent, to_precision
from foldwise._results.interval import Comparison, IntervalEstimate


class TargetWords(NamedTuple):
    figure: str
    printout: str
    paper: str


TARGETS: dict[Estimand, TargetWords] = {
    "refit": TargetWords(
        "the refitted model",
        "{subject} refitted on all the data, scored on {fresh} like these",
        "the performance of a model refitted on all the data",
    ),
    "fold_models": TargetWords(
        "the fitted fold models",
        "the models fitted during the run, not a refit, scored on {fresh} like these",
        "the mean performance of the models fitted during validation, not that of a final refit",
    ),
    "procedure": TargetWords(
        "the average fit",
        "the average over training sets of this size, not any one fit of {subject}",
        "the expected performance over training sets of this size, not that of any one fitted model",
    ),
    "fixed_model": TargetWords(
        "the model as trained",
        "{subject} exactly as it was trained, scored on {fresh} like these",
        "the performance of each model exactly as it was trained",
    ),
    "seed_average": TargetWords(
        "the average over seeds",
        "the average over trainings of {subject} with new seeds on the same training set, scored on {fresh} like these",
        "the mean performance over trainings with different random seeds on the same training set",
    ),
}
ADJUSTMENTS = {"bootstrap": "a multiplier bootstrap", "holm": "Holm's adjustment over all pairs"}


def unit_of(run: Run) -> str | None:
    """What the intervals take as independent, where the run says."""
    if run.is_timed:
        return "time"
    return None if run.rows is None else "group" if run.has_groups else "row"


def target_in_words(target: Estimand, run: Run, several: bool) -> str:
    """What an interval is about."""
    fresh = {"time": "later rows", "group": "rows of new groups"}.get(unit_of(run) or "", "new rows")
    words = TARGETS[target].printout.format(subject="each model" if several else "the model", fresh=fresh)
    if run.plan.traits.fixed_models and run.rows is None:
        return words.replace("new rows like these", "these very test rows")
    return f"{words}, on average over training seeds" if run.has_seeds and not run.plan.traits.fixed_models else words


def part_noun(part: IntervalEstimate | None) -> str:
    """What the parts of a run were cut by."""
    horizons = None if part is None or part._run.rows is None else part._run.rows.horizon
    return "horizon" if horizons is not None and horizons.min() == horizons.max() else "subgroup"


def how_good(count: int) -> str:
    return "How good is the model?" if count == 1 else "How good is each model?"


def interval_name(level: float) -> str:
    return f"{percent(level)} interval"


def rounded(result: IntervalEstimate) -> tuple[str, str]:
    """The estimate and "low to high", to the digits that the interval supports. A difference shows its sign."""
    values = [result.estimate, result.low, result.high]
    estimate, low, high = to_precision(values, result.high - result.low, signed=isinstance(result, Comparison))
    return estimate, f"{low} to {high}"


def estimate_in_words(result: IntervalEstimate, subject: str) -> str:
    estimate, limits = rounded(result)
    return f"{subject}, {result._metric.describe()}: {estimate}, {interval_name(result.level)} {limits}"
