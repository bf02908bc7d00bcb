"""foldwise summarize"""

import foldwise as fw
from foldwise._cli.inference import AUTOMATIC, Inference
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source
from foldwise._core.inputs import check_width
from foldwise._present.printouts.rows_needed import width_in_words


def summarize(
    *files: str,
    metric: list[str] | None = None,
    by: str | None = None,
    width: float | None = None,
    source: Source = AS_FOUND,
    inference: Inference = AUTOMATIC,
    output: Output = PLAIN,
) -> None:
    """How good is each model, and how sure is that?

    Example: foldwise summarize --scores 8,10,9,13,10 --explain

    Parameters
    ----------
    files
        Fold scores, out-of-fold predictions or losses, or a saved run; - is standard input. Several files,
        one per model, are joined.
    metric
        A metric to show, in place of those stored. Repeat it for more.
    by
        A column of subgroups to report on, in a file with a line per tested row; or horizon, for forecasts.
    width
        Also say about how many rows would give an interval of this width.
    """
    width = None if width is None else check_width(width)
    run, subgroups = source.run_by(files, metric[0] if metric else None, by)
    summary = fw.summarize(run, metric=metric, by=subgroups, **inference.arguments)
    output.show(summary)
    if width is not None:
        output.add(width_in_words(row.interval, width) for row in summary.rows if row.interval)
