"""`rank` reads its own source, so it stands above both reading and inference."""

from collections.abc import Mapping
from typing import Any

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_level
from foldwise._core.run import Run
from foldwise._inference.many.rank import ranking_of
from foldwise._results.ranking import Ranking


def ranking_from(source: Any, options: Mapping[str, Any], metric: Any, level: float, by: str | None = None) -> Ranking:
    """`options` are those of `read`."""
    from foldwise._load.reader.data_sets import read_data_sets  # loads polars

    level = check_level(level)
    name = metric if isinstance(metric, str | None) else getattr(metric, "name", None)
    found = read_data_sets(source, {**options, "metric": name}, by)
    if isinstance(found, Run):
        raise FoldwiseError(
            "This is one run, and its folds are no data sets. Give several, or use compare_all or select."
        )
    return ranking_of(found, metric, options.get("higher_is_better"), level)


def rank(source: Any, *, metric: Any = None, higher_is_better: bool | None = None, level: float = 0.95) -> Ranking:
    """Which models do better over many data sets?

    It gives mean ranks, Friedman's test, Wilcoxon's test of each pair with Holm's adjustment, Nemenyi's critical
    difference, and wins, ties and losses. Where a data set has folds or tested rows, a win there counts only if its
    own interval excludes 0. A model that lacks a score somewhere is named, and not ranked. It takes up to 200 models.

    Parameters
    ----------
    source : dict of Runs, path or data frame
        A run or a result file for each data set, by name; a folder of result files; or one long or wide table, with
        a score per data set and model, or with a column "dataset" beside anything that `read` takes.
    metric : str or Metric, optional
        The one to rank by, or the name of an unnamed one. By default the runs' main one.
    higher_is_better : bool, optional
        The direction of a metric that foldwise does not know. It is never guessed.
    level : float
        The confidence level.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import foldwise as fw
    >>> table = {"dataset": ["iris", "wine", "cars"], "ridge": [3.1, 0.7, 12], "tree": [3.4, 0.9, 15]}
    >>> fw.rank(table, metric="rmse").mean_ranks
    {'ridge': 1.0, 'tree': 2.0}
    """
    return ranking_from(source, {"higher_is_better": higher_is_better}, metric, level)
