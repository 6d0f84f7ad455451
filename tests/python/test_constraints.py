"""Bounds and constraints, against closed forms, published values and SciPy's active-set solvers."""

import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, optimize, sparse

import ridable as rd

SOLVERS = [None, "augmented-lagrangian:inner=lbfgs", "augmented-lagrangian:inner=trust-region"]
each_solver = pytest.mark.parametrize("solver", SOLVERS)


def make_linear_constraints(a, b):
    return lambda x: a @ x - b, lambda _, w: w @ a


def make_distance_cost(target):
    return lambda x: np.sum((x - target) ** 2), lambda x: 2 * (x - target)


@each_solver
def test_hock_schittkowski_71_reaches_published_minimum(solver):
    result = rd.minimize(
        rd.Euclidean(4),
        lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        lambda x: np.array([x[3] * (x[0] + x[:3].sum()), x[0] * x[3], x[0] * x[3] + 1, x[0] * x[:3].sum()]),
        equalities=(lambda x: x @ x - 40, rd.Jacobian(lambda x: 2 * x)),
        inequalities=(lambda x: 25 - x.prod(), rd.Jacobian(lambda x: -x.prod() / x)),
        bounds=(1, 5),
        start=[1, 5, 5, 1],
        solver=solver,
    )
    assert (result.status, result.cost) == ("minimum", pytest.approx(17.0140173, rel=1e-7))
    assert result.point[0] == 1
    assert result.multipliers == pytest.approx([0.1614686, 0.5522937], rel=1e-5)
    if solver is None:
        assert sum(result.evaluations.values()) + sum(result.verify_evaluations.values()) < 40


@pytest.mark.parametrize("solver", SOLVERS[:2])
@pytest.mark.parametrize("seed", range(12))
def test_planted_quadratic_program_with_redundant_and_weak_constraints(solver, seed):
    random = np.random.default_rng(seed)
    n = random.choice([3, 8, 30, 80])
    root, solution = random.standard_normal((2 * n, n)), random.standard_normal(n)
    equalities, inequalities = random.standard_normal((n // 3, n)), random.standard_normal((2 * n, n))
    equalities = np.vstack([equalities, equalities.sum(0)])
    kind = random.integers(4, size=2 * n)  # 0 is active, 1 is active with a zero multiplier, and the others are slack
    slope = -random.standard_normal(len(equalities)) @ equalities - (kind == 0) @ inequalities
    units = 10.0 ** random.integers(-4, 5, size=(2 * n, 1))
    result = rd.minimize(
        rd.Euclidean(n),
        lambda x: np.sum((root @ (x - solution)) ** 2) / 2 + slope @ (x - solution),
        lambda x: root.T @ (root @ (x - solution)) + slope,
        equalities=make_linear_constraints(equalities, equalities @ solution),
        inequalities=make_linear_constraints(
            units * inequalities, units[:, 0] * (inequalities @ solution + (kind > 1))
        ),
        solver=solver,
    )
    assert result.status == "minimum", result.message
    assert result.point == pytest.approx(solution, abs=1e-5)


@each_solver
@pytest.mark.parametrize("start", [[0.5, 2.0], [0.4, 0.6], [0.34, 0.32]])
def test_cost_with_restricted_domain(solver, start):
    with np.errstate(all="ignore"):
        result = rd.minimize(
            rd.Euclidean(2),
            lambda p: np.sqrt(p[1]),
            lambda p: np.array([0, 0.5 / np.sqrt(p[1])]),
            inequalities=(
                lambda p: np.array([8 * p[0] ** 3, (1 - p[0]) ** 3]) - p[1],
                rd.Jacobian(lambda p: [[24 * p[0] ** 2, -1], [-3 * (1 - p[0]) ** 2, -1]]),
            ),
            start=start,
            solver=solver,
        )
    assert (result.status, result.cost) == ("minimum", pytest.approx(math.sqrt(8 / 27)))


@each_solver
def test_cusp_without_multipliers(solver):
    result = rd.minimize(
        rd.Euclidean(2),
        *make_distance_cost(np.array([2, 0])),
        inequalities=(lambda x: x[1] - (1 - x[0]) ** 3, rd.Jacobian(lambda x: np.array([3 * (1 - x[0]) ** 2, 1]))),
        bounds=(0, None),
        start=[-2, -2],
        solver=solver,
    )
    assert result.succeeded, result.message
    assert result.cost == pytest.approx(1, abs=2e-6)


@pytest.mark.parametrize("n", [6, 100])
def test_constraint_whose_gradient_vanishes_where_it_holds(random, n):
    a = random.standard_normal((n, n))
    a += a.T
    result = rd.minimize(
        rd.Stiefel(n, 2),
        lambda x: np.vdot(x, a @ x),
        lambda x: 2 * a @ x,
        equalities=(lambda x: np.sum(x.sum(0) ** 2), lambda x, w: np.tile(2 * w[0] * x.sum(0), (n, 1))),
    )
    basis = linalg.null_space(np.ones((1, n)))
    assert result.succeeded, result.message
    assert result.cost == pytest.approx(np.linalg.eigvalsh(basis.T @ a @ basis)[:2].sum(), rel=2e-6)


@pytest.mark.parametrize("n", [5, 31])
def test_lovasz_number_of_odd_cycle(n):
    result = rd.minimize(
        rd.Euclidean(n, 4),
        lambda y: -np.sum(y.sum(0) ** 2),
        lambda y: np.tile(-2 * y.sum(0), (n, 1)),
        equalities=(
            lambda y: np.append(np.sum(y * np.roll(y, 1, 0), 1), np.vdot(y, y) - 1),
            lambda y, w: w[:n, None] * np.roll(y, 1, 0) + np.roll(w[:n, None] * y, -1, 0) + 2 * w[n] * y,
        ),
    )
    assert (result.status, -result.cost) == ("minimum", pytest.approx(n / (1 + 1 / math.cos(math.pi / n))))


@pytest.mark.skipif("RIDABLE_DATA" not in os.environ, reason="needs the public data")
@pytest.mark.parametrize(("name", "expected"), [("theta1", 23), ("gpp100", -44.94355)])
def test_sdplib_in_low_rank_factors(name, expected):
    fields = re.sub("[{},]", " ", (Path(os.environ["RIDABLE_DATA"]) / "sdplib" / f"{name}.dat-s").read_text()).split()
    m, n = int(fields[0]), int(fields[2])
    b, entries = np.array(fields[3 : 3 + m], float), np.array(fields[3 + m :], float).reshape(-1, 5)
    k, _, i, j = entries[:, :4].T.astype(int)
    values = entries[:, 4] / (1 + (i == j))
    a = sum(sparse.csr_array((values, (k, (p - 1) * n + q - 1)), (m + 1, n * n)) for p, q in ((i, j), (j, i)))
    c, a, adjoint = a[[0]].toarray().reshape(n, n), a[1:], a[1:].T.tocsr()
    result = rd.minimize(
        rd.Euclidean(n, 15),
        lambda y: -np.vdot(y, c @ y),
        lambda y: -2 * c @ y,
        equalities=(lambda y: a @ (y @ y.T).ravel() - b, lambda y, w: 2 * (adjoint @ w).reshape(n, n) @ y),
    )
    assert (result.status, -result.cost) == ("minimum", pytest.approx(expected, rel=1e-6))


@each_solver
@pytest.mark.parametrize("n", [1, 5, 120])
@pytest.mark.parametrize("decades", [0, 4])
def test_nonnegative_least_squares_has_exact_zeros(random, solver, n, decades):
    a, b = random.standard_normal((2 * n, n)) * np.logspace(0, decades, n), random.standard_normal(2 * n)

    def compute_cost(x):
        assert x.min() >= 0
        return np.sum((a @ x - b) ** 2) / 2, a.T @ (a @ x - b)

    result = rd.minimize(rd.Euclidean(n), compute_cost, True, bounds=(0, None), solver=solver)
    expected, residual_norm = optimize.nnls(a, b)
    assert (result.status, result.cost) == ("minimum", pytest.approx(residual_norm**2 / 2, rel=1e-8))
    assert np.array_equal(result.point == 0, expected == 0)


@each_solver
@pytest.mark.parametrize("n", [6, 20])
@pytest.mark.parametrize("seed", range(4))
def test_variables_of_unlike_size_leave_their_bounds(solver, n, seed):
    target, units = np.random.default_rng(seed).standard_normal(n), np.logspace(-5, 3, n)
    result = rd.minimize(
        rd.Euclidean(n),
        lambda x: np.sum((x / units - target) ** 2) + 1,
        lambda x: 2 * (x / units - target) / units,
        bounds=(0, None),
        solver=solver,
    )
    assert (result.status, result.cost) == ("minimum", pytest.approx(np.sum(target.clip(max=0) ** 2) + 1))


@pytest.mark.parametrize("n", [6, 90])
def test_cost_that_is_undefined_on_its_bound(n):
    with np.errstate(all="ignore"):
        result = rd.minimize(
            rd.Euclidean(n),
            lambda x: x @ np.log(x),
            lambda x: np.log(x) + 1,
            bounds=(0, 1),
            equalities=make_linear_constraints(np.ones((1, n)), 1),
        )
    assert (result.status, result.cost) == ("minimum", pytest.approx(-np.log(n)))


def test_projection_of_many_variables_onto_a_capped_simplex(random):
    n = 100_000
    target = random.standard_normal(n)
    result = rd.minimize(
        rd.Euclidean(n),
        *make_distance_cost(target),
        bounds=(0, 1),
        equalities=(lambda x: x.sum() - n / 5, lambda _, w: np.full(n, w[0])),
    )
    shift = optimize.brentq(lambda t: (target - t).clip(0, 1).sum() - n / 5, -5, 5)
    assert result.status == "minimum", result.message
    assert np.abs(result.point - (target - shift).clip(0, 1)).max() < 1e-6


@each_solver
@pytest.mark.parametrize("n", [4, 20])
def test_differences_stay_within_bounds(solver, n):
    slopes = np.linspace(-2, 1, n)
    result = rd.minimize(
        rd.Euclidean(n),
        lambda x: sum(math.sqrt(v) ** 4 / 2 + s * v + 0 * math.sqrt(1.5 - v) for v, s in zip(x, slopes, strict=True)),
        bounds=(0, 1.5),
        solver=solver,
    )
    assert result.succeeded, result.message
    assert result.point == pytest.approx(np.clip(-slopes, 0, 1.5), abs=1e-6)


@each_solver
@pytest.mark.parametrize("n", [2, 80])
@pytest.mark.parametrize("as_inequalities", [False, True])
def test_maximum_on_a_bound_is_escaped(solver, n, as_inequalities):
    limits = {"bounds": (0, 1)}
    if as_inequalities:
        limits = {"inequalities": (lambda x: np.append(-x, x - 1), lambda _, w: w[n:] - w[:n])}
    result = rd.minimize(
        rd.Euclidean(n), lambda x: -x @ x, lambda x: -2 * x, start=np.zeros(n), solver=solver, **limits
    )
    assert (result.status, result.cost) == ("minimum", pytest.approx(-n))


@each_solver
@pytest.mark.parametrize("start", [[0, 0], [0.3, 0.6]])
def test_wrong_gradient_is_not_a_success(solver, start):
    result = rd.minimize(rd.Euclidean(2), lambda x: -x.sum(), np.ones_like, bounds=(0, 1), start=start, solver=solver)
    assert not result.succeeded


@each_solver
def test_bounds_on_curved_and_flat_factors(solver):
    direction, target = np.array([3.0, -1, 4]), np.array([[-1, 0.5], [2, 0.25]])
    result = rd.minimize(
        rd.Product(rd.Sphere(3), rd.Euclidean(2, 2)),
        lambda p: np.sum((p[1] - target) ** 2) - direction @ p[0],
        lambda p: (-direction, 2 * (p[1] - target)),
        bounds=(0, (None, [1, 0.4])),
        solver=solver,
    )
    assert result.status == "minimum"
    assert result.point[0] == pytest.approx([0.6, 0, 0.8], abs=1e-6)
    assert result.point[1][:, 0].tolist() == [0, 1]
    assert result.point[1][:, 1] == pytest.approx([0.4, 0.25])


@pytest.mark.parametrize(
    "bounds",
    [
        ([0, -np.inf, 2], [1, -3, 2]),
        ([0, None, 2], np.array([1, -3, 2])),
        [(0, 1), (None, -3), (2, 2)],
        optimize.Bounds([0, -np.inf, 2], [1, -3, 2]),
    ],
)
def test_forms_of_bounds(bounds):
    result = rd.minimize(rd.Euclidean(3), *make_distance_cost(np.array([5, 0, 0])), bounds=bounds)
    assert (result.status, result.point.tolist()) == ("minimum", [1, -3, 2])


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ([(0, 1), (2, 3)], "may be .lower, upper. or a pair for each"),
        ((1, 0), "lower=1 and upper=0 for coordinate 0"),
        ((np.nan, 1), "lower=nan"),
        ((np.zeros(3), 1), r"broadcast to shape \(2,\)"),
        (0, "must be .lower, upper."),
    ],
)
def test_invalid_bounds_are_rejected(bounds, message):
    with pytest.raises(rd.InputError, match=message):
        rd.minimize(rd.Euclidean(2), *make_distance_cost(0), bounds=bounds)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, lambda a: a.reshape(2, 2, 3)])
def test_forms_of_jacobian(random, convert):
    a, b = random.standard_normal((2, 6)), random.standard_normal(2)
    constraints = (lambda x: a @ x.ravel() - b, rd.Jacobian(lambda _: convert(a)))
    result = rd.minimize(rd.Euclidean(2, 3), *make_distance_cost(0), equalities=constraints)
    assert result.point.ravel() == pytest.approx(np.linalg.pinv(a) @ b, abs=1e-7)


def test_transposed_jacobian_is_rejected():
    with pytest.raises(rd.InputError, match=r"must have shape \(2, 3\), got shape \(3, 2\)"):
        rd.minimize(
            rd.Euclidean(3), *make_distance_cost(1), equalities=(lambda x: x[:2], rd.Jacobian(lambda _: np.eye(3, 2)))
        )


def test_penalty_with_bounds_is_rejected():
    with pytest.raises(rd.Unsupported, match="penalty"):
        rd.minimize(rd.Euclidean(2), *make_distance_cost(1), bounds=(0, 1), penalty=rd.L1Penalty(1))


def test_verification_at_a_vertex_stays_within_bounds():
    def compute_cost(x):
        assert x.shape == (30,) and x.min() >= 10 and x.max() <= 11
        return np.sum((x - 10) ** 2), 2 * (x - 10)

    result = rd.minimize(rd.Euclidean(30), compute_cost, True, bounds=(10, 11), start=np.full(30, 10))
    assert (result.status, result.cost) == ("minimum", pytest.approx(0))


@pytest.mark.parametrize("n", [3, 30])
@pytest.mark.parametrize("seed", range(3))
def test_saddle_at_a_vertex_is_left_along_an_edge(n, seed):
    m = -np.ones((n, n))
    m[0, 0] = 1
    result = rd.minimize(
        rd.Euclidean(n),
        lambda x: np.sum((np.outer(x, x) - m) ** 2),
        lambda x: 4 * (np.outer(x, x) - m) @ x,
        bounds=(0, None),
        seed=seed,
    )
    assert (result.status, result.cost) == ("minimum", pytest.approx(n * n - 1))


@pytest.mark.parametrize(("offset", "radius"), [(5e6, 10), (5e6, 1), (1e8, 1), (1.7e9, 60)])
def test_ball_far_from_the_origin(random, offset, radius):
    a = random.standard_normal(100)
    result = rd.minimize(
        rd.Euclidean(100),
        lambda x: a @ (x - offset),
        lambda _: a,
        inequalities=(lambda x: np.sum((x - offset) ** 2) - radius**2, lambda x, w: 2 * w[0] * (x - offset)),
        start=np.full(100, offset),
    )
    assert result.cost == pytest.approx(-radius * np.linalg.norm(a), rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n", "k"), [(6, 3), (30, 4)])
def test_symmetry_that_changes_the_multipliers(n, k, seed):
    a = np.random.default_rng(seed).standard_normal((n, n))
    a += a.T
    result = rd.minimize(
        rd.Euclidean(n, k),
        lambda x: np.vdot(x, a @ x),
        lambda x: 2 * a @ x,
        equalities=(lambda x: x.T @ x - np.eye(k), lambda x, w: x @ (w.reshape(k, k) + w.reshape(k, k).T)),
        max_iterations=5000,
    )
    assert result.succeeded, result.message
    assert result.cost == pytest.approx(np.linalg.eigvalsh(a)[:k].sum())


@pytest.mark.parametrize("total", [1e-3, 1, 1e4, 1e5, 1e6])
@pytest.mark.parametrize("seed", range(4))
def test_projection_onto_a_simplex_of_any_size(total, seed):
    target = np.random.default_rng(seed).standard_normal(100)
    result = rd.minimize(
        rd.Euclidean(100),
        *make_distance_cost(total * target),
        bounds=(0, None),
        equalities=make_linear_constraints(np.ones((1, 100)), total),
    )
    shift = ((np.cumsum(np.sort(target)[::-1]) - 1) / np.arange(1, 101)).max()
    assert result.succeeded, result.message
    assert result.point / total == pytest.approx((target - shift).clip(0), abs=1e-6)


@each_solver
def test_target_ends_an_unbounded_run(solver):
    result = rd.minimize(rd.Euclidean(4), np.sum, np.ones_like, bounds=(None, 0), target=-100, solver=solver)
    assert result.status == "solved"
    assert -1e5 < result.cost <= -100


def test_inequality_with_an_infinite_limit():
    limits = np.array([0.5, np.inf])
    result = rd.minimize(rd.Euclidean(2), *make_distance_cost(1), inequalities=(lambda x: x - limits, lambda _, w: w))
    assert (result.status, result.point) == ("minimum", pytest.approx([0.5, 1]))


@pytest.mark.parametrize("error", [0, 1])
def test_check_tests_the_gradient_of_a_constraint(error):
    constraint = (lambda x: x @ x - 1, lambda x, w: w[0] * (2 * x + error))
    assert rd.check(rd.Problem(rd.Euclidean(4), *make_distance_cost(0), equalities=constraint)).passed == (error == 0)


@pytest.mark.parametrize("factor", [1, 2])
def test_check_skips_an_inequality_with_an_infinite_limit(factor):
    constraint = (lambda x: x - np.array([0.5, np.inf]), lambda _, w: factor * w)
    problem = rd.Problem(rd.Euclidean(2), *make_distance_cost(0), inequalities=constraint)
    assert rd.check(problem).passed == (factor == 1)
