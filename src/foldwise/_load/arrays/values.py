"""The sign and range of scores and losses that come with a metric's name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.metrics.base import Metric
from foldwise._core.metrics.ranges import known_range
from foldwise._core.metrics.resolve import check_within, for_classes, named, resolve
from foldwise._core.types import Array


def stated_metric(
    metric: Any, values: Mapping[str, Array], higher_is_better: bool | None = None
) -> tuple[Metric, dict[str, Array], tuple[Diagnostic, ...]]:
    """The metric that `values` are said to be, and those values with a negated loss made positive.

    `higher_is_better` describes the values as given. NaN is passed over.
    """
    name = metric if isinstance(metric, str) else resolve(metric).name
    found = named(name) if isinstance(metric, str) else resolve(metric)
    least = min(np.nanmin(array, initial=np.inf) for array in values.values())
    most = max(np.nanmax(array, initial=-np.inf) for array in values.values())
    says_negated = name.lower().startswith("neg_")
    is_loss = found.higher_is_better is False and found.bounds[0] == 0
    diagnostics: tuple[Diagnostic, ...] = ()
    if least < 0 and most <= 0 and (is_loss or says_negated) and found.higher_is_better is not True:
        values = {model: 0.0 - array for model, array in values.items()}
        least, most = -most, -least
        if not found.built_in:
            found = replace(found, name=name[4:] if says_negated else name, higher_is_better=False)
        if not says_negated:
            message = f"Every {name} was negative, so it was read as a negated loss and is shown positive."
            diagnostics = (Diagnostic("negated-loss", message),)
    elif higher_is_better is not None and isinstance(metric, str):
        found = named(name, higher_is_better)
    if isinstance(metric, str) and not found.built_in:
        found = replace(found, bounds=known_range(name, least, most))
    found = for_classes(found, 3 if most > 1 else 2)
    remedy = "If these are percentages, divide them by 100; if it is another metric, give its name."
    for model, array in values.items():
        check_within(array, found.bounds, f"The {found.name} of {model!r}", remedy)
    return found, dict(values), diagnostics
