"""A run ends with a true status, and without unnecessary calls, on costs for which that is difficult."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, optimize
from status_properties.case_generator import SOLVERS
from termination_support import (
    MAIN_SOLVERS,
    assert_success,
    for_all_solvers,
    for_main_solvers,
    make_distance_problem,
    make_factorization,
    make_fit,
    make_gram_fit,
    make_logistic_regression,
    make_rayleigh,
    sample_orthonormal,
    solve_and_count_calls,
    with_and_without_verify,
)

import ridable

# A trial step may overflow a cost.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


# Negative curvature and plateaus


@pytest.mark.parametrize("solver", ["trust-region", "lbfgs"])
@pytest.mark.parametrize("seed", range(2))
def test_weak_saddle_is_not_reported_as_minimum(solver, seed):
    n = 5000
    curvatures = np.linspace(4e8, 0, n)
    curvatures[-1] = -0.5
    quartic = np.r_[np.zeros(n - 1), 1]
    problem = ridable.Problem(
        ridable.Euclidean(n),
        lambda x: x @ (curvatures * x) / 2 + x[-1] ** 4 / 4,
        lambda x: (curvatures + quartic * x[-1] ** 2) * x,
        lambda x, v: (curvatures + 3 * quartic * x[-1] ** 2) * v,
    )
    result = ridable.solve(problem, start=np.zeros(n), solver=solver, seed=seed, max_iterations=100, threads=1)
    assert result.status != "minimum" or result.cost == pytest.approx(-1 / 16, rel=1e-3)
    assert result.curvature is None or result.curvature > -0.1 or result.cost < 0


@pytest.mark.parametrize("solver", [solver for solver in SOLVERS if solver != "gd"])
@pytest.mark.parametrize("n", [5, 200])
def test_negative_curvature_is_followed(solver, n):
    problem = make_rayleigh(np.diag(np.r_[0.99, 1, np.linspace(1.1, 2, n - 2)]))
    assert_success(ridable.solve(problem, start=np.eye(n)[1], solver=solver), 0.99, 1e-9)


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("start", [[20, 25, 1], [60, 0.5, 8], [1, 40, 0.5], [300, 12, 0.1]], ids=str)
def test_saturated_model_is_not_reported_as_minimum(random, solver, verify, start):
    """The Gompertz curve a exp(-b exp(-c t)) is nearly independent of b and c if c is large."""
    t = np.arange(1.0, 13)

    def evaluate_model(p):
        return p[0] * np.exp(-p[1] * np.exp(-p[2] * t))

    def compute_jacobian(p):
        decay = np.exp(-p[2] * t)
        return np.exp(-p[1] * decay)[:, None] * np.c_[np.ones(12), -p[0] * decay, p[0] * p[1] * t * decay]

    y = evaluate_model([250, 6, 0.45]) + 5 * random.standard_normal(12)
    min_cost = 2 * optimize.least_squares(lambda p: evaluate_model(p) - y, [250, 6, 0.45], compute_jacobian).cost
    problem = make_fit(ridable.Euclidean(3), lambda p: evaluate_model(p) - y, compute_jacobian)
    result = ridable.solve(problem, start=start, solver=solver, verify=verify, max_iterations=500)
    is_plateau_reported = result.status == "stationary" and "plateau" in result.message
    assert not result.succeeded or is_plateau_reported or result.cost == pytest.approx(min_cost, rel=1e-6), result


def make_gaussian_well():
    return ridable.Problem(ridable.Euclidean(3), lambda x: 1 - np.exp(-x @ x), lambda x: 2 * x * np.exp(-x @ x))


@for_main_solvers
@with_and_without_verify
def test_run_continues_on_plateau_if_cost_falls(solver, verify):
    result = ridable.solve(make_gaussian_well(), start=[3, -3, 2], solver=solver, verify=verify)
    assert_success(result, 0, 1e-8)


@for_all_solvers
def test_constant_plateau_is_reported_as_stationary(solver):
    """The gradient underflows to zero, and the cost is exactly 1, far around the start."""
    result = ridable.solve(make_gaussian_well(), start=[700, -400, 900], solver=solver)
    assert result.succeeded
    assert result.cost < 1e-8 or (result.status == "stationary" and "plateau" in result.message), result


# Wrong derivatives

for_wrong_hessians = pytest.mark.parametrize("factor", [0, np.nan, -1, 1e12])


@for_main_solvers
@for_wrong_hessians
@pytest.mark.parametrize("shift", [-10, 10])
@pytest.mark.parametrize("start_index", [0, 2])
def test_wrong_hessian_does_not_decide_status(solver, factor, shift, start_index):
    """With a zero Hessian, the sign of `shift` alone determines the sign of the Riemannian curvature."""
    a = np.diag(shift + np.arange(5.0))
    problem = replace(make_rayleigh(a), hessian=lambda x, v: factor * 2 * a @ v)
    result = ridable.solve(problem, start=np.eye(5)[start_index], solver=solver, max_iterations=500)
    assert_success(result, shift, 1e-8)
    assert result.status == "minimum"


@for_main_solvers
@for_wrong_hessians
def test_wrong_hessian_causes_no_false_success_without_verify(symmetric_matrix, solver, factor):
    problem = replace(make_rayleigh(symmetric_matrix), hessian=lambda x, v: factor * 2 * symmetric_matrix @ v)
    result = ridable.solve(problem, solver=solver, verify=False, max_iterations=500)
    assert not result.succeeded or result.cost == pytest.approx(np.linalg.eigvalsh(symmetric_matrix)[0], abs=1e-7)


def make_wrong_gradient_problem(mistake, random):
    if mistake == "conjugated":
        a = random.standard_normal((12, 5)) + 1j * random.standard_normal((12, 5))
        return ridable.Problem(
            ridable.ComplexSphere(5), lambda z: np.linalg.norm(a @ z) ** 2, lambda z: 2 * a.T @ (a @ z).conj()
        )
    a, b = random.standard_normal((2, 8, 4))

    def compute_gradient(x):
        return 2 * a.T @ (a @ x - b) + 6 * x

    gradients = {
        "negated": lambda x: -compute_gradient(x),
        "halved": lambda x: compute_gradient(x) / 2,
        "missing term": lambda x: compute_gradient(x) - 6 * x,
        "transposed": lambda x: compute_gradient(x).T,
    }
    return ridable.Problem(
        ridable.Euclidean(4, 4), lambda x: np.sum((a @ x - b) ** 2) + 3 * np.sum(x**2), gradients[mistake]
    )


@for_all_solvers
@with_and_without_verify
@pytest.mark.parametrize(
    ("mistake", "expected_text"),
    [
        ("conjugated", "conjugate"),
        ("negated", "sign"),
        ("halved", "gradient"),
        ("missing term", "gradient"),
        ("transposed", "gradient"),
    ],
)
def test_wrong_gradient_ends_run_early(random, solver, verify, mistake, expected_text):
    problem = make_wrong_gradient_problem(mistake, random)
    result, call_count = solve_and_count_calls(problem, solver=solver, verify=verify)
    assert result.status == "stalled", result
    assert call_count <= 2000
    assert expected_text in result.message


# The cost of termination


def make_symmetric_problem(name, random):
    """Returns a problem with an undeclared symmetry, and its minimum."""
    if name == "elliptope":
        # The relaxation attains the smallest eigenvalue of an odd cycle, -2 cos(pi / n).
        n = 21
        a = np.roll(np.eye(n), 1, axis=0) + np.roll(np.eye(n), -1, axis=0)
        functions = lambda y: np.sum(y * (a @ y)) / 2, lambda y: a @ y, lambda y, v: a @ v
        return ridable.Problem(ridable.ObliqueRows(n, 7), *functions), -n * np.cos(np.pi / n)
    if name == "thomson":

        def compute_inverse_distances(y):
            return 1 / np.sqrt(np.sum((y[:, None] - y) ** 2, axis=2) + np.diag(np.full(12, np.inf)))

        problem = ridable.Problem(
            ridable.ObliqueRows(12, 3),
            lambda y: compute_inverse_distances(y).sum() / 2,
            lambda y: np.einsum("ij,ijk->ik", compute_inverse_distances(y) ** 3, y - y[:, None]),
        )
        # The icosahedron has 30 pairs at each of the cosines +-1 / sqrt(5), and 6 antipodal pairs.
        return problem, 3 + sum(30 / np.sqrt(2 + sign * 2 / np.sqrt(5)) for sign in (1, -1))
    if name == "tight frame":
        return make_gram_fit(ridable.ObliqueRows(30, 5), np.eye(30)), (30**2 / 5 - 30) / 4
    if name == "factorization":
        a = random.standard_normal((20, 3)) @ random.standard_normal((3, 15)) + random.normal(0, 0.1, (20, 15))
        manifold = ridable.Product(ridable.Euclidean(20, 3), ridable.Euclidean(15, 3))
        return make_factorization(manifold, a), np.sum(linalg.svdvals(a)[3:] ** 2) / 2
    factor = random.standard_normal((15, 2))
    return make_gram_fit(ridable.Euclidean(15, 4), factor @ factor.T), 0


@for_main_solvers
@pytest.mark.parametrize("name", ["elliptope", "thomson", "tight frame", "factorization", "excess rank"])
def test_verifying_symmetric_cost_at_most_doubles_call_count(random, solver, name):
    problem, min_cost = make_symmetric_problem(name, random)
    verified, verified_call_count = solve_and_count_calls(problem, solver=solver)
    unverified, unverified_call_count = solve_and_count_calls(problem, solver=solver, verify=False)
    assert_success(verified, min_cost, 1e-6)
    assert_success(unverified, min_cost, 1e-6)
    assert verified.status == "minimum"
    assert verified_call_count <= 2 * unverified_call_count


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("manifold_type", [ridable.Euclidean, ridable.FixedRankPsd])
@pytest.mark.parametrize("unit", [1e-3, 1, 50, 1e4])
def test_exact_fit_stops_soon_after_it_is_exact(random, solver, verify, manifold_type, unit):
    factor = unit * random.standard_normal((12, 3))
    a = factor @ factor.T
    problem = replace(make_gram_fit(manifold_type(12, 3), a), hessian=None)
    result = ridable.solve(problem, solver=solver, verify=verify, trace=True, max_iterations=500)
    assert_success(result, 0, 1e-10 * np.sum(a**2))
    exact_iteration = next((row.iteration for row in result.trace if row.cost < 1e-24 * np.sum(a**2)), np.inf)
    assert result.iterations <= exact_iteration + 5


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("name", ["logistic", "rayleigh", "thomson", "factorization", "excess rank"])
def test_looser_tolerance_needs_no_more_calls(random, symmetric_matrix, solver, verify, name):
    if name == "rayleigh":
        problem = make_rayleigh(symmetric_matrix)
    else:
        problem, _ = make_logistic_regression(random) if name == "logistic" else make_symmetric_problem(name, random)
    runs = [
        solve_and_count_calls(problem, solver=solver, verify=verify, tolerance=tolerance)
        for tolerance in (1e-2, 1e-4, 1e-7, 1e-10)
    ]
    assert all(result.succeeded for result, _ in runs)
    call_counts = [call_count for _, call_count in runs]
    # The last step may land just inside one tolerance and far inside another, which changes the check by a few calls.
    assert all(looser <= 1.1 * tighter for looser, tighter in itertools.combinations(call_counts, 2)), call_counts


# Properties of particular manifolds


@pytest.mark.parametrize("solver", [*MAIN_SOLVERS, "cg"])
@pytest.mark.parametrize("unit", [1e-20, 1e-10, 1, 1e10, 1e20])
def test_spd_cost_is_called_only_at_positive_definite_points(random, solver, unit):
    """Estimates a precision matrix. The Cholesky factorization raises an error at any other point."""
    for seed in range(3):
        samples = random.standard_normal((40, 6)) @ random.standard_normal((6, 6))
        covariance = unit * np.cov(samples.T)
        result = ridable.minimize(
            ridable.SymmetricPositiveDefinite(6),
            lambda x, s=covariance: np.sum(s * x) - 2 * np.log(np.linalg.cholesky(x).diagonal()).sum(),
            lambda x, s=covariance: s - linalg.cho_solve((np.linalg.cholesky(x), True), np.eye(6)),
            solver=solver,
            seed=seed,
            max_iterations=2000,
        )
        assert_success(result, 6 + np.linalg.slogdet(covariance)[1], 1e-6)


def make_noninvariant_problem(name, random):
    """Returns a cost that depends on the representative of a point, and its minimum over all representatives."""
    if name == "Grassmann":
        a, weights = np.diag(np.arange(1.0, 6)), np.array([3.0, 1])
        functions = lambda x: np.sum(x * (a @ x) * weights), lambda x: 2 * a @ x * weights
        return ridable.Problem(ridable.Grassmann(5, 2), *functions), 5
    if name == "FixedRankPsd":
        return make_distance_problem(ridable.FixedRankPsd(5, 2), random.standard_normal((5, 2))), 0
    # A ridge on the factors is a nuclear norm penalty, which shrinks each retained singular value by its weight.
    values, ridge = np.array([4, 3, 1, 0.5]), 0.3
    a = (sample_orthonormal(random, 5, 4) * values) @ sample_orthonormal(random, 4)
    min_cost = np.sum(ridge * values[:2] - ridge**2 / 2) + np.sum(values[2:] ** 2) / 2
    return make_factorization(ridable.FixedRank(5, 4, 2), a, ridge), min_cost


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("name", ["Grassmann", "FixedRankPsd", "FixedRank"])
def test_noninvariant_cost_is_solved_or_rejected(random, solver, verify, name):
    problem, min_cost = make_noninvariant_problem(name, random)
    try:
        result = ridable.solve(problem, solver=solver, verify=verify, max_iterations=500)
    except ridable.InputError as error:
        assert "invarian" in str(error)
    else:
        assert not result.succeeded or result.cost == pytest.approx(min_cost, abs=1e-6), result


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("n", [2, 3, 5])
@pytest.mark.parametrize("determinant", [1, -1])
def test_both_components_of_orthogonal_group_are_tried(random, solver, verify, n, determinant):
    a = random.standard_normal((n, n))
    a[0] *= determinant * np.sign(np.linalg.det(a))
    problem = ridable.Problem(ridable.Stiefel(n, n), lambda q: -np.sum(a * q), lambda q: -a)
    for seed in range(4):
        assert_success(ridable.solve(problem, solver=solver, verify=verify, seed=seed), -linalg.svdvals(a).sum(), 1e-7)


def test_given_start_selects_component_of_orthogonal_group():
    problem = ridable.Problem(ridable.Stiefel(3, 3), lambda q: -q.diagonal() @ [3, 2, 1], lambda q: -np.diag([3, 2, 1]))
    result = ridable.solve(problem, start=np.diag([-1.0, 1, 1]))
    assert_success(result, -4, 1e-8)
    assert np.linalg.det(result.point) == pytest.approx(-1)


@for_main_solvers
def test_positive_point_holds_no_state_in_last_bit(random, solver):
    target, start = random.uniform(-1, 2, 20), random.uniform(0.5, 2, 20)
    points = []

    def compute_cost(x):
        points.append(x)
        return np.sum((x - target) ** 2)

    result = ridable.minimize(
        ridable.Positive(20), compute_cost, lambda x: 2 * (x - target), start=start, solver=solver
    )
    assert_success(result, np.sum(np.minimum(target, 0) ** 2), 1e-7)
    assert np.array_equal(points[0], start)
    assert np.min(points) > 0


@for_main_solvers
@pytest.mark.parametrize("weight", [-0.01, -0.3])
def test_coinciding_components_are_separated(solver, weight):
    """The best fit by one exponential is a line of critical points, which are minima where a weight is negative."""
    t = np.linspace(0, 2, 20)
    y = np.exp(-t) + np.exp(-4 * t)
    amplitude, rate = optimize.least_squares(lambda b: b[0] * np.exp(-b[1] * t) - y, [2, 2], gtol=1e-15).x
    problem = make_fit(
        ridable.Euclidean(4),
        lambda b: np.exp(-np.outer(t, b[2:])) @ b[:2] - y,
        lambda b: np.c_[(terms := np.exp(-np.outer(t, b[2:]))), -terms * np.outer(t, b[:2])],
    )
    result = ridable.solve(problem, start=[weight, amplitude - weight, rate, rate], solver=solver)
    assert_success(result, 0, 1e-12)
