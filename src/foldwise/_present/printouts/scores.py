"""The scores behind a summary, where the run has no folds to describe: a test set, or bootstrap resamples."""

from collections.abc import Iterator
from statistics import stdev

from foldwise._core.view import ModelView
from foldwise._present.blocks import Block, Text, TextTable
from foldwise._present.numbers import number
from foldwise._results.summary import Summary, SummaryRow

BOOTSTRAP_DETAILS = {
    "apparent": ("apparent", "the score of the fit to all the rows, on those same rows."),
    "optimism": ("optimism", "a fit's score on its own resample less that on all the rows, on average."),
    "out_of_bag": ("out of bag", "the score on the rows that a resample left out."),
    "no_information": ("no information", "the score if predictions were dealt to the rows at random."),
}


def _table(summary: Summary, header: list[str], cells: list[tuple[SummaryRow, list[str]]]) -> TextTable:
    keys = ["model", "metric"] if len(summary._metrics) > 1 else ["model"]
    lines = [[row.model, row.metric][: len(keys)] + values for row, values in cells]
    return TextTable([*keys, *header], lines, len(keys))


def seed_scores(summary: Summary, row: SummaryRow) -> list[float]:
    """On one test set, the score of each training."""
    metric = next(metric for metric in summary._metrics if metric.name == row.metric)
    return [training.score_moments[0] for training in ModelView(summary._run, metric, row.model).trainings]


def on_test_set(summary: Summary) -> Iterator[Block]:
    def described(row: SummaryRow) -> list[str]:
        scores = seed_scores(summary, row)
        if row.mean is None:
            return [str(len(scores)), *"----"]
        spread = stdev(scores) if len(scores) > 1 else None
        return [str(len(scores)), *map(number, (row.mean, spread, min(scores), max(scores)))]

    if summary._run.has_seeds:
        header = ["seeds", "mean", "seed SD", "least", "greatest"]
        yield _table(summary, header, [(row, described(row)) for row in summary.rows])
        yield Text("seed SD: the spread between trainings on these rows, not the error of their mean.", "note")
    elif bare := [row for row in summary.rows if row.interval is None]:
        yield _table(summary, ["score"], [(row, [number(row.mean)]) for row in bare])


def on_resamples(summary: Summary) -> Iterator[Block]:
    details = [row.interval.details if row.interval else {"out_of_bag": row.mean} for row in summary.rows]
    shown = [name for name in BOOTSTRAP_DETAILS if any(name in each for each in details)]
    cells = [[number(each.get(name)) for name in shown] for each in details]
    yield _table(summary, [BOOTSTRAP_DETAILS[name][0] for name in shown], list(zip(summary.rows, cells, strict=True)))
    yield from (Text(": ".join(BOOTSTRAP_DETAILS[name]), "detail") for name in shown)
