"""Results on many data sets: a run for each where the source has folds or rows, and otherwise a table of scores."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.run import Run
from foldwise._core.schema import Basis
from foldwise._core.score_table import ScoreTable
from foldwise._load.reader.names import named_for
from foldwise._load.reader.options import Options
from foldwise._load.reader.read import read
from foldwise._load.reader.score_table import score_table
from foldwise._load.reader.sources.files import is_file, open_file
from foldwise._load.reader.sources.objects import table_of_object
from foldwise._load.reader.table import SourceTable

_RESULT_FILES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".foldwise")
_OF_THE_FILE = ("sheet", "encoding", "separator", "decimal", "dates")


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source))


def _entries(folder: Any) -> tuple[list[Path], list[str]]:
    """Its result files and folders, and the names of whatever else it shows."""
    try:
        paths = sorted(path for path in Path(folder).expanduser().iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        raise FoldwiseError(
            f"Cannot read {str(folder)!r}: {error.strerror}. Name a folder that you may read."
        ) from error
    kept = [path for path in paths if path.suffix.lower() in _RESULT_FILES or path.is_dir()]
    if not kept:
        raise FoldwiseError(f"{str(folder)!r} has no result files. Their names end in {listing(_RESULT_FILES)}.")
    return kept, [path.name for path in paths if path not in kept]


def _by_name(paths: Sequence[Any]) -> dict[str, Any]:
    for name_of in (lambda path: path.name if path.is_dir() else path.stem, lambda path: path.parent.name, str):
        names = [name_of(Path(path)) for path in paths]
        if all(names) and len(set(names)) == len(names):
            return dict(zip(names, paths, strict=True))
    raise FoldwiseError("A file is named twice. Give each data set once.")


def _run_of(name: str, source: Any, given: Mapping[str, Any], place: str = "") -> Run:
    """A data set's own folder has a file per model."""
    if isinstance(source, Run):
        return source
    try:
        return read({path.stem: path for path in _entries(source)[0]} if is_folder(source) else source, **given)
    except FoldwiseError as error:
        raise FoldwiseError(f"Data set {name!r}{place}: {error}") from error


def _runs_in_folder(folder: Any, given: Mapping[str, Any]) -> dict[str, Run]:
    paths, others = _entries(folder)
    runs = {name: _run_of(name, path, given) for name, path in _by_name(paths).items()}
    skipped = f" Not read: {listing(map(repr, others), 5)}." if others else ""
    reading = f"Read {os.fsdecode(folder)} as a result per data set.{skipped}"
    return {name: replace(run, readings=(reading,)) for name, run in runs.items()}


def _runs_in_table(table: SourceTable, column: str, basis: Basis, given: Mapping[str, Any]) -> dict[str, Run]:
    labels, runs = np.array(table.labels(column)), {}
    options = {name: value for name, value in given.items() if name not in _OF_THE_FILE}
    reading = " ".join([f"Read {table.name} as a result for each {column!r}.", *table.remarks])
    for name in dict.fromkeys(labels.tolist()):
        frame = table.frame.filter(labels == name).drop(column, *table.unnamed, strict=False)
        frame = frame.select(cells for cells in frame if cells.count())  # a model that was not run there
        run = _run_of(name, frame, options, f" of {table.name}, counting its own rows")
        if (schema := run.schema) is not None:
            roles = {column: "dataset"} | {c: schema.columns.get(c, "ignored") for c in table.columns if c != column}
            schema = replace(
                schema, columns=roles, basis={c: schema.basis.get(c, "values") for c in roles} | {column: basis}
            )
        runs[name] = replace(run, diagnostics=(*table.notes, *run.diagnostics), readings=(reading,), schema=schema)
    return runs


def _is_whole_source(entry: object) -> bool:
    return is_file(entry) or isinstance(entry, Run) or hasattr(entry, "columns") or hasattr(entry, "fit")


def _opened(source: Any, options: Options) -> SourceTable | Run:
    if isinstance(source, Mapping) and source and all(isinstance(entry, Mapping) for entry in source.values()):
        source = [{"dataset": name, **entry} for name, entry in source.items()]
    if is_file(source):
        return open_file(source, options)
    return source if isinstance(source, Run) else table_of_object(source, f"the {type(source).__name__}", options)


def _has_splits(table: SourceTable, options: Options, data_sets: str | None) -> bool:
    """Whether it has folds or tested rows."""
    folds = (name for name in named_for(table, "fold") if table.is_whole(name) or not table.is_numeric(name))
    columns = {*folds, *named_for(table, "target")} - {data_sets, *options.drop}
    numbered = [key for key in table.keys.values() if re.match(r"(fold|split)\d", key)]
    return bool(options.given("fold", "target", "layout") or numbered or any(table[c].n_unique() > 1 for c in columns))


def read_data_sets(source: Any, given: Mapping[str, Any], by: str | None = None) -> dict[str, Run] | ScoreTable | Run:
    """`given` are options of `read`, and `by` is the column of data sets. A lone run comes back as it is."""
    options = Options.of(given)
    if options.dataset is not None:
        raise FoldwiseError("dataset= picks one data set, but this takes several. Leave it out.")
    if isinstance(source, list | tuple) and source:
        if all(isinstance(entry, str | os.PathLike) for entry in source):
            source = _by_name(source) if len(source) > 1 else source[0]
        elif any(isinstance(entry, Run) for entry in source):
            raise FoldwiseError("The runs need the names of their data sets. Give a dict, such as {'iris': run}.")
    if isinstance(source, Mapping) and any(map(_is_whole_source, source.values())):
        if len(set(map(str, source))) < len(source):
            raise FoldwiseError("Two data sets have the same name as text. Give each a name of its own.")
        return {str(name): _run_of(str(name), entry, given) for name, entry in source.items()}
    if is_folder(source):
        return _runs_in_folder(source, given)
    if isinstance(table := _opened(source, options), Run):
        return table
    column = table.column(by) if by else next(iter(named_for(table, "dataset")), None)
    if not _has_splits(table, options, column):
        return score_table(table, options, column, "option" if by else "name")
    if column is None:
        raise FoldwiseError(
            f"{table.name} has folds or tested rows, but no column of data sets, and folds are no data sets. Call that "
            "column 'dataset' (on the command line, name it or the centres' with --by), or give a file for each."
        )
    return _runs_in_table(table, column, "option" if by else "name", given)
