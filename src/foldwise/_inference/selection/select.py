"""Which candidate could be the best, and how good is the winner really?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._diagnostics import Diagnostic, distinct
from foldwise._inference.choose import options_of
from foldwise._inference.estimate import NoSpreadError
from foldwise._inference.interval import Asking
from foldwise._inference.selection.confidence_set import p_values_of_best, uses_bootstrap
from foldwise._inference.selection.guarantee import guarantee
from foldwise._inference.selection.lineup import Lineup, line_up
from foldwise._inference.selection.luck import winners_luck
from foldwise._inference.selection.one_se import naive_se, simplest_within, simplicity_order
from foldwise._inputs import check_seed
from foldwise._results.base import defined
from foldwise._results.interval import Interval
from foldwise._results.selection import Candidate, Selection
from foldwise._run import Run


def _worsened(lineup: Lineup, value: float, by: float) -> float:
    return float(np.clip(value + lineup.sign * by, *lineup.views[0].metric.bounds))


def _winners_interval(
    asking: Asking, lineup: Lineup, method: str, options: Mapping[str, Any], luck: float | None, miss_each: float
) -> Interval:
    """The winner's own interval, with its worse limit moved to allow for the choice."""
    best, side = lineup.views[lineup.winner], "high" if lineup.sign > 0 else "low"
    method = "auto" if lineup.method.paired_only else method

    def missing_in(miss: float) -> Interval:
        return Asking(asking.run, 1 - miss, asking.doubts).interval(best, method, **options)

    plain = asking.interval(best, method, **options)
    widened = f"{plain._caveat}; it is widened to hold for whichever candidate won (Bonferroni)"
    if "loss_range" in options:  # a proof needs both sides
        return replace(missing_in(miss_each), level=asking.level, _caveat=widened)
    if len(lineup.views) == 1:
        return plain
    if luck is None:
        limit = getattr(missing_in((1 - asking.level) / len(lineup.views)), side)
        return replace(plain, **{side: limit}, _caveat=widened)
    moved: dict[str, Any] = {name: _worsened(lineup, getattr(plain, name), luck) for name in ("estimate", side)}
    caveat = f"{plain._caveat}; its estimate and worse limit are moved by the winner's luck"
    return replace(plain, **moved, heuristic=True, _caveat=caveat)


def _what_is_lost(lineup: Lineup) -> list[Diagnostic]:
    if len(lineup.views) == 1:
        return [Diagnostic("one-candidate", "Only one distinct candidate can be ranked, so nothing was chosen.")]
    if lineup.has_rows:
        return []
    message = (
        "With fold scores alone, the winner's luck cannot be removed, so its score is too good, and fewer "
        "candidates can be ruled out. Save each row's prediction, or evaluate the search with a built-in metric."
    )
    unpaired = "A mean and SD cannot be paired, so each pair is given the largest variance possible. Give fold scores."
    return [Diagnostic("scores-only", message), *([Diagnostic("unpaired", unpaired)] if lineup.is_unpaired else [])]


def _candidates(asking: Asking, lineup: Lineup, p_values: Sequence[float]) -> list[Candidate]:
    return [
        Candidate(
            model=view.model,
            estimate=float(lineup.estimates[index]),
            naive_se=defined(naive_se(view)),
            p_value=p_value,
            in_set=p_value >= 1 - asking.level,
            duplicates=lineup.twins[view.model],
        )
        for index, (view, p_value) in enumerate(zip(lineup.views, p_values, strict=True))
    ]


def _one_se_choices(lineup: Lineup) -> tuple[str | None, str | None]:
    count, winner = len(lineup.views), lineup.winner
    return (
        simplest_within(lineup, [naive_se(lineup.views[winner])] * count),
        simplest_within(lineup, [naive_se(lineup.difference(index, winner)) for index in range(count)]),
    )


def select(
    run: Run,
    *,
    metric: Any = None,
    method: str = "auto",
    level: float = 0.95,
    simplicity: Sequence[str] | None = None,
    loss_range: tuple[float, float] | None = None,
    epsilon: float | None = None,
    random_state: int | None = 0,
) -> Selection:
    """The winner, the candidates that cannot be ruled out, and the winner's score with its luck removed.

    The `confidence_set` holds the best candidate with probability about `level`; `method` gives the variance
    of each pair and the target. `simplicity` lists the models, simplest first, for the one-SE rules.
    `loss_range` is the least and greatest loss possible, for `excess_risk_bound`, and `epsilon` asks how many
    rows would bring that bound below it. `random_state` seeds the two bootstraps.

    All of it assumes that the candidates were fixed before any score on these rows was seen. It is too
    hopeful after an adaptive search, or if poor candidates were deleted. With fitted models, a part of
    the luck remains.

    >>> import foldwise as fw
    >>> run = fw.from_scores({"a": [8, 10, 9, 13, 10], "b": [9, 9, 10, 12, 11], "c": [15, 18, 16, 21, 19]})
    >>> fw.select(run).confidence_set
    ('a', 'b')
    """
    asking = Asking(run, level)
    for_set, for_luck = np.random.default_rng(check_seed(random_state)).spawn(2)
    order = simplicity_order(run, simplicity)
    lineup = line_up(asking, order or run.models, metric, method)
    options = {"loss_range": loss_range} if "loss_range" in options_of(lineup.method) else {}
    # Which candidates fail or coincide depends on the data, so a proof must count them all.
    miss_each = (1 - asking.level) / len({*run.models, *run.failures})
    proved = guarantee(lineup, loss_range, miss_each)
    candidates = _candidates(asking, lineup, p_values_of_best(asking, lineup, options, for_set))
    luck = winners_luck(lineup, for_luck)
    try:
        interval = _winners_interval(asking, lineup, method, options, luck, miss_each)
        doubts = interval.diagnostics
    except NoSpreadError as error:
        interval, doubts = None, (Diagnostic("zero-variance", str(error)),)
    one_se, one_se_paired = _one_se_choices(lineup) if order else (None, None)

    best = candidates[lineup.winner]
    ranked = sorted(candidates, key=lambda candidate: lineup.sign * candidate.estimate)
    result = Selection(
        metric=lineup.views[0].metric.name,
        best=best.model,
        confidence_set=tuple(name for item in ranked if item.in_set for name in (item.model, *item.duplicates)),
        estimate=best.estimate,
        corrected_estimate=None if luck is None else _worsened(lineup, best.estimate, luck),
        interval=interval,
        one_se=one_se,
        one_se_paired=one_se_paired,
        excess_risk_bound=proved.bound,
        no_bound_reason=proved.reason,
        level=asking.level,
        method=lineup.method.id,
        adjustment="bootstrap" if uses_bootstrap(lineup) else "holm",
        target=lineup.method.target,
        heuristic=lineup.method.heuristic or uses_bootstrap(lineup),
        candidates=tuple(ranked),
        not_ranked=lineup.left_out,
        diagnostics=distinct(asking.doubts, lineup.diagnostics, _what_is_lost(lineup), doubts, proved.diagnostics),
        _run=run,
        _metric=lineup.views[0].metric,
        _simplicity=tuple(item.model for item in candidates) if order else None,
        _scale=proved.scale,
    )
    return result if epsilon is None else replace(result, epsilon=epsilon, rows_for_epsilon=result.rows_needed(epsilon))
