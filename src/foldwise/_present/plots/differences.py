"""Paired differences, against zero and the margin."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from foldwise._core.errors import FoldwiseError
from foldwise._present.plots.forest import MOST_NAMED, Line, forest
from foldwise._present.plots.style import (
    GREEN,
    INK,
    REFERENCE,
    VERMILION,
    Key,
    doubts_key,
    interval_in_words,
    short,
    short_names,
)
from foldwise._present.printouts.gate import gate_in_words
from foldwise._present.printouts.interval import variation_in_words, verdict_in_words
from foldwise._results.gate import Gate
from foldwise._results.interval import Comparison, Comparisons

MINUS = "\N{MINUS SIGN}"


def _line(pair: Comparison, name: str, sign: int = 1) -> Line:
    low, high = sorted([sign * pair.low, sign * pair.high])
    return Line(name, sign * pair.estimate, (low, high), look="plain" if low <= 0 <= high else "marked")


def _named(*pairs: Comparison) -> list[Line]:
    names = short_names([model for pair in pairs for model in (pair.a, pair.b)], 34)
    return [_line(pair, f"{names[pair.a]} {MINUS} {names[pair.b]}") for pair in pairs]


def _draw(ax: Axes, lines: Sequence[Line], first: Comparison, title: str, doubts: Key) -> None:
    better = {True: "right", False: "left", None: ""}[first._metric.higher_is_better]
    zero = ax.axvline(0, color=INK, linewidth=1, zorder=2)
    key: Key = [(zero, "no difference" + (f"; {better} of it, the first model is better" if better else ""))]
    if first.margin:
        band = ax.axvspan(-first.margin, first.margin, color=GREEN, alpha=0.15, linewidth=0)
        key.append((band, f"within the margin of ±{first.margin:g}"))
    ax.use_sticky_edges = False
    bars = interval_in_words([first])
    is_mixed = any(line.look == "plain" for line in lines)
    meanings = {"plain": bars, "marked": "the same, clear of zero" if is_mixed else bars}
    forest(ax, lines, meanings, title=title, x=f"difference in {first._metric.label}", more=key + doubts)


def one_difference(ax: Axes, pair: Comparison) -> None:
    _draw(ax, _named(pair), pair, verdict_in_words(replace(pair, a=short(pair.a), b=short(pair.b))), doubts_key(pair))


def subgroup_differences(ax: Axes, pair: Comparison) -> None:
    """No subgroup is marked for clearing zero: that alone is no finding."""
    if not pair.subgroups:
        raise FoldwiseError("This result has no subgroups. Plot compare(run, a, b, by=labels).")
    lines = [replace(line := _named(pair)[0], name=f"{line.name}: all", look="marked")]
    lines += [replace(_line(part, label), look="plain") for label, part in pair.subgroups.items()]
    meanings = {"plain": interval_in_words(list(pair.subgroups.values())), "marked": "all rows"}
    ax.axvline(pair.estimate, linestyle=":", **REFERENCE)
    key: Key = [(ax.axvline(0, color=INK, linewidth=1, zorder=2), "no difference"), *doubts_key(pair)]
    x = f"difference in {pair._metric.describe()}"
    forest(ax, lines, meanings, title=variation_in_words(pair), x=x, order="subgroup", more=key)


def gate_difference(ax: Axes, gate: Gate) -> None:
    """The gate has one edge: the margin on the worse side."""
    pair = gate.comparison
    is_left = pair._metric.higher_is_better
    edge = ax.axvline(-gate.margin if is_left else gate.margin, color=VERMILION, linewidth=1.5, linestyle="--")
    sides = ("right", "left") if is_left else ("left", "right")
    key: Key = [
        (ax.axvline(0, color=INK, linewidth=1, zorder=1), "no difference"),
        (edge, "the margin: a bar wholly {} of it passes, wholly {} of it fails".format(*sides)),
        *doubts_key(gate),
    ]
    title = gate_in_words(replace(gate, new=short(gate.new), old=short(gate.old)))
    lines, meanings = [replace(_named(pair)[0], look="plain")], {"plain": interval_in_words([pair])}
    forest(ax, lines, meanings, title=title, x=f"difference in {pair._metric.label}", more=key)


def leading_order(pairs: Comparisons) -> list[str]:
    """The models, best first."""
    lead: Counter[str] = Counter()
    for pair in pairs:
        gain = pair.estimate if pair._metric.higher_is_better else -pair.estimate
        lead.update({pair.a: gain, pair.b: -gain if pairs.baseline is None else 0})
    return [model for model, _ in lead.most_common()]


def all_differences(ax: Axes, pairs: Comparisons) -> None:
    """Where pairs are too many to name, those with the baseline or the leading model."""
    if len(pairs) <= MOST_NAMED:
        lines, title = _named(*pairs), "Differences, each pair on its own"
    else:
        leader, *others = sorted(leading_order(pairs), key=lambda model: model != pairs.baseline)
        by_model = {pair.a: _line(pair, pair.a) for pair in pairs if pair.b == leader}
        by_model |= {pair.b: _line(pair, pair.b, -1) for pair in pairs if pair.a == leader}
        lines = [by_model[model] for model in others]
        title = f"Each model {MINUS} {short_names([leader, *others], 40)[leader]}, pair by pair"
    _draw(ax, lines, pairs[0], title, doubts_key(pairs))
