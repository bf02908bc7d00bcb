"""foldwise rank"""

from foldwise._cli.data_sets import read_options, speaking_of_flags
from foldwise._cli.output import PLAIN, Output
from foldwise._cli.source import AS_FOUND, Source


def rank(
    *files: str,
    metric: str | None = None,
    by: str | None = None,
    level: float = 0.95,
    source: Source = AS_FOUND,
    output: Output = PLAIN,
) -> None:
    """Which models do better over many data sets?

    Example: foldwise rank results/ --metric accuracy --plot ranks.png --output table.tex --table-only

    Parameters
    ----------
    files
        A long or wide table of many data sets, a folder of result files, or a result file for each data set.
    metric
        The metric to rank by, or the name of an unnamed one.
    by
        The column that names the data set, if it is not called dataset.
    level
        The confidence level.
    """
    from foldwise._rank import ranking_from

    with speaking_of_flags():
        ranking = ranking_from(list(files), read_options(files, source), metric, level, by)
    output.show(ranking)
