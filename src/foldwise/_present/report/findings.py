"""Everything that a run's evidence can answer, and why it cannot answer the rest."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_margin
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._inference.choose import find_method
from foldwise._inference.compare import compare, compare_all
from foldwise._inference.selection.select import select
from foldwise._inference.summary import summarize
from foldwise._results.interval import Comparisons, Interval
from foldwise._results.selection import Selection
from foldwise._results.summary import Summary

MOST_COMPARED = 6  # beyond it a table of all pairs says less than the confidence set
BOOTSTRAP_SEED = 0


@dataclass(frozen=True, kw_only=True)
class Findings:
    summary: Summary
    pairs: Comparisons | None
    selection: Selection | None
    obstacles: tuple[str, ...]  # why `pairs` or `selection` is missing
    options: Mapping[str, Any]  # of the method
    other_pairs: tuple[Comparisons, ...] = ()  # on the further metrics

    @property
    def pairs_by_metric(self) -> tuple[Comparisons, ...]:
        return (*([self.pairs] if self.pairs else ()), *self.other_pairs)

    @property
    def run(self) -> Run:
        return self.summary._run

    @property
    def metric(self) -> Metric:
        """The one that models are compared on."""
        return self.summary._metrics[0]

    @property
    def intervals(self) -> list[Interval]:
        return [row.interval for row in self.summary.rows if row.interval]

    @property
    def has_set(self) -> bool:
        """Whether there was a choice: duplicates and partial scores can leave one candidate."""
        return self.selection is not None and len(self.selection.candidates) > 1

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        parts = (self.summary, *self.pairs_by_metric, self.selection)
        return distinct(*(part.diagnostics for part in parts if part is not None))


def _select(run: Run, metric: Metric, level: float) -> Selection:
    """The report shows no excess risk bound, so it leaves out the doubts that concern that bound alone."""
    selection = select(run, metric=metric, level=level, random_state=BOOTSTRAP_SEED)
    kept = (item for item in selection.diagnostics if item.code not in ("stratified-folds", "unknown-fold-origin"))
    return replace(selection, diagnostics=tuple(kept))


def find_out(
    run: Run, *, metric: Any, method: str, level: float, by: Any, margin: float | None, options: Mapping[str, Any]
) -> Findings:
    """A bad argument is refused. A question that the evidence cannot answer is left open."""
    named = find_method(method)
    is_test = named is not None and named.paired_only
    margin = None if margin is None else check_margin(margin)
    how = {"method": method, **options}
    summary = summarize(run, metric=metric, level=level, by=by, **({} if is_test else how))
    main, count = summary._metrics[0], len(run.models)
    pairs, selection, obstacles = None, None, []
    if 2 <= count <= MOST_COMPARED or is_test:
        try:
            pairs = compare_all(run, metric=main, level=level, margin=margin, **how)
            if by is not None and len(pairs) == 1:
                within = compare(run, pairs[0].a, pairs[0].b, metric=main, level=level, margin=margin, by=by, **how)
                pairs = replace(
                    pairs, comparisons=(within,), diagnostics=distinct(pairs.diagnostics, within.diagnostics)
                )
        except FoldwiseError as error:
            if is_test:
                raise
            obstacles.append(str(error))
    others = []
    for metric in summary._metrics[1:] if pairs else ():
        with suppress(FoldwiseError):  # its table of intervals says what is lacking
            others.append(compare_all(run, metric=metric, level=level, **how))
    if count > 2:
        try:
            selection = _select(run, main, level)
        except FoldwiseError as error:
            obstacles.append(str(error))
    return Findings(
        summary=summary,
        pairs=pairs,
        selection=selection,
        obstacles=tuple(dict.fromkeys(obstacles)),
        options=options,
        other_pairs=tuple(others),
    )
