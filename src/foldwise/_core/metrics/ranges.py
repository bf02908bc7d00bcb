"""The ranges of well-known metrics that foldwise does not compute."""

import math
import re

from foldwise._core.metrics.base import NON_NEGATIVE, UNBOUNDED, UNIT

_NEVER_NEGATIVE = re.compile(
    r"rmsle|msle|[sw]?mape|mdape|wape|mase|rmsse|medae|mdae|maxerror|crps|ece|perplexity|wer"
    r"|(root)?(mean|median)(squared?|absolute)(log|logarithmic|percentage|scaled)?error"
    r"|(meanpinball|huber|hinge)loss|(positive|negative)?likelihoodratio"
)
_SHARES = re.compile(
    r"(f1|fbeta|precision|recall|jaccard|rocauc)(micro|macro|weighted|samples|ovr|ovo)*|m?iou|dice|ndcg|mrr"
    r"|topkaccuracy|(rand|homogeneity|completeness|vmeasure|normalizedmutualinfo|fowlkesmallows)"
)
_AT_MOST_ONE = re.compile(r"explainedvariance|d2\w*|(cohen)?kappa|adjusted(rand|mutualinfo)")


def known_range(name: str, least: float = 0.0, most: float = 0.0) -> tuple[float, float]:
    """Values from `least` to `most` that pass an end, as percentages do, show that the name means something else."""
    spelled = re.sub(r"^neg_|_scorer?$|[\W_]", "", name.lower())
    ranges = {_NEVER_NEGATIVE: NON_NEGATIVE, _SHARES: UNIT, _AT_MOST_ONE: (-math.inf, 1.0)}
    low, high = next((bounds for names, bounds in ranges.items() if names.fullmatch(spelled)), UNBOUNDED)
    return low if least >= low else -math.inf, high if most <= high else math.inf
