"""The path and its choice of penalty as one scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.types import Array
from foldwise._fit.path.fit import elastic_net_path
from foldwise._linear.families import FAMILIES


def _is_classifier(estimator: "ElasticNetPathCV") -> bool:
    return estimator.family == "binomial"


class ElasticNetPathCV(BaseEstimator):  # type: ignore[misc]
    """Choose an elastic-net penalty by cross-validation, then fit all the rows with it.

    The parameters are those of `elastic_net_path`, and `rule` picks `lambda_min` ("min") or `lambda_1se`
    ("1se"). With `family="binomial"` it is a classifier of two classes, and otherwise a regressor. Pass it to
    `evaluate` to score the whole procedure, tuning included. It takes no offset, since `predict` could not be
    given one: for counts, use `evaluate(..., exposure=)`, or fit the rate with the exposure as weight.

    After `fit` it has `lambda_`, `intercept_`, `coef_` (one for each column, on its original scale) and
    `path_`, the result of `elastic_net_path`.

    >>> import foldwise as fw
    >>> from sklearn.datasets import load_diabetes
    >>> fw.ElasticNetPathCV(rule="1se").fit(*load_diabetes(return_X_y=True)).coef_.shape
    (10,)
    """

    def __init__(
        self,
        *,
        family: Literal["gaussian", "binomial", "poisson"] = "gaussian",
        l1_ratio: float = 1.0,
        lambdas: Any = None,
        standardize: bool = True,
        cv: Any = None,
        metric: Any = None,
        rule: Literal["min", "1se"] = "min",
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.l1_ratio = l1_ratio
        self.lambdas = lambdas
        self.standardize = standardize
        self.cv = cv
        self.metric = metric
        self.rule = rule
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.target_tags.positive_only = self.family == "poisson"
        if _is_classifier(self):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` are kept whole in the folds that choose the penalty."""
        settings = self.get_params(deep=False)
        if settings.pop("rule") not in ("min", "1se"):
            raise unknown("rule", self.rule, ["min", "1se"])
        try:
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_min_samples=2)
        except ValueError as error:
            raise FoldwiseError(str(error)) from error
        if _is_classifier(self):
            if (kind := type_of_target(y, input_name="y", raise_unknown=True)) != "binary":
                raise FoldwiseError(f"Only binary classification is supported, but y is {kind}. Give two classes.")
            self.classes_ = np.unique(y)
        if self.cv is None and (units := len(y if groups is None else np.unique(groups))) < 10:
            settings["cv"] = units
        self.path_ = elastic_net_path(X, y, sample_weight=sample_weight, groups=groups, **settings)
        self.lambda_ = self.path_.lambda_min if self.rule == "min" else self.path_.lambda_1se
        coefficients = self.path_.coefficients(self.lambda_)
        self.intercept_, self.coef_ = float(coefficients[0]), coefficients[1:]
        return self

    def _linear(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_ + self.intercept_)

    def predict(self, X: Any) -> Array:
        """The mean, or the likelier class."""
        linear = self._linear(X)
        return self.classes_[(linear > 0).astype(int)] if _is_classifier(self) else FAMILIES[self.family].mean(linear)

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of `classes_`."""
        return self._linear(X)

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        return np.asarray(expit(np.outer(self._linear(X), [-1, 1])))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for a classifier, and otherwise R²."""
        measure = accuracy_score if _is_classifier(self) else r2_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))
