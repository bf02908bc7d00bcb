"""foldwise pool"""

from collections.abc import Sequence
from typing import Any

from foldwise._cli.data_sets import read_options, speaking_of_flags
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source
from foldwise._core.errors import FoldwiseError
from foldwise._core.score_table import ScoreTable


def _places(files: Sequence[str], metric: str | None, by: str | None, source: Source) -> tuple[Any, Any]:
    """One run with the centre of each row, or a run for each data set."""
    from foldwise._load.reader.data_sets import read_data_sets

    if by is not None or source.groups is not None:
        return source.run_by(files, metric, by)
    found = read_data_sets(list(files), read_options(files, source) | {"metric": metric})
    if isinstance(found, ScoreTable):
        raise FoldwiseError(
            "One score per data set has no error to weigh it by. Give the folds or rows of each, or use rank."
        )
    return found, None


def pool(
    *files_and_models: str,
    by: str | None = None,
    metric: str | None = None,
    level: float = 0.95,
    source: Source = AS_FOUND,
    output: Output = PLAIN,
) -> None:
    """How good is a model over many centres, and what should a new one expect?

    Example: foldwise pool predictions.csv --by hospital --metric roc_auc --plot forest.png

    Parameters
    ----------
    files_and_models
        FILE [A [B]]: tested rows with --by, a saved run that leaves one group out, or a folder or several files with
        a result for each centre. With A and B, their difference is pooled.
    by
        The column that names the centre, in a file with a line per tested row.
    metric
        The metric to pool, in place of the run's main one.
    level
        The confidence level.
    """
    from foldwise._inference.many.pool import pool as pool_places

    files, models = source.split(files_and_models)
    if len(models) > 2:
        raise FoldwiseError("Name one model after the file, or two to pool their difference.")
    with speaking_of_flags():
        places, centres = _places(files, metric, by, source)
        pooled = pool_places(places, *models, by=centres, metric=metric, level=level)
    output.show(pooled)
