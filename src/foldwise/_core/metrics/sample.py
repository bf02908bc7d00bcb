"""Getting the kind of prediction that a metric needs from the kinds that a model gave."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Metric, Sample, probability_by
from foldwise._core.types import Array


def _two_class_labels(is_positive: Array, truth: Sample) -> Array:
    assert truth.positive is not None
    return np.where(is_positive, np.int8(truth.positive), np.int8(1 - truth.positive))


def _labels(responses: Mapping[str, Array], truth: Sample) -> Array | None:
    if "label" in responses:
        return responses["label"]
    if "probability" in responses and responses["probability"].ndim == truth.y.ndim:
        return _two_class_labels(responses["probability"] > 0.5, truth)
    ranks = responses.get("probability", responses.get("score"))
    return None if ranks is None or ranks.ndim == truth.y.ndim else ranks.argmax(axis=1)


def _labels_at(threshold: float, responses: Mapping[str, Array], truth: Sample) -> Array | None:
    if truth.n_classes > 2:
        raise FoldwiseError("A threshold needs two classes. Leave it out, or recode y as one class against the rest.")
    if "probability" not in responses:
        return None
    return _two_class_labels(responses["probability"] >= threshold, truth)


def _scores(responses: Mapping[str, Array], truth: Sample) -> Array | None:
    # Decision scores keep the order of two classes where probabilities round to 1; across
    # several classes only probabilities are comparable between rows.
    preferred = ("score", "probability") if truth.n_classes == 2 else ("probability", "score")
    return next((responses[kind] for kind in preferred if kind in responses), None)


def _risks(metric: Metric, responses: Mapping[str, Array]) -> Array | None:
    """For a censored outcome. Any probability can rank, but one by another horizon is no probability by this one."""
    kinds = ["probability"] if metric.horizon is None else [probability_by(metric.horizon), "probability"]
    if metric.needs != "probability":
        kinds = ["score", *kinds, *reversed(list(responses))]
    return next((responses[kind] for kind in kinds if kind in responses), None)


def sample_for(metric: Metric, responses: Mapping[str, Array], truth: Sample) -> Sample | None:
    """`truth` with the predictions that `metric` needs, or None if they cannot be had."""
    needs = metric.needs
    if needs == "prediction":
        needs = "label" if truth.classes or truth.positive else "rank" if "rank" in responses else "value"
    if truth.y.dtype.names:
        predicted = _risks(metric, responses) if needs and (metric.censored or not metric.built_in) else None
    elif metric.censored:
        return None
    elif metric.threshold is not None:
        predicted = _labels_at(metric.threshold, responses, truth)
    elif needs == "label":
        predicted = _labels(responses, truth)
    elif needs == "score":
        predicted = _scores(responses, truth)
    else:
        predicted = responses.get(needs or "")
    return None if predicted is None else replace(truth, predicted=predicted)
