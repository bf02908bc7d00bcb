import numpy as np
import pytest

from foldwise._linear.quadratic import Quadratic


def moments(rows, columns, correlation, seed):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(rows, columns)) + np.sqrt(correlation) * rng.normal(size=(rows, 1))
    y = X[:, :3].sum(axis=1) + rng.normal(size=rows)
    X[:, 3], X[:, 4] = X[:, 0], 0  # a duplicate and a constant
    X = (X - X.mean(axis=0)) * 10 ** rng.uniform(-1, 1, columns)
    return X.T @ X / rows, X.T @ y / rows


@pytest.mark.parametrize("shape", [(200, 12), (30, 80), (60, 60)])
@pytest.mark.parametrize("correlation", [0, 0.999])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("penalties", [np.geomspace(10, 1e-4, 30), np.array([1e-3]), np.array([0.01, 1, 1, 0.1])])
def test_solutions_meet_the_conditions_of_an_optimum(shape, correlation, l1_ratio, penalties):
    gram, moment = moments(*shape, correlation, seed=0)
    l1, l2 = penalties * l1_ratio, penalties * (1 - l1_ratio)
    path, converged = Quadratic(gram, moment, np.ones(len(gram))).solve(l1, l2)
    assert converged.all()
    slope = moment - path @ gram - l2[:, None] * path
    excess = np.where(path == 0, np.abs(slope) - l1[:, None], np.abs(slope - l1[:, None] * np.sign(path)))
    assert excess.max() < 1e-9
    assert not path[:, 4].any()


def test_a_problem_without_a_minimum_is_reported():
    _, converged = Quadratic(np.ones((2, 2)), np.array([1.0, -1.0]), np.ones(2)).solve(np.zeros(1), np.zeros(1))
    assert not converged[0]
