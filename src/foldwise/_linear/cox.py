"""Cox's regression with Breslow's rule for tied times, and the risks that its hazards imply."""

from dataclasses import dataclass

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.families import LARGEST_EXPONENT
from foldwise._linear.newton import damped_newton

_SETTLED = 1e-6  # in log hazard; the last step squares it
_MOST_STRETCHES = 200


def _from_the_end(values: Array) -> Array:
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


class PartialLikelihood:
    """Of rows in time order whose weights are above zero."""

    def __init__(self, time: Array, is_event: Array, weights: Array) -> None:
        self.weights, self.event_weights = weights, weights * is_event
        self.times = np.unique(time[is_event])
        self.first_at_risk = np.searchsorted(time, self.times)
        self.passed = np.searchsorted(self.times, time, side="right")  # how many of `times` each row reached
        self.events = np.bincount(self.passed, self.event_weights, len(self.times) + 1)[1:]

    def _relative(self, linear: Array) -> tuple[Array, Array]:
        """Each row's weighted relative hazard, and their sum over those at risk at each time."""
        relative = self.weights * np.exp(linear.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
        return relative, _from_the_end(relative)[self.first_at_risk]

    def baseline(self, linear: Array) -> Array:
        """Breslow's cumulative hazard: 0, and then its value at each of `times`."""
        return np.append(0, np.cumsum(self.events / self._relative(linear)[1]))

    def deviance(self, linear: Array) -> Array:
        logs = self.events @ np.log(self._relative(linear)[1] / self.weights.min())
        return np.asarray(2 * (logs - self.event_weights @ linear.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)))

    def curvatures(self, linear: Array) -> Array:
        """The expected events of each row: the part of the Hessian that is diagonal in the rows."""
        return np.asarray(self._relative(linear)[0] * self.baseline(linear)[self.passed])

    def residuals(self, linear: Array) -> Array:
        return np.asarray(self.event_weights - self.curvatures(linear))

    def hessian(self, columns: Array, linear: Array, curvatures: Array) -> Array:
        relative, at_risk = self._relative(linear)
        means = _from_the_end(columns * relative)[:, self.first_at_risk] / at_risk
        return np.asarray((columns * curvatures) @ columns.T - (means * self.events) @ means.T)


@dataclass(frozen=True)
class Hazard:
    slopes: Array
    centre: Array
    times: Array
    baseline: Array  # at `centre`
    converged: bool

    def log_relative(self, X: Array) -> Array:
        return np.asarray((X - self.centre) @ self.slopes)

    def cumulative(self, X: Array, times: Array) -> Array:
        relative = np.exp(self.log_relative(X).clip(max=LARGEST_EXPONENT))
        return np.outer(relative, self.baseline[np.searchsorted(self.times, times, side="right")])


def fit_cox(X: Array, time: Array, is_event: Array, weights: Array, ridge: float) -> Hazard:
    """Maximise the log partial likelihood less `ridge` times half the squared slopes. `ridge` must be above zero."""
    order = np.argsort(time, kind="stable")
    order = order[weights[order] > 0]
    centre = weights @ X / weights.sum()
    columns = np.ascontiguousarray((X[order] - centre).T)
    likelihood = PartialLikelihood(time[order], is_event[order], weights[order])

    def optimum(beta: Array, curvatures: Array, residuals: Array) -> tuple[Array, bool]:
        hessian = likelihood.hessian(columns, beta @ columns, curvatures) + ridge * np.eye(len(beta))
        return beta + np.linalg.solve(hessian, columns @ residuals - ridge * beta), True

    slopes, converged = damped_newton(
        columns,
        likelihood,
        np.zeros(len(columns)),
        penalty=lambda beta: ridge * float(beta @ beta) / 2,
        optimum=optimum,
        is_last=lambda step, change, curvatures: bool(np.abs(change).max() < _SETTLED),
    )
    return Hazard(slopes, centre, likelihood.times, likelihood.baseline(slopes @ columns), converged)


def incidence(event: Hazard, competing: Hazard | None, X: Array, horizon: float) -> Array:
    """The probability of the event by the horizon. Within a short stretch of time the two hazards act together."""
    if competing is None:
        return np.asarray(-np.expm1(-event.cumulative(X, np.array([horizon]))[:, 0]))
    times = np.union1d(event.times, competing.times)
    times = times[times < horizon]
    times = np.append(times[:: len(times) // _MOST_STRETCHES + 1], horizon)
    own = event.cumulative(X, times)
    both = own + competing.cumulative(X, times)
    rise = np.diff(both, prepend=0)
    share = np.divide(np.diff(own, prepend=0), rise, out=np.zeros(rise.shape), where=rise > 0)
    return np.asarray((share * -np.diff(np.exp(-both), prepend=1)).sum(axis=1))
