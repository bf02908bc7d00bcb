"""foldwise gate"""

import foldwise as fw
from foldwise._cli.inference import AUTOMATIC, Inference
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source
from foldwise._core.errors import FoldwiseError

_STATUS = {"pass": 0, "fail": 1, "undecided": 3}


def gate(
    *files_and_models: str,
    margin: float,
    metric: str | None = None,
    source: Source = AS_FOUND,
    inference: Inference = AUTOMATIC,
    output: Output = PLAIN,
) -> int:
    """May NEW replace OLD? Exit status 0: pass, 1: fail, 3: cannot tell.

    Example: foldwise gate predictions.csv new old --margin 0.005

    Parameters
    ----------
    files_and_models
        FILE NEW OLD.
    margin
        How much worse NEW may be, in the metric's own units.
    metric
        The metric to compare on, in place of the run's main one.
    """
    files, models = source.split(files_and_models)
    if len(models) != 2:
        raise FoldwiseError("Name the new model and then the old one, as in: foldwise gate FILE NEW OLD --margin 0.01.")
    run = source.run(files, metric)
    result = fw.gate(run, models[0], models[1], margin=margin, metric=metric, **inference.arguments)
    output.show(result)
    return _STATUS[result.verdict]
