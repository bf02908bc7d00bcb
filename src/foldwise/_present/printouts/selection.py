"""The printout of a selection."""

from collections.abc import Iterator

from foldwise._core.errors import listing
from foldwise._core.words import counted
from foldwise._present.blocks import Block, Text, TextTable
from foldwise._present.numbers import number, p_value, percent, to_precision
from foldwise._present.printouts import printout
from foldwise._present.printouts.interval import design_line, method_line, target_line
from foldwise._present.printouts.run import race_note
from foldwise._present.wording import ADJUSTMENTS, interval_name
from foldwise._results.selection import Candidate, Selection

_MOST_SHOWN = 15


def _winner(selection: Selection) -> list[str]:
    interval, count = selection.interval, len(selection.candidates)
    subject = f"{selection.best} scored best of {count:,} candidates" if count > 1 else selection.best
    subject += f", {selection._metric.describe()}"
    if interval is None:
        return [f"{subject}: {number(selection.estimate)}"]
    values = [selection.estimate, selection.corrected_estimate or 0.0, interval.low, interval.high]
    raw, corrected, low, high = to_precision(values, interval.high - interval.low)
    limits = f"{interval_name(selection.level)} {low} to {high}"
    if count == 1:
        return [f"{subject}: {raw}, {limits}"]
    if selection.corrected_estimate is None:
        return [f"{subject}: {raw}", f"Allowing for its having been picked: {limits}"]
    return [f"{subject}: {raw}", f"With its luck removed: {corrected}, {limits}"]


def winner_and_set(selection: Selection) -> Iterator[Text]:
    yield from (Text(words, "answer") for words in _winner(selection))
    members, count = sum(item.in_set for item in selection.candidates), len(selection.candidates)
    ruled_out = f"ruled out as the best, at {percent(selection.level)}"
    if members > 1:
        yield Text(f"{members} of {count} cannot be {ruled_out}. That does not show that they are equal.", "answer")
    elif count > 1:
        yield Text(f"Every other ranked candidate is {ruled_out}.", "answer")


def _table(selection: Selection) -> Iterator[Block]:
    def line(item: Candidate) -> list[str]:
        name = f"{item.model} (+{counted(len(item.duplicates), 'duplicate')})" if item.duplicates else item.model
        status = "winner" if item.model == selection.best else "could be best" if item.in_set else "ruled out"
        return [name, status, number(item.estimate), number(item.naive_se, 2), p_value(item.p_value)]

    shown, rest = selection.candidates[:_MOST_SHOWN], selection.candidates[_MOST_SHOWN:]
    yield TextTable(["candidate", "status", selection.metric, "naive SE", "p"], [line(item) for item in shown], 2)
    if rest:
        members = sum(item.in_set for item in rest)
        yield Text(f"And {len(rest):,} more, of which {members:,} could be best: see to_frame().", "note")
    if selection._run.plan.n_repeats > 1:
        yield Text("The naive SE is that of one repeat, averaged over the repeats. It gives no interval.", "note")


def one_se_choices(selection: Selection) -> list[Text]:
    rules = {"of the winner's score": selection.one_se, "of its difference from the winner": selection.one_se_paired}
    return [Text(f"Simplest within one naive SE {rule}: {name}") for rule, name in rules.items() if name]


def _bound(selection: Selection) -> Text:
    if selection.excess_risk_bound is None or selection._scale is None:
        return Text(f"No excess risk bound: {selection.no_bound_reason}.", "note")
    words = (
        f"Excess risk bound: with probability {percent(selection.level)} or more, the winner is within "
        f"{number(selection.excess_risk_bound, 3)} of the best."
    )
    if not selection._run.plan.traits.fixed_models:
        words += " It bounds the fold-trained models, not the refit."
    if selection.excess_risk_bound >= selection._scale.span:
        words += f" It is vacuous: no two losses differ by more than {selection._scale.span:g}."
    if (rows := selection.rows_for_epsilon) is not None:
        words += f" To bring it below {selection.epsilon:g} takes {counted(rows, 'row')} (Hoeffding)."
    return Text(words)


@printout.register
def _selection(selection: Selection) -> Iterator[Block]:
    yield from winner_and_set(selection)
    if len(selection.candidates) > 1:
        yield from _table(selection)
    if selection.not_ranked:
        yield Text(f"Not ranked: {listing(selection.not_ranked)}.")
    yield from race_note(selection._run)
    yield from one_se_choices(selection)
    yield _bound(selection)
    yield target_line(selection.target, selection._run, several=True)
    caveat = "it assumes that the candidates were fixed before any score was seen"
    yield method_line(f"{selection.method} with {ADJUSTMENTS[selection.adjustment]}", selection.heuristic, caveat)
    yield design_line(selection._run, selection._metric)
