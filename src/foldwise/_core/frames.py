"""A run's evidence as a data frame, in the library that its data came in."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.plan import Role
from foldwise._core.rows import Rows
from foldwise._core.types import Array

if TYPE_CHECKING:
    from foldwise._core.run import Evidence, Run

LIBRARIES = ("polars", "pandas")
_RICHEST_FIRST = ("value", "rank", "probability", "score", "label")


def frame_of(library: str, data: Any, index: Any = None) -> Any:
    """`data` is a list of records or a dict of columns."""
    if library not in LIBRARIES:
        raise unknown("library", library, LIBRARIES)
    if library == "polars":
        import polars

        return polars.DataFrame(data, infer_schema_length=None)
    try:
        import pandas  # type: ignore[import-untyped]
    except ImportError as error:
        raise FoldwiseError("pandas is not installed. Install it, or call to_frame('polars').") from error
    return pandas.DataFrame(data, index=index)


def with_origin(rows: Rows, *given: Any) -> Rows:
    """Note the library of the first frame or series among the user's inputs, and its index."""
    for source in given:
        if (library := type(source).__module__.partition(".")[0]) in LIBRARIES:
            lines = np.arange(rows.seen.count) if rows.given_order is None else rows.seen.given_order
            index = source.index[lines] if hasattr(source, "iloc") and not rows.unseen else None
            return replace(rows, library=library, index=index)
    return rows


def _spread(name: str, values: Array, labels: Any) -> Iterator[tuple[str, Array]]:
    if values.ndim == 1:
        yield name, values
    else:
        yield from ((f"{name}_{label}", values[:, at]) for at, label in enumerate(labels or range(values.shape[1])))


def _truth(run: "Run") -> Iterator[tuple[str, Array]]:
    y, classes = run.cell_y, run.target.classes
    if y is not None and y.dtype.names:
        yield from (("y", y["time"]), ("event", y["event"]))
    elif y is not None:
        yield from _spread("y", np.asarray(classes)[y] if classes else y, ())


def _facts(run: "Run") -> Iterator[tuple[str, Array]]:
    rows = run.rows
    assert rows is not None
    series = None if rows.series_names is None else rows.series_names[rows.series]
    facts = {"group": rows.group_labels, "time": rows.time, "series": series, "sample_weight": rows.weights}
    return ((name, run.plan.at_cells(values)) for name, values in facts.items() if values is not None)


def _values(run: "Run", model: str, evidence: "Evidence") -> Iterator[tuple[str, Array]]:
    """Its richest predictions, or else what it has of the main metric."""
    metric, classes, responses = run.metrics[0], run.target.classes, evidence.responses
    if at_horizons := [kind for kind in responses if "@" in kind]:
        several = len(at_horizons) > 1
        yield from ((model + kind[kind.index("@") :] if several else model, responses[kind]) for kind in at_horizons)
    elif kind := next((kind for kind in _RICHEST_FIRST if kind in responses), None):
        are_labels = kind == "label" and classes
        yield from _spread(model, np.asarray(classes)[responses[kind]] if are_labels else responses[kind], classes)
    else:
        held: Mapping[str, Array] = evidence.scores if run.rows is None else evidence.losses
        if (values := held.get(metric.name, held.get((metric.root_of or metric).name))) is None:
            raise FoldwiseError(f"The run has no value per row or fold for {model!r}. Use summarize(run).to_frame().")
        yield model, values


def frame_of_run(run: "Run", library: str | None) -> Any:
    if (run.plan.role != Role.MAIN).any():
        run = run.take_draws(run.plan.role == Role.MAIN)
    plan, rows, index = run.plan, run.rows, None
    splits = np.arange(plan.n_splits) if rows is None else plan.cell_split
    repeat, fold = plan.numbering
    columns = {"repeat": repeat[splits], "fold": fold[splits]}
    if rows is not None:
        positions = plan.at_cells(np.arange(rows.count))
        index = None if rows.index is None else rows.index[positions]
        columns = {"row": rows.numbers[positions], **columns, **dict(_truth(run)), **dict(_facts(run))}
    for model, evidence in run.evidence.items():
        for seed, training in (evidence.seeds or {"": evidence}).items():
            for name, values in _values(run, f"{model}_seed_{seed}" if seed else model, training):
                while name in columns:
                    name += "_model"
                missing = len(splits) - len(values)  # the repeats that a race spared it
                filler = np.full(missing, np.nan if values.dtype.kind in "fiu" else None)
                columns[name] = np.concatenate([values, filler]).tolist() if missing else values
    return frame_of(library or (rows and rows.library) or "polars", columns, index)
