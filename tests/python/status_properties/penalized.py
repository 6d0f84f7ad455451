"""Cases with an l1 penalty, which are checked by the optimality conditions on and off the support."""

import numpy as np
from scipy import linalg, optimize

import ridable

from .case_generator import SolvedCase, assert_less_equal


def check_sparse_frame(result, a, weight):
    """Checks a result for -tr X'AX + weight |X|_1 with orthonormal columns."""
    x = result.point.reshape(len(a), -1)
    k = x.shape[1]
    assert_less_equal("orthonormality error", np.linalg.norm(x.T @ x - np.eye(k)), 1e-13)
    scale = np.linalg.norm(a @ x) + np.trace(a) / len(a) + weight
    assert_less_equal(
        "cost error", abs(result.cost + np.vdot(x, a @ x) - weight * abs(x).sum()), 1e-12 * x.size * scale
    )
    assert result.status != "saddle", "the solver did not escape a saddle"
    if not result.succeeded:
        return

    # A linear program finds the multipliers that violate the conditions least. A missing zero violates them.
    unit_matrices = np.eye(k * k).reshape(-1, k, k)
    unit_matrices = unit_matrices + unit_matrices.mT
    normals = (x @ unit_matrices).reshape(k * k, -1).T
    gradient, slack = (weight * np.sign(x) - 2 * a @ x).ravel() / scale, weight * (x == 0).ravel() / scale
    ones = np.ones((x.size, 1))
    program = optimize.linprog(
        np.r_[np.zeros(k * k), 1],
        np.block([[normals, -ones], [-normals, -ones]]),
        np.r_[slack - gradient, slack + gradient],
        bounds=[(None, None)] * (k * k) + [(0, None)],
    )
    assert_less_equal("first-order residual", program.fun, 1e-6)

    if result.status == "minimum":
        support = np.flatnonzero(x)
        multipliers = np.tensordot(program.x[:-1], unit_matrices, 1)
        hessian = np.kron(-2 * a / scale, np.eye(k)) + np.kron(np.eye(len(a)), multipliers)
        basis = linalg.null_space(normals[support].T, 1e-6)
        curvatures = np.linalg.eigvalsh(basis.T @ hessian[np.ix_(support, support)] @ basis)
        assert_less_equal("negative curvature", -curvatures.min(initial=0), 1e-4)


def sample_data(gen):
    n = gen.sample_size(8, 30)
    samples = gen.normal(gen.choice("samples", [3, 10, 100]), n) * np.exp(gen.choice("spread", [0, 1]) * gen.normal(n))
    samples *= gen.sample_scale()
    a = np.atleast_2d(np.cov(samples.T))
    return samples, a, gen.integer("k", 1, min(n, 4)), gen.choice("weight", [0, 0.01, 0.1, 0.5, 2, 20]) * a.trace() / n


def solve_sparse_pca(gen):
    samples, a, k, weight = sample_data(gen)
    kind, data = gen.choice("input", ["samples", "covariance"]), {"samples": samples, "covariance": a}
    result = gen.solve("sparse-pca", data[kind], solvers=[None], input=kind, component_count=k, l1_weight=weight)
    return SolvedCase(result, lambda: check_sparse_frame(result, a, weight))


def solve_sparse_frame(gen):
    _, a, k, weight = sample_data(gen)
    start = None
    if gen.bernoulli("saddle", 0.3):
        a, k, start = np.eye(len(a)) * a[0, 0], 1, np.ones((len(a), 1))
    functions = [lambda x: -np.vdot(x, a @ x), lambda x: -2 * a @ x, lambda x, v: -2 * a @ v]
    penalty = ridable.L1Penalty(weight)
    if gen.bernoulli("own prox", 0.3):
        penalty = ridable.Penalty(lambda x: weight * abs(x).sum(), lambda y, t: y - np.clip(y, -t * weight, t * weight))
    problem = ridable.Problem(ridable.Stiefel(len(a), k), *functions[: gen.integer("order", 2, 3)], penalty=penalty)
    result = gen.solve(problem, solvers=[None], start=start)
    return SolvedCase(result, lambda: check_sparse_frame(result, a, weight))


def solve_lasso(gen):
    """The response is constructed from the optimality conditions of a chosen solution."""
    p = gen.sample_size(10, 60)
    n = p + gen.choice("extra rows", [0, 30])
    x = (gen.sample_orthonormal(n, p) * gen.sample_log_spaced(p, 1e2)) @ gen.sample_orthonormal(p)
    units = 10 ** (gen.choice("unit spread", [0, 3]) * gen.random.uniform(-1, 1, p))
    x, scale = x * units, gen.sample_scale()
    expected = gen.normal(p) * (gen.random.random(p) < 0.4) / units
    weights = gen.choice("weight", [1e-3, 0.1]) * units
    subgradient = weights * np.where(expected == 0, gen.random.uniform(-0.9, 0.9, p), np.sign(expected))
    y = x @ expected + np.linalg.pinv((x / units).T) @ (subgradient / units)
    functions = [
        lambda w: scale * np.sum((x @ w - y) ** 2) / 2,
        lambda w: scale * x.T @ (x @ w - y),
        lambda w, v: scale * x.T @ (x @ v),
    ]
    penalty = ridable.L1Penalty(scale * weights)
    problem = ridable.Problem(ridable.Euclidean(p), *functions[: gen.integer("order", 2, 3)], penalty=penalty)
    result = gen.solve(problem, solvers=[None])

    def check_result():
        if result.succeeded:
            assert np.array_equal(result.point == 0, expected == 0), "the zeros differ from those of the solution"
            assert_less_equal("error", np.linalg.norm(units * (result.point - expected)), 1e-5)

    return SolvedCase(result, check_result)


FAMILIES = {"sparse-pca": solve_sparse_pca, "sparse_frame": solve_sparse_frame, "lasso": solve_lasso}
