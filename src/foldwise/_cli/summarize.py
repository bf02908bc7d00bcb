"""foldwise summarize"""

import foldwise as fw
from foldwise._cli.inference import AUTOMATIC, Inference
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source


def summarize(
    *files: str,
    metric: list[str] | None = None,
    by: str | None = None,
    source: Source = AS_FOUND,
    inference: Inference = AUTOMATIC,
    output: Output = PLAIN,
) -> None:
    """How good is each model, and how sure is that?

    Parameters
    ----------
    files
        Fold scores, out-of-fold predictions or losses, or a saved run; - is standard input. Several files,
        one per model, are joined.
    metric
        A metric to show, in place of those stored. Repeat it for more.
    by
        A column of subgroups to report on, in a file with a line per tested row; or horizon, for forecasts.
    """
    run, subgroups = source.run_by(files, metric[0] if metric else None, by)
    output.show(fw.summarize(run, metric=metric, by=subgroups, **inference.arguments))
