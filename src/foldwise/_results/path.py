"""The result of `elastic_net_path`."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np

from foldwise._core.display import Block, Text, TextTable, counted, number
from foldwise._core.errors import FoldwiseError
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._results.base import Result, defined, hidden, plain

_MOST_TERMS_SHOWN = 20


class _Final(Protocol):
    @property
    def names(self) -> tuple[str, ...] | None: ...

    def coefficients(self, penalty: float) -> Array: ...

    def predict(self, X: Any, penalty: float, offset: Any) -> Array: ...


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ElasticNetPath(Result):
    """A cross-validation curve over penalties, and the model on all the rows at any of them.

    `lambdas` falls, and `mean`, `naive_se` and `nonzero` have an entry for each. `mean` weights the folds by
    size. `naive_se` is glmnet's `cvsd`: it treats the folds as independent, and with repeats it is the mean
    of each repeat's own. `lambda_min` scores best, and `lambda_1se` is the largest penalty within one
    `naive_se` of it.

    A `penalty` is a number, "min" (the default), "1se", or the name of a model of `run`.
    """

    family: str
    l1_ratio: float
    metric: str
    lambdas: Array
    mean: Array
    naive_se: Array
    nonzero: Array  # coefficients, without the intercept
    lambda_min: float
    lambda_1se: float
    _run: Run = hidden()
    _final: _Final = hidden()

    __eq__, __hash__ = object.__eq__, object.__hash__  # the base would compare the diagnostics alone

    @property
    def run(self) -> Run:
        """The out-of-fold predictions, with a model for each of `lambdas`."""
        return self._run

    def coefficients(self, penalty: float | str | None = None) -> Array:
        """The intercept, then a coefficient for each column of X on its original scale.

        They are fitted on all the rows at exactly `penalty`, on the grid or off it.
        """
        return self._final.coefficients(self._value(penalty))

    def predict(self, X: Any, penalty: float | str | None = None, offset: Any = None) -> Array:
        """One mean for each row: a value, an expected count, or the probability of the class that sorts last.

        A path that was fitted with an offset needs that of the new rows.
        """
        return self._final.predict(X, self._value(penalty), offset)

    def model(self, penalty: float | str | None = None) -> str:
        """The name that a penalty of the grid has in `run`."""
        value = self._value(penalty)
        nearest = int(np.abs(self.lambdas - value).argmin())
        if not math.isclose(self.lambdas[nearest], value):
            raise FoldwiseError(f"The penalty {value:g} was not cross-validated. Give one of lambdas, 'min' or '1se'.")
        return self.run.models[nearest]

    def _value(self, penalty: float | str | None) -> float:
        named = {None: self.lambda_min, "min": self.lambda_min, "1se": self.lambda_1se}
        named |= zip(self.run.models, self.lambdas.tolist(), strict=True)
        if isinstance(penalty, str | None) and penalty in named:
            return named[penalty]
        if not isinstance(penalty, Real) or not 0 <= float(penalty) < math.inf:
            raise FoldwiseError(
                f"penalty must be one number of zero or more, 'min', '1se' or a model of the run; got {penalty!r}."
            )
        return float(penalty)

    def _terms(self) -> list[tuple[str, float, float]]:
        """Each term's name, and its coefficient at lambda_min and at lambda_1se."""
        at_min, at_1se = self.coefficients("min").tolist(), self.coefficients("1se").tolist()
        names = self._final.names or [f"x{column}" for column in range(len(at_min) - 1)]
        return list(zip(["(intercept)", *names], at_min, at_1se, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """The fields, the models' names and the coefficients at both chosen penalties, as strict JSON values."""
        terms = [dict(zip(("term", "lambda_min", "lambda_1se"), term, strict=True)) for term in self._terms()]
        return super().to_dict() | {"models": list(self.run.models), "coefficients": plain(terms)}

    def _records(self) -> list[dict[str, Any]]:
        codes = " ".join(dict.fromkeys(item.code for item in self.diagnostics))
        return [
            {
                "model": model,
                "lambda": penalty,
                "metric": self.metric,
                "mean": defined(self.mean[k]),
                "naive_se": defined(self.naive_se[k]),
                "nonzero": int(self.nonzero[k]),
                "is_lambda_min": penalty == self.lambda_min,
                "is_lambda_1se": penalty == self.lambda_1se,
                "diagnostics": codes,
            }
            for k, (model, penalty) in enumerate(zip(self.run.models, self.lambdas.tolist(), strict=True))
        ]

    def _choice(self, rule: str, penalty: float) -> list[str]:
        k = self.lambdas.tolist().index(penalty)
        return [rule, number(penalty), number(self.mean[k]), number(defined(self.naive_se[k])), f"{self.nonzero[k]:,}"]

    def _coefficient_blocks(self) -> list[Block]:
        intercept, *terms = self._terms()
        used = sorted((term for term in terms if term[1] or term[2]), key=lambda term: not term[2])
        shown = [intercept, *used[:_MOST_TERMS_SHOWN]]
        rows = [[name, number(at_min), number(at_1se)] for name, at_min, at_1se in shown]
        blocks: list[Block] = [TextTable(["term", "at lambda_min", "at lambda_1se"], rows)]
        if (hidden_terms := len(used) - _MOST_TERMS_SHOWN) > 0:
            blocks.append(Text(f"Not shown: {hidden_terms:,} more nonzero. See coefficients(), or the JSON.", "note"))
        return blocks

    def _body(self) -> list[Block]:
        kind = {1.0: "Lasso", 0.0: "Ridge"}.get(self.l1_ratio, f"Elastic-net (l1_ratio {self.l1_ratio:g})")
        classes, metric = self.run.target.classes, self.run.metrics[0]
        about = f", probability of {classes[-1]!r}" if classes else ""
        grid = counted(len(self.lambdas), "lambda")
        choices = [self._choice("lambda_min", self.lambda_min), self._choice("lambda_1se", self.lambda_1se)]
        return [
            Text(
                f"The best {metric.label} is at lambda {number(self.lambda_min)}; "
                f"the one-SE rule picks {number(self.lambda_1se)}.",
                "answer",
            ),
            Text(f"{kind} path ({self.family}{about}) over {grid}: {self.run.describe()}."),
            TextTable(["choice", "lambda", self.metric, "naive SE", "nonzero"], choices),
            *self._coefficient_blocks(),
            Text(
                "The scores describe the fold models, and the best is optimistic. The naive SE treats the folds as "
                "independent and gives no interval, and the one-SE rule is a heuristic that can shrink too far. "
                "For the paired one-SE rule and a corrected score, use fw.select(path.run), "
                "or foldwise select on the saved run.",
                "note",
            ),
        ]
