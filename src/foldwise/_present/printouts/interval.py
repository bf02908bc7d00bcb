"""The printouts of an interval and of comparisons, and the lines on target, method and design that others share."""

from collections.abc import Iterator, Sequence

from foldwise._core.errors import listing
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._core.types import Estimand
from foldwise._present.blocks import Block, Text, TextTable
from foldwise._present.numbers import p_equals, p_value
from foldwise._present.printouts import printout
from foldwise._present.printouts.rows_needed import ASSUMPTION, look_nested, outlook, outlook_cell
from foldwise._present.wording import estimate_in_words, interval_name, part_noun, rounded, target_in_words
from foldwise._results.interval import BayesianComparison, Comparison, Comparisons, Interval, IntervalEstimate


def target_line(target: Estimand, run: Run, several: bool) -> Text:
    return Text(f"About: {target_in_words(target, run, several)} (target: {target}).")


def method_line(method: str, heuristic: bool, caveat: str) -> Text:
    return Text(f"Method: {method}, {'a heuristic' if heuristic else 'not a heuristic'}; {caveat}.")


def design_line(run: Run, metric: Metric) -> Text:
    return Text(f"Design: {run.describe(metric)}.")


def about(result: IntervalEstimate, several: bool) -> Iterator[Text]:
    yield target_line(result.target, result._run, several)
    yield method_line(result.method, result.heuristic, result._caveat)


def metric_note(metric: Metric, run: Run) -> Iterator[Text]:
    """It describes foldwise's own arithmetic, so numbers that were computed elsewhere get none."""
    if metric.note and run.cell_y is not None:
        yield Text(metric.note, "note")


def what_to_buy(results: Sequence[IntervalEstimate]) -> Iterator[Text]:
    """With several trainings, whether rows or seeds limit each interval."""
    for more, other in (("seeds", "rows"), ("rows", "seeds")):
        if limited := [result for result in results if result.limited_by == more]:
            names = listing(result.model for result in limited if isinstance(result, Interval))
            which = "the interval" if len(results) == 1 else f"the intervals of {names}"
            yield Text(f"More {more} would shorten {which} more than more {other} would.")


def closing_lines(result: IntervalEstimate) -> Iterator[Text]:
    yield from what_to_buy([result])
    yield from about(result, several=isinstance(result, Comparison))
    yield design_line(result._run, result._metric)
    yield from metric_note(result._metric, result._run)


@printout.register
def _interval(interval: Interval) -> Iterator[Block]:
    yield Text(estimate_in_words(interval, interval.model), "answer")
    yield from closing_lines(interval)


def verdict_in_words(pair: Comparison) -> str:
    if pair.verdict == "equivalent":
        return f"They are equivalent: the whole interval lies within the margin of {pair.margin:g}."
    if pair.verdict == "undecided":
        if pair.low > 0 or pair.high < 0:
            return "They differ, but this does not show which is better."
        return "Cannot tell them apart, which does not show that they are equal."
    words = f"{pair.a} is {pair.verdict} than {pair.b}"
    if not pair.margin:
        return f"{words}."
    if min(abs(pair.low), abs(pair.high)) > pair.margin:
        return f"{words}, by more than the margin of {pair.margin:g}."
    return f"{words}, though perhaps by less than the margin of {pair.margin:g}."


def difference(pair: Comparison) -> Iterator[Text]:
    """The difference, the verdict, and any probabilities."""
    yield Text(f"{estimate_in_words(pair, f'{pair.a} - {pair.b}')} ({p_equals(pair.p_value)})", "answer")
    yield Text(verdict_in_words(pair), "answer")
    if pair.verdict == "undecided" and pair.low <= 0 <= pair.high:
        yield Text(outlook(pair))
    if isinstance(pair, BayesianComparison):
        within = f", within the margin {pair.p_equivalent:.3f}" if pair.margin else ""
        yield Text(f"Probability that {pair.a} is worse {pair.p_worse:.3f}{within}, better {pair.p_better:.3f}.")


def _nested_hint(*pairs: Comparison) -> Iterator[Text]:
    if nested := next((pair for pair in pairs if pair.verdict == "undecided" and look_nested(pair)), None):
        yield Text(
            f"If {nested.a} and {nested.b} are one learner with and without some features, added_value (foldwise "
            "added-value) tests whether those add anything, with far more power."
        )


def variation_in_words(pair: Comparison) -> str:
    if (p := pair.heterogeneity_p_value) is None:
        return "It takes two subgroups with an interval to test whether the difference varies."
    if p < 1 - pair.level:
        return f"The difference varies between the subgroups ({p_equals(p)})."
    return f"No sign that the difference varies between the subgroups ({p_equals(p)})."


def subgroup_differences(pair: Comparison) -> Iterator[Block]:
    if not pair.subgroups:
        return
    lines = [
        [label, f"{part._run.rows.count:,}" if part._run.rows else "-", *rounded(part), p_value(part.adjusted_p_value)]
        for label, part in pair.subgroups.items()
    ]
    yield Text(variation_in_words(pair), "answer")
    yield TextTable(
        [part_noun(next(iter(pair.subgroups.values()))), "rows", "difference", interval_name(pair.level), "Holm p"],
        lines,
    )
    yield Text(
        "A difference that shows in one subgroup and not in another is no finding: only the test of variation is. "
        "That test (Welch's) is a heuristic here, since it takes the subgroups as independent.",
        "note",
    )


@printout.register
def _comparison(pair: Comparison) -> Iterator[Block]:
    yield from difference(pair)
    yield from _nested_hint(pair)
    yield from subgroup_differences(pair)
    yield from closing_lines(pair)


@printout.register
def _comparisons(pairs: Comparisons) -> Iterator[Block]:
    apart = sum((pair.adjusted_p_value or 0) < 1 - pairs.level for pair in pairs)
    lines = [
        [pair.a, pair.b, pair.verdict, *rounded(pair), p_value(pair.p_value), p_value(pair.adjusted_p_value)]
        for pair in pairs
    ]
    header, needs = ["a", "b", "a is", "a - b", interval_name(pairs.level), "p", "Holm p"], [*map(outlook_cell, pairs)]
    if is_open := set(needs) != {"-"}:
        header, lines = [*header, "rows needed"], [[*line, need] for line, need in zip(lines, needs, strict=True)]
    differ = "pairs differ" if pairs.baseline is None else f"models differ from {pairs.baseline}"
    yield Text(f"{pairs[0]._metric.describe()}: {apart} of {len(pairs)} {differ} after Holm's adjustment.", "answer")
    yield TextTable(header, lines, text_columns=3)
    yield Text("Each interval and verdict is for its pair alone. Holm p allows for looking at all these pairs.", "note")
    if is_open:
        yield Text(f"Rows needed, a heuristic: so many in all would probably decide a pair, if {ASSUMPTION}.", "note")
    yield from _nested_hint(*pairs)
    yield from closing_lines(pairs[0])
