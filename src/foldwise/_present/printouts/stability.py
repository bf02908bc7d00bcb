"""The printout of a stability check."""

from collections.abc import Iterator

from foldwise._present.blocks import Block, Text, TextTable
from foldwise._present.numbers import number
from foldwise._present.printouts import printout
from foldwise._results.stability import Stability

_VERDICTS = {
    "stable": "The fits of {} settle as the data grow.",
    "unstable": "The fits of {} settle slowly or not at all over these sizes.",
    "undecided": "Cannot tell whether the fits of {} settle. Try a wider range of sizes.",
}


@printout.register
def _stability(result: Stability) -> Iterator[Block]:
    yield Text(_VERDICTS[result.verdict].format(result.model), "answer")
    values = zip(result.sizes, result.distance, result.distance_se, result.mean_loss, strict=True)
    lines = [[f"{size:,}", number(distance, 3), number(se, 2), number(loss)] for size, distance, se, loss in values]
    yield TextTable(["rows", "distance", "its SE", result.metric], lines, text_columns=0)
    if result.slope is not None:
        slope = f"Slope of log distance on log size: {number(result.slope, 2)} (SE {number(result.slope_se, 1)})."
        yield Text(f"{slope} A linear model has about -0.5; 0 is no settling.")
    yield Text(
        f"Distance: the mean absolute gap in {result._metric.label} between a fold model and a reference "
        "fit trained on other rows, on rows that neither has seen.",
        "note",
    )
    yield Text("This is a diagnostic, not a proof: it shows nothing beyond these sizes.", "note")
