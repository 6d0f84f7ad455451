"""Property tests: every status satisfies its definition, and few runs are inconclusive.

RIDABLE_CASES=N runs N cases instead of the default 1000, and prints the count of each status.
"""

import itertools
import math
import os
from collections import Counter

import numpy as np
import pytest
from scipy import sparse, special
from status_properties import FAMILIES, data_fitting, run_case, termination, user_costs
from status_properties.built_in import compute_column_error
from status_properties.case_generator import SOLVERS

import ridable

# A line search may evaluate points outside a cost's domain.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CASES_PER_FAMILY = -(-int(os.environ.get("RIDABLE_CASES", 1000)) // len(FAMILIES))

REGRESSION_CASES = {
    "brockett": [166, 382],
    "community": [226, 375],
    "convex_quadratic": [94, 367],
    "diffraction": [183, 355],
    "generalized_eigenproblem": [27, 205, 474],
    "ica": [54],
    "low_rank_approximation": [143, 178, 393],
    "maxcut": [30, 177, 346],
    "ordinal": [12, 31, 165],
    "phase-retrieval": [8, 10, 40],
    "rayleigh": [332, 627],
    "regression": [5, 22, 599],
    "subspace": [288],
}


def format_failures(results):
    return "\n".join(f"{r.description}: {r.violation or 'inconclusive'}" for r in results)


@pytest.mark.parametrize("family", FAMILIES)
def test_statuses_are_correct_and_rarely_inconclusive(family, capsys):
    results = [run_case(family, index) for index in range(CASES_PER_FAMILY)]
    if "RIDABLE_CASES" in os.environ:
        counts = Counter(
            r.status + " (unsuitable solver)" * (r.is_inconclusive and not r.is_solver_suitable) for r in results
        )
        with capsys.disabled():
            print(f"\n{family:26}", ", ".join(f"{n} {name}" for name, n in counts.most_common()))

    violations = [r for r in results if r.violation]
    assert not violations, format_failures(violations)
    failures = [r for r in results if r.is_inconclusive and r.is_solver_suitable]
    assert len(failures) <= 1 + 0.005 * len(results), format_failures(failures)
    unverified = [r for r in results if r.is_unverified]
    assert len(unverified) <= 4 + 0.1 * len(results), format_failures(unverified)


@pytest.mark.parametrize("family", user_costs.FAMILIES | data_fitting.FAMILIES | termination.FAMILIES)
def test_default_solver_gives_correct_statuses(family, monkeypatch):
    solve = ridable.solve
    monkeypatch.setattr(ridable, "solve", lambda *arguments, solver, **options: solve(*arguments, **options))
    results = [run_case(family, index) for index in range(CASES_PER_FAMILY)]
    violations = [r for r in results if r.violation]
    assert not violations, format_failures(violations)
    failures = [r for r in results if r.is_inconclusive]
    assert len(failures) <= 1 + 0.005 * len(results), format_failures(failures)


@pytest.mark.parametrize("family", REGRESSION_CASES)
def test_regression_cases_pass(family):
    results = [run_case(family, index) for index in REGRESSION_CASES[family]]
    assert not [result for result in results if result.violation or result.is_inconclusive]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("min_eigenvalue", [1e-8, 1e-18])
def test_spd_solve_converges_from_nearly_singular_start(solver, min_eigenvalue):
    a = np.array([[2.0, 1], [1, 3]])
    for cost, gradient, expected in [
        (lambda x: np.sum((x - a) ** 2), lambda x: 2 * (x - a), a),
        (lambda x: np.sum(a * x) - np.linalg.slogdet(x)[1], lambda x: a - np.linalg.inv(x), np.linalg.inv(a)),
    ]:
        manifold = ridable.SymmetricPositiveDefinite(2)
        start = np.diag([1, min_eigenvalue])
        result = ridable.minimize(manifold, cost, gradient, solver=solver, start=start)
        assert result.status == "minimum"
        assert np.allclose(result.point, expected, atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("sign", [1, -1])
def test_unbounded_cost_does_not_succeed(solver, sign):
    result = ridable.minimize(
        ridable.SymmetricPositiveDefinite(4),
        lambda x: sign * np.linalg.slogdet(x)[1],
        lambda x: sign * np.linalg.inv(x),
        solver=solver,
        max_iterations=1000,
    )
    assert not result.succeeded


@pytest.mark.parametrize("solver", SOLVERS)
def test_gradient_overflow_does_not_cause_false_success(solver):
    result = ridable.minimize(
        ridable.Positive(4), lambda x: np.sum(x - np.log(x)), lambda x: 1 - 1 / x, solver=solver, start=[1e18, 1, 1, 1]
    )
    assert np.isfinite(result.cost)
    assert result.succeeded == np.isclose(result.cost, 4)


@pytest.mark.parametrize("has_gradient", [True, False])
def test_logistic_regression_converges_with_uncentered_feature(random, has_gradient):
    years = 2000 + 10 * random.standard_normal(300)
    y = random.random(300) < special.expit((years - 2000) / 5)

    def fit_model(x):
        return ridable.minimize(
            ridable.Euclidean(2),
            lambda w: np.sum(np.logaddexp(0, x @ w) - y * (x @ w)),
            (lambda w: x.T @ (special.expit(x @ w) - y)) if has_gradient else None,
            start=[0, 0],
        )

    uncentered, centered = (fit_model(np.c_[np.ones(300), column]) for column in (years, years - 2000))
    assert uncentered.status == "minimum"
    assert uncentered.cost == pytest.approx(centered.cost, rel=1e-8)


def make_least_squares(x, y, derivative_order):
    functions = [lambda w: np.sum((x @ w - y) ** 2) / 2, lambda w: x.T @ (x @ w - y), lambda w, v: x.T @ (x @ v)]
    return ridable.Problem(ridable.Euclidean(x.shape[1]), *functions[: derivative_order + 1])


@pytest.mark.parametrize(("n", "derivative_order"), [*itertools.product([2, 4], [0, 1, 2]), (80, 1), (80, 2)])
@pytest.mark.parametrize("spread", [10, 1e3])
def test_least_squares_on_timestamps_converges_or_reports_stall(random, derivative_order, n, spread):
    standardized = np.c_[np.ones(400), random.standard_normal((400, n - 1))]
    y = standardized @ np.ones(n) + random.standard_normal(400)
    x = standardized.copy()
    x[:, 1] = 1.8e9 + spread * standardized[:, 1]
    result = ridable.solve(make_least_squares(x, y, derivative_order), start=np.zeros(n))
    if result.status == "stalled" and derivative_order == 0:
        assert "center and scale" in result.message
    else:
        assert result.status == "minimum"
        assert result.cost == pytest.approx(np.linalg.lstsq(standardized, y)[1][0] / 2, rel=1e-4)


@pytest.mark.parametrize("solver", ["trust-region", "cubic", "lbfgs"])
@pytest.mark.parametrize("offset", [1e6, 1e7])
@pytest.mark.parametrize("n", [2, 3])
def test_registration_with_large_offset_reports_no_false_minimum(random, solver, offset, n):
    source = random.standard_normal((30, n))
    target = source @ ridable.SpecialOrthogonal(n).random_point(1) + random.normal(0, 0.01, (30, n))
    shifted = source + offset * random.standard_normal(n)

    def residual(pose):
        return shifted @ pose[0].T + pose[1] - target

    result = ridable.minimize(
        ridable.SpecialEuclidean(n),
        lambda pose: np.sum(residual(pose) ** 2) / 2,
        lambda pose: (residual(pose).T @ shifted, residual(pose).sum(0)),
        solver=solver,
        max_iterations=500,
    )
    assert not result.succeeded or result.cost < 0.01


@pytest.mark.parametrize("n", [4, 20, 100])
@pytest.mark.parametrize("row_ratio", [0.5, 2])
def test_rank_deficient_least_squares_has_bounded_null_space_drift(random, n, row_ratio):
    for seed in range(5):
        x = random.standard_normal((int(row_ratio * n), n // 2)) @ random.standard_normal((n // 2, n))
        y = random.standard_normal(len(x))
        result = ridable.solve(make_least_squares(x, y, 1), start=np.zeros(n), seed=seed)
        assert result.status == "minimum"
        min_norm_solution = np.linalg.lstsq(x, y)[0]
        assert np.allclose(x @ result.point, x @ min_norm_solution, atol=1e-5)
        assert np.linalg.norm(result.point) < 1e3 * np.linalg.norm(min_norm_solution)


@pytest.mark.parametrize("has_gradient", [True, False])
@pytest.mark.parametrize("offset", [0, 1])
def test_search_along_invariant_direction_does_not_overflow(has_gradient, offset):
    def compute_product(x):
        return math.exp(x[0]) * math.exp(x[1])

    for seed in range(20):
        result = ridable.minimize(
            ridable.Euclidean(2),
            lambda x: offset + (compute_product(x) - 2) ** 2,
            (lambda x: np.full(2, 2 * (compute_product(x) - 2) * compute_product(x))) if has_gradient else None,
            seed=seed,
        )
        assert result.status == "minimum"


def test_nonsmooth_penalty_is_not_reported_as_saddle():
    for seed in range(20):
        c = np.random.default_rng(seed).random(4)
        result = ridable.minimize(
            ridable.Euclidean(4),
            lambda x, c=c: -c @ x,
            lambda _, c=c: -c,
            inequalities=(lambda x: [x @ x - 1e6], lambda x, w: 2 * w[0] * x),
            start=np.zeros(4),
        )
        assert result.succeeded
        assert result.cost == pytest.approx(-1e3 * np.linalg.norm(c))


@pytest.mark.parametrize("start", [1, 10, 25])
def test_constraint_violation_is_scaled_at_final_point(start):
    def solve(**constraints):
        cost, gradient = (lambda x: (x - 3) @ (x - 3)), (lambda x: 2 * (x - 3))
        return ridable.minimize(ridable.Euclidean(2), cost, gradient, start=[start, 1], **constraints)

    def constraint_gradient(x, w):
        return w[0] * np.exp(x)

    result = solve(inequalities=(lambda x: [np.exp(x).sum() - 2], constraint_gradient))
    assert (result.status, result.cost) == ("minimum", pytest.approx(18))
    assert not solve(equalities=(lambda x: [np.exp(x).sum() + 1], constraint_gradient)).succeeded


@pytest.mark.parametrize("inner", ["lbfgs", "trust-region"])
@pytest.mark.parametrize("kind", ["equalities", "inequalities"])
@pytest.mark.parametrize("start_scale", [0.01, 1, 30])
def test_augmented_lagrangian_recovers_from_zero_constraint_gradient(random, inner, kind, start_scale):
    for _ in range(5):
        result = ridable.minimize(
            ridable.Euclidean(2),
            lambda x: x @ ([1, 2] * x),
            lambda x: [2, 4] * x,
            start=start_scale * random.standard_normal(2),
            solver=f"augmented-lagrangian:inner={inner}",
            **{kind: (lambda x: [1 - x @ x], lambda x, w: -2 * w[0] * x)},
        )
        assert (result.status, result.cost) == ("minimum", pytest.approx(1))


def test_product_constraint_does_not_collapse_to_origin():
    result = ridable.minimize(
        ridable.Euclidean(5),
        lambda x: x @ x,
        lambda x: 2 * x,
        equalities=(lambda x: [x.prod() - 1], lambda x, w: w[0] * np.where(np.eye(5), 1, x).prod(1)),
        start=[3, 2, 1, 2, 1],
    )
    assert (result.status, result.cost) == ("minimum", pytest.approx(5))


def test_noisy_cost_converges_from_origin(random):
    result = ridable.minimize(
        ridable.Euclidean(3), lambda x: (x - 1) @ (x - 1) + 1e-5 * random.normal(), start=np.zeros(3)
    )
    assert np.allclose(result.point, 1, atol=1e-2)


@pytest.mark.parametrize("solver", ["trust-region", "lbfgs"])
def test_nonsmooth_cost_without_derivatives_stalls(random, solver):
    for _ in range(5):
        x, y = random.standard_normal((30, 4)), random.standard_normal(30)
        result = ridable.minimize(
            ridable.Euclidean(4), lambda w, x=x, y=y: abs(x @ w - y).max(), solver=solver, max_iterations=3000
        )
        assert result.status == "stalled"


@pytest.mark.parametrize("n", [40, 700])
def test_escapes_ill_conditioned_saddle(n):
    s = np.where(np.arange(n) < 2, 1e6, 1)
    result = ridable.minimize(
        ridable.Euclidean(n),
        lambda x: np.sum(((x * s) ** 2 - 1) ** 2),
        lambda x: 4 * s * s * x * ((x * s) ** 2 - 1),
        start=np.zeros(n),
    )
    assert result.cost < 1e-6


@pytest.mark.parametrize("solver", ["trust-region", "cubic", "lbfgs"])
def test_solves_powell_badly_scaled_function(solver):
    def residual(x):
        return np.array([1e4 * x[0] * x[1] - 1, np.exp(-x).sum() - 1.0001])

    result = ridable.minimize(
        ridable.Euclidean(2),
        lambda x: residual(x) @ residual(x),
        lambda x: 2 * residual(x) @ [1e4 * x[::-1], -np.exp(-x)],
        start=[0, 1],
        solver=solver,
    )
    assert result.succeeded
    assert result.point == pytest.approx([1.098e-5, 9.106], rel=1e-3)


@pytest.mark.parametrize("values", [[1], [-1, 1]])
def test_dictionary_recovers_atoms_from_binary_codes(random, values):
    success_count = 0
    for n in [6] * 8 + [15] * 4:
        atoms = np.linalg.qr(random.standard_normal((n, n)))[0]
        codes = (random.random((1500, n)) < 0.2) * random.choice(values, (1500, n))
        result = ridable.solve("dictionary", codes @ atoms.T)
        success_count += result.succeeded
        assert not result.succeeded or compute_column_error(result.output, atoms) < 1e-6
    assert success_count >= 8


def test_subspace_is_accurate_with_dominant_eigenvalue(random):
    covariance = np.cov(random.standard_normal((200, 6)) * [1e4, 2, 1.5, 1, 1, 1], rowvar=False)
    basis = ridable.solve("subspace", covariance, k=3).output
    assert np.linalg.norm(basis.T @ np.linalg.eigh(covariance)[1][:, :3]) < 3e-4


def test_certified_z2_solution_is_optimal_with_large_weight(random):
    signs = np.array(list(itertools.product([1, -1], repeat=10)))
    proof_count = 0
    for k in range(60):
        upper = np.triu(random.integers(-1, 2, (10, 10)) + k % 3 / 4, 1)
        upper[0, 1] = 1e8 * (k % 2)
        c = upper + upper.T + 1e8 * (1 - k % 2) * np.eye(10)
        result = ridable.solve("z2-sync", c)
        proof_count += result.metrics["proved"]
        optimum = ((signs @ c) * signs).sum(1).max()
        assert not result.metrics["proved"] or result.output @ c @ result.output == optimum
    assert proof_count > 0


def test_phase_sync_is_invariant_to_diagonal_shift(random):
    z = np.exp(1j * random.uniform(0, 7, 20))
    noise = random.standard_normal((20, 20))
    c = np.outer(z, z.conj()) + (noise + noise.T) / 4
    unshifted, shifted = (ridable.solve("phase-sync", c + d * np.eye(20)).output for d in (0, 1e8))
    assert np.allclose(unshifted, shifted, atol=1e-5)


def test_cubic_hessian_product_count_is_comparable_to_trust_region(random):
    vectors = np.linalg.qr(random.standard_normal((100, 100)))[0]
    a = (vectors * np.geomspace(1e-10, 1, 100)) @ vectors.T
    cubic, trust_region = (
        ridable.solve("eigenvector", (a + a.T) / 2, which="smallest", solver=solver)
        for solver in ("cubic", "trust-region")
    )
    assert cubic.cost == pytest.approx(1e-10, rel=1e-5, abs=0)
    assert cubic.evaluations["hessian"] < 2 * trust_region.evaluations["hessian"]


def test_block_descent_converges_on_ill_conditioned_problems(random):
    path = sparse.diags([1.0, 1.0], [1, -1], shape=(60, 60))
    cycle = sparse.diags([1, np.exp(1j)], [1, -999], shape=(1000, 1000))
    noise, u = random.standard_normal((200, 200)), random.standard_normal(200)
    for name, data, keys in [
        ("community", sparse.kronsum(path, path), {}),
        ("phase-sync", cycle + cycle.conj().T, {}),
        ("maxcut", noise + noise.T + 100 * np.outer(u, u), {"form": "cost"}),
    ]:
        result = ridable.solve(name, data, solver="block-descent", max_iterations=8000, **keys)
        assert result.succeeded, name
