"""foldwise compare"""

import foldwise as fw
from foldwise._cli.inference import AUTOMATIC, Inference
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_width
from foldwise._present.printouts.rows_needed import width_in_words


def compare(
    *files_and_models: str,
    metric: str | None = None,
    margin: float | None = None,
    by: str | None = None,
    baseline: str | None = None,
    width: float | None = None,
    source: Source = AS_FOUND,
    inference: Inference = AUTOMATIC,
    output: Output = PLAIN,
) -> None:
    """Is model A really better than model B?

    Example: foldwise compare predictions.csv new old --metric brier

    Parameters
    ----------
    files_and_models
        FILE A B. Without A and B, all pairs are compared.
    metric
        The metric to compare on, in place of the run's main one.
    margin
        The smallest difference that matters, in the metric's own units.
    by
        A column of subgroups. It adds the difference within each, and a test of whether it varies.
    baseline
        In place of A and B: compare every other model with this one.
    width
        Also say about how many rows would give an interval of this width.
    """
    files, models = source.split(files_and_models)
    if len(models) not in (0, 2):
        raise FoldwiseError("Name two models after the file, or none to compare all pairs.")
    if baseline is not None and (models or by is not None):
        raise FoldwiseError("--baseline compares every model with one. Leave out the two models and --by.")
    width = None if width is None else check_width(width)
    run, subgroups = source.run_by(files, metric, by)
    if by is not None and not models:
        models = run.models
        if len(models) != 2:
            raise FoldwiseError("--by compares two models. Name them after the file.")
    options = {"metric": metric, "margin": margin, **inference.arguments}
    result = (
        fw.compare(run, models[0], models[1], by=subgroups, **options)
        if models
        else fw.compare_all(run, baseline=baseline, **options)
    )
    output.show(result)
    if width is not None:
        output.add(width_in_words(pair, width) for pair in (result if isinstance(result, fw.Comparisons) else [result]))
