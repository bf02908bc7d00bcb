"""Does a difference vary between subgroups?"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from foldwise._results.interval import Comparison


def heterogeneity(parts: Sequence[Comparison]) -> float | None:
    """The p-value of Welch's (1951) test that the differences are equal. It takes the subgroups as independent."""
    known = [part for part in parts if 0 < part.standard_error < math.inf]
    if (count := len(known)) < 2:
        return None
    estimates, ses, dfs = np.transpose(
        [(p.estimate, p.standard_error, p.degrees_of_freedom or math.inf) for p in known]
    )
    shares = (ses.min() / ses) ** 2
    shares /= shares.sum()
    scatter = float((((estimates - shares @ estimates) / ses) ** 2).sum())
    roughness = float(((1 - shares) ** 2 / dfs).sum()) / (count**2 - 1)
    if not roughness:
        return float(special.chdtrc(count - 1, scatter))
    statistic = scatter / (count - 1) / (1 + 2 * (count - 2) * roughness)
    return float(special.fdtrc(count - 1, 1 / (3 * roughness), statistic))
