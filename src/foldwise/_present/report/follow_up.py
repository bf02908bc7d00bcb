"""What a report says about a censored outcome. All counts are of rows, whatever their weights."""

from collections.abc import Iterable, Iterator

import numpy as np

from foldwise._core.metrics.base import Metric, Sample, written
from foldwise._core.metrics.follow_up import FollowUp
from foldwise._core.run import Run
from foldwise._core.targets.censored import Censored
from foldwise._core.words import counted
from foldwise._present.numbers import number


def _horizons(run: Run, metrics: Iterable[Metric]) -> list[float]:
    found = {metric.horizon for metric in metrics} | {run.usual_horizon(*metrics)}
    return sorted(horizon for horizon in found if horizon is not None)


def follow_up_facts(run: Run, metrics: tuple[Metric, ...]) -> Iterator[tuple[str, str]]:
    """Of the tested rows. The median is left out where the reverse Kaplan-Meier curve does not fall to one half."""
    y = run.rows.seen.y if run.rows is not None and isinstance(run.target, Censored) else None
    if y is None:
        return
    follow_up, (censored, events, competing) = FollowUp(Sample(y, y)), np.bincount(y["event"].clip(max=2), minlength=3)
    others = f", {counted(competing, 'competing event')}" if competing else ""
    yield "Outcomes", f"{counted(events, 'event')}{others} and {censored:,} censored"
    halved = follow_up.times[follow_up.uncensored[1:] <= 0.5 + 1e-12]
    median = f"median {number(halved[0])} by reverse Kaplan-Meier, " if len(halved) else ""
    yield "Follow-up", f"{median}longest {number(follow_up.times[-1])}"
    for horizon in _horizons(run, metrics):
        cases, beyond = int(follow_up.cases(horizon).sum()), np.count_nonzero(y["time"] > horizon)
        estimator = "Aalen-Johansen" if competing else "Kaplan-Meier"
        risk = f" ({estimator} risk {follow_up.incidence(horizon)[0]:.1%})" if follow_up.reaches(horizon) else ""
        yield f"By time {written(horizon)}", f"{counted(cases, 'event')}{risk}, with {beyond:,} still at risk"


def follow_up_sentences(run: Run, metrics: tuple[Metric, ...]) -> Iterator[str]:
    if not (facts := list(follow_up_facts(run, metrics))):
        return
    (_, outcomes), (_, follow_up), *horizons = facts
    yield f"The outcomes were {outcomes} (follow-up: {follow_up}). [AUTHOR: give the unit of time and its origin]"
    yield from (f"{when} there had been {what}." for when, what in horizons)


def censoring_sentences(run: Run, metrics: tuple[Metric, ...]) -> Iterator[str]:
    """How the metrics treat censoring, for the methods paragraph."""
    if run.cell_y is None or not isinstance(run.target, Censored):
        return
    names, competes = {metric.name for metric in metrics}, run.cell_y["event"].max() > 1
    if "concordance" in names:
        others = ", and took competing events as censored" if competes else ""
        yield f"Harrell's concordance counted tied risks as one half{others}."
    if _horizons(run, metrics):
        yield (
            "At a horizon, observations were weighted by the inverse of the Kaplan-Meier probability of remaining "
            "uncensored, which assumes that censoring is independent of the outcome and of the predictors."
        )
        if competes:
            yield "There, those with a competing event counted as never having the event."
