"""The one-standard-error rule: the simplest candidate that is nearly as good as the winner."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError, listing, unknown
from foldwise._core.run import Run
from foldwise._core.view import View, means_by
from foldwise._inference.selection.candidates import Candidates


def simplicity_order(run: Run, simplicity: Any) -> list[str] | None:
    """The models, simplest first: as given, or else as the run recorded. The order is never guessed."""
    if simplicity is None:
        recorded = [name for name in run.simplicity if name in run.evidence]
        return recorded if sorted(recorded) == sorted(run.models) else None
    if isinstance(simplicity, str | set | frozenset) or not isinstance(simplicity, Iterable):
        raise FoldwiseError(f"simplicity must be a list of the model names, simplest first; got {simplicity!r}.")
    counts = Counter(str(name) for name in simplicity)
    for name, count in counts.items():
        if name not in run.evidence and name not in run.failures:
            raise unknown("model in simplicity:", name, run.models)
        if count > 1:
            raise FoldwiseError(f"simplicity lists {name!r} {count} times. List each model once, simplest first.")
    if missing := [repr(model) for model in run.models if model not in counts]:
        raise FoldwiseError(f"simplicity leaves out {listing(missing)}. List every model, simplest first.")
    return [name for name in counts if name in run.evidence]


def naive_se(view: View) -> float:
    """The SE of the fold scores as glmnet takes it, weighted by fold size; with repeats, the mean of theirs.

    Where the folds give none, it is that of the rows. NaN if there is neither.
    """
    plan = view.plan
    if any(part.published is not None for part in view.parts):
        return math.nan if view.is_difference else view.score_moments[1] / math.sqrt(plan.n_splits / plan.n_repeats)
    sizes = np.ones(plan.n_splits) if plan.test_sizes is None else plan.test_sizes
    if view.run.cell_weights is not None:
        sizes = np.bincount(plan.cell_split, view.run.cell_weights, plan.n_splits)
    used = sizes > 0
    repeats = (plan.split_draw if plan.traits.partitions else np.zeros(plan.n_splits, np.intp))[used]
    scores, sizes, folds = view.scores[used], sizes[used], np.bincount(repeats)
    if folds.min() > 1 and not plan.traits.hides_folds and np.isfinite(scores).all():
        squares = (scores - means_by(repeats, scores, sizes, len(folds))[repeats]) ** 2
        return float(np.sqrt(means_by(repeats, squares, sizes, len(folds)) / (folds - 1)).mean())
    if not view.has_units:
        return math.nan
    units = view.on(view.run).units  # a view of its own, so that many candidates do not all keep their rows
    return math.sqrt(units.spread / units.count)


def simplest_within(candidates: Candidates, errors: Sequence[float]) -> str | None:
    """The first candidate that lies no further behind the winner than its entry of `errors`."""
    if np.isnan(errors).any():
        return None
    # Accuracies move in steps, so a candidate can lie exactly one SE behind: rounding must not decide.
    return candidates.views[int(np.argmax(candidates.shortfalls <= np.array(errors) * (1 + 1e-12)))].model
