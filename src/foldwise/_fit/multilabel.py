"""What a fitted multilabel classifier answers, with a column per label."""

from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.targets.base import Responses


def label_responses(final: Any, X: Any, shape: tuple[int, ...]) -> Responses:
    labels = final.predict(X)
    labels = np.asarray(labels.toarray() if hasattr(labels, "toarray") else labels)
    if labels.shape != shape or not np.isin(labels, (0, 1)).all():
        raise FoldwiseError("It did not predict 0 or 1 for each column of y. Wrap it in MultiOutputClassifier.")
    responses: Responses = {"label": labels.astype(np.int8)}
    if hasattr(final, "predict_proba"):
        given = final.predict_proba(X)
        if isinstance(given, list):  # a matrix per label, with one column where the training rows had one class
            given = np.column_stack(
                [each[:, -1] if each.shape[1] == 2 else said for each, said in zip(given, labels.T, strict=True)]
            )
        responses["probability"] = np.asarray(given, np.float64).reshape(shape)
    elif hasattr(final, "decision_function"):
        responses["score"] = np.asarray(final.decision_function(X), np.float64).reshape(shape)
    return responses
