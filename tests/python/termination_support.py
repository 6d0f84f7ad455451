"""Problems and assertions that the termination tests share."""

import numpy as np
import pytest
from scipy import optimize
from status_properties.case_generator import SOLVERS

import ridable

MAIN_SOLVERS = ["trust-region", "cubic", "lbfgs"]

for_main_solvers = pytest.mark.parametrize("solver", MAIN_SOLVERS)
for_all_solvers = pytest.mark.parametrize("solver", SOLVERS)
with_and_without_verify = pytest.mark.parametrize("verify", [True, False])


def solve_and_count_calls(problem, **options):
    """Returns the result and the total number of calls to the cost, the gradient and the Hessian."""
    call_count = 0

    def count_calls(function):
        def evaluate(*points):
            nonlocal call_count
            call_count += 1
            return function(*points)

        return function and evaluate

    functions = map(count_calls, (problem.cost, problem.gradient, problem.hessian))
    result = ridable.solve(ridable.Problem(problem.manifold, *functions), **({"max_iterations": 2000} | options))
    return result, call_count


def assert_success(result, expected_cost, tolerance):
    assert result.succeeded, result
    assert result.cost == pytest.approx(expected_cost, rel=0, abs=tolerance)


def sample_orthonormal(random, n, k=None):
    return np.linalg.qr(random.standard_normal((n, k or n)))[0]


def make_rayleigh(a):
    return ridable.Problem(ridable.Sphere(len(a)), lambda x: x @ a @ x, lambda x: 2 * a @ x)


def make_distance_problem(manifold, target):
    return ridable.Problem(manifold, lambda x: np.sum((x - target) ** 2), lambda x: 2 * (x - target))


def make_fit(manifold, residual, jacobian):
    return ridable.Problem(manifold, lambda b: np.sum(residual(b) ** 2), lambda b: 2 * residual(b) @ jacobian(b))


def make_gram_fit(manifold, a):
    return ridable.Problem(
        manifold,
        lambda y: np.sum((y @ y.T - a) ** 2) / 4,
        lambda y: (y @ y.T - a) @ y,
        lambda y, v: (y @ y.T - a) @ v + (y @ v.T + v @ y.T) @ y,
    )


def make_factorization(manifold, a, ridge=0):
    def compute_cost(x):
        return (np.sum((x[0] @ x[1].T - a) ** 2) + ridge * (np.sum(x[0] ** 2) + np.sum(x[1] ** 2))) / 2

    def compute_gradient(x):
        residual = x[0] @ x[1].T - a
        return residual @ x[1] + ridge * x[0], residual.T @ x[0] + ridge * x[1]

    return ridable.Problem(manifold, compute_cost, compute_gradient)


def make_logistic_regression(random, n=6):
    """Returns the problem and its minimum."""
    x = random.standard_normal((60, n)) * np.geomspace(1, 0.2, n)
    signed = x * np.sign(x.sum(1) + 2 * random.standard_normal(60))[:, None]
    problem = ridable.Problem(
        ridable.Euclidean(n),
        lambda w: np.mean(np.logaddexp(0, -signed @ w)),
        lambda w: (np.tanh(signed @ w / 2) - 1) @ signed / 120,
    )
    return problem, optimize.minimize(problem.cost, np.zeros(n), jac=problem.gradient, tol=1e-10).fun
