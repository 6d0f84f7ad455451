"""Neither the status nor the work depends on the units of a cost, and noise limits only the accuracy."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg
from termination_support import (
    assert_success,
    for_all_solvers,
    for_main_solvers,
    make_fit,
    make_logistic_regression,
    sample_orthonormal,
    solve_and_count_calls,
    with_and_without_verify,
)

import ridable

# A trial step may overflow a cost.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


# Stiff terms and scaling


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("weight", [1e8, 1e12])
def test_stiff_anchor_does_not_hide_soft_terms(random, solver, verify, weight):
    differences = random.standard_normal(5)
    a = np.r_[np.sqrt(weight) * np.eye(1, 6), np.diff(np.eye(6), axis=0)]
    problem = make_fit(ridable.Euclidean(6), lambda x: a @ x - np.r_[0, differences], lambda x: a)
    result = ridable.solve(problem, start=np.zeros(6), solver=solver, verify=verify, max_iterations=2000)
    assert_success(result, 0, 1e-8)
    assert np.allclose(result.point[1:], np.cumsum(differences), atol=1e-3)


@for_main_solvers
@with_and_without_verify
def test_stiff_penalty_on_sphere_does_not_hide_soft_terms(random, symmetric_matrix, solver, verify):
    basis = sample_orthonormal(random, 12)
    normal, plane = basis[:, 0], basis[:, 1:]
    problem = ridable.Problem(
        ridable.Sphere(12),
        lambda x: x @ symmetric_matrix @ x + 1e11 * (normal @ x) ** 2,
        lambda x: 2 * symmetric_matrix @ x + 2e11 * (normal @ x) * normal,
    )
    result = ridable.solve(problem, start=plane[:, 0], solver=solver, verify=verify, max_iterations=2000)
    assert_success(result, np.linalg.eigvalsh(plane.T @ symmetric_matrix @ plane)[0], 1e-6)


@for_all_solvers
@with_and_without_verify
def test_huge_variable_does_not_hide_other_variables(solver, verify):
    target = np.array([3e10, 1, -2, 0.5])
    problem = ridable.Problem(
        ridable.Euclidean(4), lambda x: np.sum(np.cosh(x - target) - 1), lambda x: np.sinh(x - target)
    )
    result = ridable.solve(problem, start=[3e10, 0, 0, 0], solver=solver, verify=verify, max_iterations=2000)
    assert_success(result, 0, 1e-8)


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("n", [2, 40])
def test_variable_that_must_grow_is_not_taken_for_converged(solver, verify, n):
    units = np.r_[1e10, np.ones(n - 1)]
    problem = ridable.Problem(
        ridable.Euclidean(n), lambda x: np.sum((x / units - 1) ** 2) + 1, lambda x: 2 * (x / units - 1) / units
    )
    assert_success(ridable.solve(problem, start=np.zeros(n), solver=solver, verify=verify), 1, 1e-6)


@for_all_solvers
@with_and_without_verify
def test_cost_scale_changes_neither_answer_nor_work(random, solver, verify):
    problem, min_cost = make_logistic_regression(random)
    call_counts = []
    for scale in (1, 1e-15, 1e15):
        scaled = ridable.Problem(
            problem.manifold, lambda w, s=scale: s * problem.cost(w), lambda w, s=scale: s * problem.gradient(w)
        )
        result, call_count = solve_and_count_calls(scaled, start=np.zeros(6), solver=solver, verify=verify)
        assert_success(result, scale * min_cost, scale * 1e-8)
        call_counts.append(call_count)
    assert max(call_counts) <= 1.5 * min(call_counts)


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize(
    "sizes",
    [[1e-6] * 6, [1e6] * 6, [1e-6] + [1] * 5, [1e6] + [1] * 5, [1e-5, 1e3, 1, 1e5, 1e-2, 10]],
    ids=["all small", "all large", "one small", "one large", "mixed"],
)
def test_variable_scale_changes_neither_answer_nor_work(random, solver, verify, sizes):
    problem, min_cost = make_logistic_regression(random)
    start, sizes = random.uniform(0.5, 1, 6), np.array(sizes)
    scaled = ridable.Problem(
        problem.manifold, lambda w: problem.cost(w / sizes), lambda w: problem.gradient(w / sizes) / sizes
    )
    _, unscaled_call_count = solve_and_count_calls(problem, start=start, solver=solver, verify=verify)
    result, call_count = solve_and_count_calls(scaled, start=start * sizes, solver=solver, verify=verify)
    assert_success(result, min_cost, 1e-8)
    assert call_count <= 4 * unscaled_call_count + 50


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_factor_scale_changes_neither_answer_nor_work(random, solver, verify, unit):
    source = random.standard_normal((10, 3))
    target = source @ linalg.expm(np.cross(np.eye(3), [0.3, -0.8, 0.5])) + random.normal(2, 0.1, (10, 3))
    centered = [points - points.mean(0) for points in (source, target)]
    min_cost = np.sum((centered[0] @ linalg.orthogonal_procrustes(*centered)[0] - centered[1]) ** 2)

    def solve_in_unit(unit):
        def compute_residual(pose):
            return source @ pose[0] + pose[1] / unit - target

        problem = ridable.Problem(
            ridable.Product(ridable.SpecialOrthogonal(3), ridable.Euclidean(3)),
            lambda pose: np.sum(compute_residual(pose) ** 2),
            lambda pose: (2 * source.T @ compute_residual(pose), 2 * compute_residual(pose).sum(0) / unit),
        )
        return solve_and_count_calls(problem, start=(np.eye(3), np.full(3, unit)), solver=solver, verify=verify)

    result, call_count = solve_in_unit(unit)
    assert_success(result, min_cost, 1e-7)
    assert call_count <= 4 * solve_in_unit(1)[1] + 50


@pytest.mark.parametrize("seed", range(8))
def test_overparameterized_moment_fit_converges(seed):
    orders = np.arange(1.0, 11)[:, None]
    moments = np.sum(np.array([1, 2, 3]) ** orders, axis=1)
    problem = make_fit(
        ridable.Euclidean(10), lambda x: np.sum(x**orders, axis=1) - moments, lambda x: orders * x ** (orders - 1)
    )
    result = ridable.solve(problem, start=np.full(10, 1.8), seed=seed, max_iterations=3000)
    assert_success(result, 0, 1e-14 * moments @ moments)


# Noise


def make_float32_problem(name, random):
    """Returns a problem that is evaluated in the precision of its argument, a start, and any known minimum."""
    if name == "regression":
        x, y = (random.standard_normal(shape).astype(np.float32) for shape in [(200, 8), 200])
        problem = make_fit(ridable.Euclidean(8), lambda w: x @ w - y, lambda w: x)
        return problem, np.ones(8), np.linalg.lstsq(x.astype(float), y.astype(float))[1][0]
    if name == "procrustes":
        x, frame = random.standard_normal((300, 4)).astype(np.float32), sample_orthonormal(random, 4, 2)
        y = (x @ frame + random.normal(0, 0.05, (300, 2))).astype(np.float32)
        functions = lambda q: np.sum((x @ q - y) ** 2), lambda q: 2 * x.T @ (x @ q - y)
        return ridable.Problem(ridable.Stiefel(4, 2), *functions), frame, None
    x = (random.standard_normal((200, 8)) * np.linspace(3, 0.5, 8)).astype(np.float32)
    problem = ridable.Problem(ridable.Grassmann(8, 2), lambda u: -np.sum((x @ u) ** 2), lambda u: -2 * x.T @ (x @ u))
    return problem, sample_orthonormal(random, 8, 2), -np.sum(linalg.svdvals(x.astype(float))[:2] ** 2)


def convert_to_float32(problem):
    return ridable.Problem(
        problem.manifold,
        lambda x: problem.cost(x.astype(np.float32)),
        lambda x: problem.gradient(x.astype(np.float32)),
    )


@for_all_solvers
@with_and_without_verify
@pytest.mark.parametrize("name", ["regression", "subspace"])
def test_float32_cost_succeeds_with_similar_call_count(random, solver, verify, name):
    problem, start, min_cost = make_float32_problem(name, random)
    options = {"start": start, "solver": solver, "verify": verify}
    result, call_count = solve_and_count_calls(convert_to_float32(problem), **options)
    assert result.succeeded, result
    assert problem.cost(result.point) == pytest.approx(min_cost, rel=20 * float(np.finfo(np.float32).eps))
    assert "noise" in result.message
    assert call_count <= 2 * solve_and_count_calls(problem, **options)[1] + 100


@for_main_solvers
@with_and_without_verify
def test_float32_exact_fit_succeeds_with_similar_call_count(solver, verify):
    orders = np.arange(1, 4, dtype=np.float32)
    targets = np.array([1.5, 2.25, 2.625], np.float32)
    # Beale's function, which is zero at (3, 0.5).
    problem = make_fit(
        ridable.Euclidean(2),
        lambda x: x[0] * (1 - x[1] ** orders) - targets,
        lambda x: np.c_[1 - x[1] ** orders, -x[0] * orders * x[1] ** (orders - 1)],
    )
    options = {"start": [1, 0.2], "solver": solver, "verify": verify}
    result, call_count = solve_and_count_calls(convert_to_float32(problem), **options)
    assert_success(result, 0, 1e-9)
    assert call_count <= 2 * solve_and_count_calls(problem, **options)[1] + 100


@for_main_solvers
@with_and_without_verify
@pytest.mark.parametrize("amplitude", [1e-9, 1e-5])
def test_additive_noise_limits_accuracy_and_is_reported(random, solver, verify, amplitude):
    problem, min_cost = make_logistic_regression(random)

    def sample_noise(w):
        return np.random.default_rng(zlib.crc32(w.tobytes())).uniform(-amplitude, amplitude, 7)

    noisy = ridable.Problem(
        problem.manifold,
        lambda w: problem.cost(w) + sample_noise(w)[0],
        lambda w: problem.gradient(w) + sample_noise(w)[1:],
    )
    options = {"start": np.zeros(6), "solver": solver, "verify": verify, "tolerance": 1e-12}
    result, call_count = solve_and_count_calls(noisy, **options)
    assert result.succeeded, result
    assert problem.cost(result.point) - min_cost <= 20 * amplitude
    assert "noise" in result.message
    assert call_count <= 2 * solve_and_count_calls(problem, **options)[1] + 100


@pytest.mark.parametrize("name", ["regression", "subspace", "procrustes"])
def test_check_passes_correct_float32_gradient(random, name):
    findings = [ridable.check(convert_to_float32(make_float32_problem(name, random)[0])).gradient for _ in range(200)]
    assert not [finding.message for finding in findings if not finding.passed]


@pytest.mark.parametrize("name", ["regression", "subspace", "procrustes"])
@pytest.mark.parametrize("factor", [-1, 0.5, 1.05, 0])
def test_check_rejects_wrong_float32_gradient(random, name, factor):
    for _ in range(10):
        problem = convert_to_float32(make_float32_problem(name, random)[0])
        wrong = replace(problem, gradient=lambda x, gradient=problem.gradient: factor * gradient(x))
        assert not ridable.check(wrong).gradient.passed


@for_main_solvers
@pytest.mark.parametrize("frequency", [1e6, 3e6, 1e7])
def test_fast_variation_is_not_taken_for_noise(solver, frequency):
    problem = ridable.Problem(
        ridable.Euclidean(2),
        lambda x: np.cosh(x[0] - 2) + np.cos(frequency * x[1]),
        lambda x: np.array([np.sinh(x[0] - 2), -frequency * np.sin(frequency * x[1])]),
    )
    result = ridable.solve(problem, start=[0.5, 1], solver=solver)
    assert_success(result, 0, 1e-9)
    assert "noise" not in result.message
