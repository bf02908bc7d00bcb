"""foldwise summarize"""

import foldwise as fw
from foldwise._cli.inference import AUTOMATIC, Inference
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source


def summarize(
    *files: str,
    metric: list[str] | None = None,
    source: Source = AS_FOUND,
    inference: Inference = AUTOMATIC,
    output: Output = PLAIN,
) -> None:
    """How good is each model, and how sure is that?

    Parameters
    ----------
    files
        A saved run.
    metric
        A metric to show, in place of those stored. Repeat it for more.
    """
    run = source.run(files, metric[0] if metric else None)
    output.show(fw.summarize(run, metric=metric, **inference.arguments))
