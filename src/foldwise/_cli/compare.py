"""foldwise compare"""

import foldwise as fw
from foldwise._cli.inference import AUTOMATIC, Inference
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source
from foldwise._core.errors import FoldwiseError


def compare(
    *files_and_models: str,
    metric: str | None = None,
    margin: float | None = None,
    source: Source = AS_FOUND,
    inference: Inference = AUTOMATIC,
    output: Output = PLAIN,
) -> None:
    """Is model A really better than model B?

    Parameters
    ----------
    files_and_models
        FILE A B. Without A and B, all pairs are compared.
    metric
        The metric to compare on, in place of the run's main one.
    margin
        The smallest difference that matters, in the metric's own units.
    """
    files, models = source.split(files_and_models)
    if len(models) not in (0, 2):
        raise FoldwiseError("Name two models after the file, or none to compare all pairs.")
    run = source.run(files, metric)
    options = {"metric": metric, "margin": margin, **inference.arguments}
    output.show(fw.compare(run, models[0], models[1], **options) if models else fw.compare_all(run, **options))
