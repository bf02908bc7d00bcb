"""The printout of a learning curve."""

from collections.abc import Iterator

from foldwise._present.blocks import Block, Text, TextTable
from foldwise._present.printouts import printout
from foldwise._present.printouts.interval import footing, metric_note
from foldwise._present.wording import estimate_in_words, interval_name, rounded
from foldwise._results.learning_curve import LearningCurve


def _answer(curve: LearningCurve, model: str) -> Text:
    words = f"{estimate_in_words(curve.intervals[model][-1], model)} with {curve.sizes[-1]:,} rows"
    if curve.projected_sizes and curve.projected_sizes[-1] > curve.sizes[-1]:
        estimate, limits = rounded(curve.projections[model][-1])
        words += f"; extrapolated to {curve.projected_sizes[-1]:,}, {estimate} ({limits})"
    return Text(f"{words}.", "answer")


@printout.register
def _learning_curve(curve: LearningCurve) -> Iterator[Block]:
    yield from (_answer(curve, model) for model in curve.intervals)
    lines = [
        [model, "extrapolated" if size > curve.sizes[-1] else "measured", f"{size:,}", *rounded(each)]
        for model, measured in curve.intervals.items()
        for size, each in zip(
            curve.sizes + curve.projected_sizes, measured + curve.projections.get(model, ()), strict=True
        )
    ]
    yield TextTable(["model", "basis", "rows", "estimate", interval_name(curve.level)], lines, text_columns=2)
    if curve.projected_sizes:
        yield Text(
            "An extrapolation is a heuristic. It holds if the curve goes on as it has, and the new rows are like "
            f"these. It goes no further than {curve.most_rows:,} rows.",
            "note",
        )
    yield Text("All sizes are tested on the same rows, so their intervals move together.", "detail")
    first, *_ = intervals = next(iter(curve.intervals.values()))
    if refits := [(size, each) for size, each in zip(curve.sizes, intervals, strict=True) if each.target == "refit"]:
        yield Text(
            f"From {refits[0][0]:,} rows on, the fits have four fifths of all the rows, and the interval is that of "
            f"evaluate, for the refit (method: {refits[0][1].method}).",
            "detail",
        )
    several = len(curve.intervals) > 1
    yield from footing(first.method, first.heuristic, first._caveat, curve.target, curve._run, first._metric, several)
    yield from metric_note(first._metric, curve._run)
