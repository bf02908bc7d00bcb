"""How well risks order the times of events. The conventions for ties are those of R's survival package.

A pair counts if one row has the event while the other is still followed, or is censored at that very time. Tied
risks count one half.
"""

import numpy as np

from foldwise._core.metrics.base import Influence, Sample, undefined
from foldwise._core.metrics.follow_up import FollowUp
from foldwise._core.metrics.pairs import count_pairs
from foldwise._core.types import Array


def _concordant_share(sample: Sample, *kinds: tuple[Array, Array, Array]) -> Influence:
    """Each kind of pair has a key, and a factor of its weight for the earlier row and for the later."""
    shares, concordant, paired = sample.shares, np.zeros(len(sample.y)), np.zeros(len(sample.y))
    for key, first, second in kinds:
        right, every = count_pairs(key, sample.predicted, first * shares, second * shares)
        concordant += first * right.later + second * right.earlier
        paired += first * every.later + second * every.earlier
    total = shares @ paired / 2
    if not total > 0:
        return undefined(sample)
    value = float(shares @ concordant / (2 * total))
    return value, (concordant - value * paired) / total


def harrell(sample: Sample) -> Influence:
    """A competing event ends follow-up, as censoring does: this is the concordance of the cause-specific hazard."""
    is_event = sample.y["event"] == 1
    step = np.unique(sample.y["time"], return_inverse=True)[1]
    return _concordant_share(sample, (2 * step + ~is_event, is_event, np.ones(len(step))))


def uno(horizon: float, sample: Sample) -> Influence:
    """Events up to the horizon, each pair weighted by the inverse of its chance to be seen, which is taken as known.

    A row with a competing event will never have the event, so it also pairs with later ones.
    """
    follow_up = FollowUp(sample)
    step, competes = follow_up.step, follow_up.event > 1
    inverse = follow_up.inverse_before(step)
    cases = follow_up.cases(horizon) * inverse
    kinds: list[tuple[Array, Array, Array]] = [(2 * step + (follow_up.event == 0), cases * inverse, np.ones(len(step)))]
    if competes.any():
        kinds.append((2 * (step.max() - step) + competes, cases, competes * inverse))
    return _concordant_share(sample, *kinds)


def of_censoring(horizon: float, sample: Sample) -> Influence:
    """How well the risks foretell censoring before the horizon: one half, if the weights are to hold."""
    is_lost = (sample.y["event"] == 0) & (sample.y["time"] <= horizon)
    step = np.unique(sample.y["time"], return_inverse=True)[1]
    return _concordant_share(sample, (step, is_lost, np.ones(len(step))))


def trials(horizon: float | None, sample: Sample, value: float) -> float:
    """As for the AUC of the events against all the rows, with more for the pairs of two events."""
    is_event = (sample.y["event"] == 1) & (sample.y["time"] <= (np.inf if horizon is None else horizon))
    events, rows = sample.effective_rows(is_event), sample.effective_rows(np.ones(len(is_event), bool))
    return events * (rows + events) / (1 + (rows / 2 - 1) * ((1 - value) / (2 - value) + value / (1 + value)))
