"""A run from out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import as_array, by_model, encode, finite, numbers, refuse_missing, vector
from foldwise._core.metrics.base import Metric
from foldwise._core.metrics.resolve import for_classes, resolve_all
from foldwise._core.provenance import provenance
from foldwise._core.rows import Rows, check_rows, with_classes
from foldwise._core.run import Evidence, Run
from foldwise._core.types import Array
from foldwise._core.view import with_metrics_checked
from foldwise._load.arrays.cells import Labels, arrange

_MOST_GUESSED_CLASSES = 20
_ROUNDING = 0.02  # how far from 1 the rounded probabilities of a row may add up


def from_predictions(
    y: Any,
    predictions: Any,
    *,
    fold: Any = None,
    repeat: Any = None,
    row: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    metric: Any = None,
    classes: Any = None,
    pos_label: Any = None,
    n_rows: int | None = None,
) -> Run:
    """Make a run from the truth and out-of-fold predictions: a sequence, or a dict of them by model.

    Predictions are numbers, class labels, the positive class's probability or decision score, or a
    matrix with a column for each of `classes` (by default the sorted labels of `y`). Of two classes
    the one that sorts last is positive, unless `pos_label` says else. The other arguments are those of
    `from_losses`.

    >>> import foldwise as fw
    >>> run = fw.from_predictions(["no", "yes", "no", "yes"], [0.2, 0.9, 0.6, 0.7], metric="brier")
    >>> round(fw.interval(run).estimate, 3)
    0.125
    """
    truth = vector(y, "y")
    metrics = () if metric is None else resolve_all(metric)
    lines = check_rows(len(truth), groups=groups, time=time, sample_weight=sample_weight)
    lines, responses = responses_of(truth, _columns(predictions, classes, truth), lines, metrics, classes, pos_label)
    labels = Labels(fold=fold, repeat=repeat, row=row, n_rows=n_rows)
    return run_of_responses(lines, labels, responses, metrics)


def responses_of(
    truth: Array, columns: Mapping[str, Array], lines: Rows, metrics: tuple[Metric, ...], classes: Any, pos_label: Any
) -> tuple[Rows, dict[str, dict[str, Array]]]:
    """The lines with their truth, and each model's predictions by kind."""
    if classes is not None or pos_label is not None or _has_classes(truth, columns, metrics):
        lines = with_classes(lines, truth, pos_label, classes)
        return lines, class_responses(columns, lines)
    values = {name: {"value": numbers(array, _of(name), len(truth))} for name, array in columns.items()}
    return replace(lines, y=numbers(truth, "y")), values


def run_of_responses(
    lines: Rows, labels: Labels, responses: Mapping[str, Mapping[str, Array]], metrics: tuple[Metric, ...]
) -> Run:
    """The run of responses, by model and kind, that lie line by line. A kind that `metrics` cannot use is refused."""
    if lines.classes is not None:
        for name, kinds in responses.items():
            _check_kind(name, kinds, metrics)
    cells = arrange(lines, labels)
    metrics = metrics or resolve_all(_default_metric(responses))
    run = Run(
        plan=cells.plan,
        rows=cells.rows,
        metrics=tuple(for_classes(metric, len(lines.classes or ())) for metric in metrics),
        evidence={
            name: Evidence(responses={kind: array[cells.order] for kind, array in kinds.items()})
            for name, kinds in responses.items()
        },
        diagnostics=cells.diagnostics,
        provenance=provenance("from_predictions"),
    )
    return with_metrics_checked(run)


def _of(model: str) -> str:
    return f"predictions of {model!r}"


def _columns(predictions: Any, classes: Any, truth: Array) -> dict[str, Array]:
    if hasattr(predictions, "columns"):  # a frame has a column per model, unless they are named for classes
        names = {str(column) for column in predictions.columns}
        if classes is not None or names == {str(label) for label in encode(truth, "y")[0]}:
            predictions = {"model": predictions}
    columns = {}
    for name, entry in by_model(predictions, "predictions").items():
        array = as_array(_in_class_order(entry, classes, truth), _of(name))
        is_matrix = array.ndim == 2 and array.shape[1] > 1 and len(array) == len(truth)
        columns[name] = array if is_matrix else vector(entry, _of(name), len(truth))
    return columns


def _in_class_order(entry: Any, classes: Any, truth: Array) -> Any:
    if not hasattr(entry, "columns"):
        return entry
    by_text = {str(column): column for column in entry.columns}
    wanted = [str(label) for label in (encode(truth, "y")[0] if classes is None else classes)]
    return entry[[by_text[label] for label in wanted]] if set(wanted) == set(by_text) else entry


def _is_numeric(array: Array) -> bool:
    first = array.flat[0]
    return array.dtype.kind in "iuf" or (isinstance(first, int | float) and not isinstance(first, bool))


def _has_classes(truth: Array, columns: Mapping[str, Array], metrics: tuple[Metric, ...]) -> bool:
    if metrics and metrics[0].needs == "value":
        return False
    if not _is_numeric(truth) or any(array.ndim == 2 or not _is_numeric(array) for array in columns.values()):
        return True
    values = np.unique(numbers(truth, "y"))
    if metrics and metrics[0].needs != "prediction":
        if len(values) > 2 and (values % 1).any():
            raise FoldwiseError(f"{metrics[0].name} is for classes, but y holds measurements. Use mse or mae.")
        return True
    if set(values) in ({0, 1}, {-1, 1}):
        return True
    few_whole_numbers = len(values) <= _MOST_GUESSED_CLASSES and not (values % 1).any()
    guess = few_whole_numbers and 2 * len(values) <= len(truth)
    return guess and all(np.isin(array, values).all() for array in columns.values())


def _as_labels(array: Array, lines: Rows, name: str) -> Array | None:
    """Positions in the classes, or None if these are numbers that are not labels."""
    refuse_missing(array, _of(name))
    assert lines.classes is not None and lines.y is not None
    positions = np.full(len(array), -1, lines.y.dtype)
    for position, label in enumerate(lines.classes):
        positions[array == label] = position
    if positions.min() >= 0:
        return positions
    if len(lines.classes) == 2 and (_is_numeric(array) or array.dtype.kind == "b"):
        return None
    stranger = np.asarray(array[positions.argmin()]).item()
    raise FoldwiseError(
        f"The {_of(name)} hold {stranger!r}, which is not among the classes {list(lines.classes)}. Give labels "
        "as in y or a matrix with a column per class, and list any class that y lacks in classes=."
    )


def _matrix_responses(matrix: Array, lines: Rows, name: str) -> dict[str, Array]:
    assert lines.classes is not None
    if matrix.shape[1] != len(lines.classes):
        raise FoldwiseError(
            f"The {_of(name)} have {matrix.shape[1]} columns for {len(lines.classes)} classes. "
            "Give a column per class, and name them in order with classes=."
        )
    adds_up = matrix.min() >= 0 and np.abs(matrix.sum(axis=1) - 1).max() <= _ROUNDING
    kind = "probability" if adds_up else "score"
    if len(lines.classes) > 2:
        return {kind: matrix}
    labels = matrix.argmax(axis=1).astype(np.int8)
    return {kind: np.ascontiguousarray(matrix[:, lines.positive]), "label": labels}


def _vector_responses(array: Array, lines: Rows, name: str, beside_probabilities: bool) -> dict[str, Array]:
    labels = _as_labels(array, lines, name)
    if labels is None:
        values = finite(array, _of(name))
        return {"probability" if values.min() >= 0 and values.max() <= 1 else "score": values}
    if len(lines.classes or ()) > 2 or not _is_numeric(array):
        return {"label": labels}
    says_positive = (labels == lines.positive).astype(np.float64)
    if beside_probabilities and np.isin(array, (0, 1)).all():  # they may be a full-grown tree's probabilities
        if (array == says_positive).all():
            return {"probability": says_positive}
        if array.dtype.kind == "f":
            raise FoldwiseError(
                f"The {_of(name)} are all 0.0 or 1.0, which may be labels or probabilities of the positive class. "
                "Give labels as integers, or probabilities as a matrix with a column per class."
            )
    return {"label": labels, "score": says_positive}


def class_responses(columns: Mapping[str, Array], lines: Rows) -> dict[str, dict[str, Array]]:
    """Tell, for each model, which kind of prediction it gave."""
    fractions = any(
        array.ndim == 1 and array.dtype.kind == "f" and ((array > 0) & (array < 1)).any() for array in columns.values()
    )
    return {
        name: _matrix_responses(finite(array, _of(name)), lines, name)
        if array.ndim == 2
        else _vector_responses(array, lines, name, fractions)
        for name, array in columns.items()
    }


def _check_kind(name: str, kinds: Mapping[str, Array], metrics: tuple[Metric, ...]) -> None:
    needing = [metric.name for metric in metrics if metric.response == "probability"]
    if needing and "probability" not in kinds:
        scores = kinds.get("score")
        if scores is None or (scores.ndim == 1 and "label" in kinds):
            gave = "class labels. Give probabilities; if they are all 0 or 1, as a matrix with a column per class"
        elif scores.ndim == 2:
            gave = "rows that are negative or do not add up to 1. Give probabilities, or use roc_auc"
        else:
            gave = f"values outside [0, 1], from {scores.min():g} to {scores.max():g}. Correct them, or use roc_auc"
        raise FoldwiseError(f"{needing[0]} needs probabilities, but {name!r} gave {gave}.")
    # The likelier class is the best guess for accuracy. For the other metrics 0.5 is a choice.
    main = metrics[0] if metrics else None
    vectors_only = "label" not in kinds and all(array.ndim == 1 for array in kinds.values())
    if main and main.response == "label" and main.influence is not None and vectors_only:
        raise FoldwiseError(
            f"{main.name} needs class labels, but {name!r} gave probabilities or scores. "
            f"Give labels, or name a threshold on the probability, as in metric='{main.name}@0.5'."
        )


def _default_metric(responses: Mapping[str, Mapping[str, Array]]) -> str:
    if all("value" in kinds for kinds in responses.values()):
        return "mse"
    only_ranks = any(list(kinds) == ["score"] and kinds["score"].ndim == 1 for kinds in responses.values())
    return "roc_auc" if only_ranks else "accuracy"
