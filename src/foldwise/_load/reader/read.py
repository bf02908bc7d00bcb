"""A Run from results that people already have: source, then table, then schema, then run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError, listing, suggesting_keywords
from foldwise._core.horizons import HORIZON
from foldwise._core.provenance import provenance
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._core.words import counted
from foldwise._load.combine import combine
from foldwise._load.reader.builder import run_of
from foldwise._load.reader.builder.row_runs import with_main_metric
from foldwise._load.reader.fitted import is_fitted, read_fitted
from foldwise._load.reader.history import scaled_metric
from foldwise._load.reader.layouts import LAYOUTS, propose
from foldwise._load.reader.options import NAMES, Options
from foldwise._load.reader.proposal import Choice, Guess, Proposal, written
from foldwise._load.reader.schemas import schema_of_reading
from foldwise._load.reader.sources.files import is_file, open_file
from foldwise._load.reader.sources.objects import table_of_object
from foldwise._load.reader.table import SourceTable

Opened = Sequence[tuple[str | None, Any]]  # each source, with the name of its model if there are several


@suggesting_keywords
def read(
    source: Any,
    *,
    metric: str | None = None,
    higher_is_better: bool | None = None,
    percent: bool | None = None,
    ddof: int | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    scheme: str | None = None,
    test_fraction: float | None = None,
    test_sizes: Any = None,
    layout: str | None = None,
    model: str | Sequence[str] | None = None,
    fold: str | None = None,
    repeat: str | None = None,
    seed: str | None = None,
    row: str | None = None,
    target: str | None = None,
    event: str | None = None,
    predictions: str | Sequence[str] | None = None,
    values: str | Sequence[str] | None = None,
    groups: str | None = None,
    time: str | None = None,
    series: str | None = None,
    cutoff: str | None = None,
    sample_weight: str | None = None,
    drop: str | Sequence[str] | None = None,
    pos_label: Any = None,
    classes: Any = None,
    history: Any = None,
    dataset: Any = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Run:
    """Make a run from fold scores, out-of-fold predictions or losses that were saved earlier.

    `run.schema` gives the role of every column, and each assumption is among `run.diagnostics`. A file cannot
    prove that its values are out of fold, nor a table of scores that its models shared their folds. Every option may
    be left out, and overrides a guess.

    Parameters
    ----------
    source : path, data frame, dict, fitted search, or several of these
        CSV, Excel, Parquet, JSON, Markdown or a saved run; "-" is standard input. Also the dict of `cross_validate`,
        an Optuna study, and a fitted `RFECV`, `ElasticNetCV` or `LassoCV`. Several, one per model, come as a list or
        as a dict by name, and are joined on their row ids or fold labels.
    metric : str
        The main metric, or the name of an unnamed one.
    higher_is_better : bool
        The direction of a metric that foldwise does not know.
    percent : bool
        Whether the scores run from 0 to 100.
    ddof : int
        A published SD divides by the folds less this: 0 or 1.
    folds, repeats : int
        Whether 15 splits are 15 folds or 3 repeats of 5. Scores lie repeat by repeat.
    scheme : str
        "kfold", "leave-one-out", "subsampling", "bootstrap", "forward", "repeat-means" or "test-set".
    test_fraction : float
        The share of rows that a random subsample tests.
    test_sizes : array-like
        The rows of each fold.
    layout : str
        Such as "long", "wide" or "predictions"; docs/files.md lists them.
    model : str or list
        The columns that name the model.
    fold, repeat, row : str
        The columns that name the fold, the repeat and the row.
    seed : str
        The column of training seeds: several trainings of a model on the same folds or test set.
    target, event : str
        The column of true values. With `event`, the status as in `survival`, it is the follow-up time.
    predictions, values : str or list
        The columns of predictions, and of scores or losses.
    groups, time, series, cutoff, sample_weight : str
        The columns that hold these, as in `from_losses`.
    drop : str or list
        Columns to leave out.
    pos_label, classes
        The positive class, and all the classes.
    history : path or data frame
        For mase and rmsse: the series' past values, under the same names of columns as the forecasts.
    dataset
        The data set to read, in a file of several.
    where : dict
        The rows to keep, such as {"iter": 0}.
    sheet : str or int
        The sheet of a workbook, or the table of a Markdown file.
    encoding, separator, decimal : str
        How a text file is written, such as "cp1251", ";" and ",".
    dates : str
        "day-first", "month-first" or "year-first", where 01/02/2024 leaves it open.

    Returns
    -------
    Run

    Examples
    --------
    >>> import foldwise as fw
    >>> run = fw.read({"fold": [1, 2, 3], "ridge_rmse": [3.1, 2.9, 3.3], "tree_rmse": [4.0, 3.6, 4.4]})
    >>> run.models, run.metrics[0].name
    (('ridge', 'tree'), 'rmse')
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    return read_with_subgroups(source, Options.of(options))[0]


def _is_whole_source(entry: object) -> bool:
    return is_file(entry) or isinstance(entry, Run) or hasattr(entry, "columns") or is_fitted(entry)


def _file_names(paths: Sequence[Any]) -> list[str]:
    """Each file's stem, or its folder's name, or as much more as tells them apart."""
    pure = [
        PurePath(path) if isinstance(path, str | os.PathLike) else PurePath(f"model {at}")
        for at, path in enumerate(paths, 1)
    ]
    choices = ([path.stem for path in pure], [path.parent.name for path in pure], list(map(str, pure)))
    return next((names for names in choices if all(names) and len(set(names)) == len(names)), choices[-1])


def _sources(source: Any) -> list[tuple[str | None, Any]]:
    """Each with the name of its model, if there are several."""
    if isinstance(source, Mapping) and source and all(map(_is_whole_source, source.values())):
        return [(str(name), entry) for name, entry in source.items()]
    if isinstance(source, list | tuple) and source and all(map(_is_whole_source, source)):
        return list(zip(_file_names(source), source, strict=True)) if len(source) > 1 else [(None, source[0])]
    return [(None, source)]


def _opened(source: Any, label: str | None, options: Options) -> Any:
    """A table, a saved run or a fitted object."""
    if isinstance(source, Run) or is_fitted(source):
        return source
    name = repr(label) if label else f"the {type(source).__name__}"
    return open_file(source, options) if is_file(source) else table_of_object(source, name, options)


def open_sources(source: Any, options: Options) -> Opened:
    return [(label, _opened(entry, label, options)) for label, entry in _sources(source)]


def _understood(run: Run, proposals: Sequence[Proposal]) -> str:
    models = f"{counted(len(run.models), 'model')} ({listing(map(repr, run.models), 3)})"
    metrics = listing((f"{metric.name} ({metric.direction})" for metric in run.metrics), 4)
    layouts = " and ".join(dict.fromkeys(LAYOUTS[proposal.layout].title for proposal in proposals))
    sentence = f"Read {proposals[0].table.name} as {layouts}: {models}; {metrics}; {run.describe()}"
    if run.rows is None and proposals[0].scheme == "splits" and run.plan.traits.partitions:
        sentence += " (the file does not name its splitter)"
    if run.target.positive is not None:
        sentence += f"; the positive class is {run.target.classes[run.target.positive]!r}"
    return " ".join([f"{sentence}.", *proposals[0].table.remarks])


def _read_as(opened: Opened, options: Options, choice: Choice) -> Run:
    return read_opened(opened, replace(options, **choice), [])[0]


def read_opened(opened: Opened, options: Options, proposals: list[Proposal]) -> tuple[Run, Array | None]:
    """`proposals` receives how each table is understood, so that it is known even if reading stops."""
    if runs := [entry for _, entry in opened if isinstance(entry, Run)]:
        if len(runs) < len(opened):
            raise FoldwiseError("A saved run cannot be joined with tables. Give only tables, or only saved runs.")
        options.refuse(
            [name for name in (*NAMES, "by") if name != "metric"], "a saved run", "its own folds and metrics"
        )
        return with_main_metric(combine(*runs) if len(runs) > 1 else runs[0], options.metric), None
    asked, options = options, options if options.history is None else replace(options, metric="mae")
    for _, entry in opened:
        if isinstance(entry, SourceTable):
            proposals.append(Proposal(entry, options))
            propose(proposals[-1])
        else:
            proposals.append(read_fitted(entry, options))
    run, subgroups = run_of(proposals, [label for label, _ in opened if label is not None])
    if asked.history is not None:
        run = with_main_metric(run, scaled_metric(proposals[0], asked))
    understood, doubts = _understood(run, proposals), (*proposals[0].table.notes, *run.diagnostics)
    order = {"simplicity": list(run.simplicity)} if run.simplicity else {}
    return replace(
        run,
        diagnostics=distinct(Diagnostic(doubt.code, doubt.message) for doubt in doubts),
        readings=(understood,),
        rivals={
            written(choice): partial(_read_as, opened, asked, choice)
            for doubt in doubts
            if isinstance(doubt, Guess)
            for choice in doubt.rivals
        },
        schema=schema_of_reading(proposals, run),
        provenance=provenance(
            "read", table=proposals[0].table.name, understood=understood, metric_names=dict(run.metric_aliases), **order
        ),
    ), subgroups


def read_with_subgroups(source: Any, options: Options) -> tuple[Run, Any]:
    """The run, and the labels in the column `options.by`, as `summarize` takes them."""
    opened = open_sources(source, options)
    if options.by == HORIZON and not any(isinstance(it, SourceTable) and it.find(HORIZON) for _, it in opened):
        return read_opened(opened, replace(options, by=None), [])[0], HORIZON
    return read_opened(opened, options, [])
