"""A Run from results that people already have: source, then table, then layout, then run."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from foldwise._core.diagnostics import distinct
from foldwise._core.errors import FoldwiseError, listing, suggesting_keywords, unknown
from foldwise._core.provenance import provenance
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._core.words import counted
from foldwise._load.combine import combine
from foldwise._load.reader.fitted import read_fitted
from foldwise._load.reader.layouts import LAYOUTS, Found
from foldwise._load.reader.lines import Lines, join_lines
from foldwise._load.reader.moments import Moments, run_of_moments
from foldwise._load.reader.options import NAMES, Options
from foldwise._load.reader.reshape import in_plain_shape
from foldwise._load.reader.roles import rows_to_read
from foldwise._load.reader.row_runs import run_of_lines, with_main_metric
from foldwise._load.reader.scores import Scores, join_scores, run_of_scores
from foldwise._load.reader.sources.files import is_file, open_file
from foldwise._load.reader.sources.objects import table_of_object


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
    row: str | None = None,
    target: str | None = None,
    predictions: str | Sequence[str] | None = None,
    values: str | Sequence[str] | None = None,
    groups: str | None = None,
    time: str | None = None,
    sample_weight: str | None = None,
    drop: str | Sequence[str] | None = None,
    pos_label: Any = None,
    classes: Any = None,
    dataset: Any = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Run:
    """Make a run from fold scores, out-of-fold predictions or losses that were saved earlier.

    `run.provenance["understood"]` says how it was read, and each assumption is among `run.diagnostics`. A file cannot
    prove that its values are out of fold, nor a table of scores that its models shared their folds. Every option may
    be left out, and overrides a guess.

    Parameters
    ----------
    source : path, data frame, dict, fitted search, or several of these
        CSV, Excel, Parquet, JSON, Markdown or a saved run; "-" is standard input. Also the dict of `cross_validate`,
        and a fitted `ElasticNetCV` or `LassoCV`. Several, one per model, come as a list or as a dict by name, and are
        joined on their row ids or fold labels.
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
        "kfold", "leave-one-out", "subsampling", "bootstrap", "forward" or "repeat-means".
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
    target : str
        The column of true values.
    predictions, values : str or list
        The columns of predictions, and of scores or losses.
    groups, time, sample_weight : str
        The columns that hold these, as in `evaluate`.
    drop : str or list
        Columns to leave out.
    pos_label, classes
        The positive class, and all the classes.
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
    return is_file(entry) or isinstance(entry, Run) or hasattr(entry, "columns") or hasattr(entry, "fit")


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


def _find(source: Any, label: str | None, options: Options) -> tuple[str, Found | Run]:
    """What one source holds, and in which layout."""
    if isinstance(source, Run):
        return "a run", source
    if hasattr(source, "fit") and not hasattr(source, "columns"):
        return "fold scores", read_fitted(source, options)
    name = repr(label) if label else f"the {type(source).__name__}"
    table = open_file(source, options) if is_file(source) else table_of_object(source, name, options)
    if isinstance(table, Run):
        return "a saved run", table
    if options.layout not in (None, *LAYOUTS):
        raise unknown("layout", options.layout, LAYOUTS)
    table = rows_to_read(in_plain_shape(table, options), options)
    fitting = (layout for layout in LAYOUTS.values() if layout.recognizes(table, options))
    layout = LAYOUTS[options.layout] if options.layout else next(fitting)
    return layout.title, layout.read(table, options)


def _joined(found: Sequence[Any], labels: Sequence[str]) -> Found:
    if odd := [part for part in found if type(part) is not type(found[0]) or isinstance(part, Moments)]:
        raise FoldwiseError(
            f"{getattr(getattr(odd[0], 'table', None), 'name', 'A saved run')} cannot be joined with the others. "
            "Give fold scores in every file, or values per row in every file, or only saved runs."
        )
    counts = Counter(model for part in found for model in part.models)
    names = [
        {
            model: label if len(part.models) == 1 else model if counts[model] == 1 else f"{label} {model}"
            for model in part.models
        }
        for part, label in zip(found, labels, strict=True)
    ]
    if twice := [name for name, count in Counter(n for each in names for n in each.values()).items() if count > 1]:
        raise FoldwiseError(
            f"Two files give a model called {twice[0]!r}. Give each file once, under a name of its own."
        )
    joined: Found = join_scores(found, names) if isinstance(found[0], Scores) else join_lines(found, names)
    tables = [part.table for part in found]
    table = replace(
        tables[0],
        name=listing((table.name for table in tables), 5),
        remarks=tuple(dict.fromkeys(remark for table in tables for remark in table.remarks)),
        notes=distinct(*(table.notes for table in tables)),
    )
    return replace(joined, table=table)


def _understood(run: Run, found: Found, layout: str) -> str:
    models = f"{counted(len(run.models), 'model')} ({listing(map(repr, run.models), 3)})"
    metrics = listing((f"{metric.name} ({metric.direction})" for metric in run.metrics), 4)
    sentence = f"Read {found.table.name} as {layout}: {models}; {metrics}; {run.describe()}"
    if isinstance(found, Scores) and found.design.scheme == "splits" and run.plan.traits.partitions:
        sentence += " (the file does not name its splitter)"
    if run.target.positive is not None:
        sentence += f"; the positive class is {run.target.classes[run.target.positive]!r}"
    return " ".join([f"{sentence}.", *found.table.remarks])


def read_with_subgroups(source: Any, options: Options) -> tuple[Run, Array | None]:
    """The run, and the labels in the column `options.by`, as `summarize` takes them."""
    sources = _sources(source)
    layouts, parts = zip(*(_find(entry, label, options) for label, entry in sources), strict=True)
    subgroups = None
    if options.by and not isinstance(parts[0], Lines):
        raise FoldwiseError("--by needs a table with a line per tested row. Use evaluate --by, or save predictions.")
    if all(isinstance(part, Run) for part in parts):
        options.refuse([name for name in NAMES if name != "metric"], "a saved run", "its own folds and metrics")
        return with_main_metric(combine(*parts) if len(parts) > 1 else parts[0], options.metric), None
    found = parts[0] if sources[0][0] is None else _joined(parts, [label or "" for label, _ in sources])
    if isinstance(found, Lines):
        run, subgroups = run_of_lines(found, options)
    else:
        run = run_of_scores(found, options) if isinstance(found, Scores) else run_of_moments(found, options)
    understood = _understood(run, found, " and ".join(dict.fromkeys(layouts)))
    order = {"simplicity": list(run.simplicity)} if run.simplicity else {}
    record = provenance("read", understood=understood, metric_names=dict(run.metric_aliases), **order)
    doubts = distinct(found.table.notes, run.diagnostics)
    return replace(run, diagnostics=doubts, readings=(understood,), provenance=record), subgroups
