"""What a user's cost can declare, repeated solves, and the numbers of calls that they take."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, sparse
from termination_support import make_rayleigh, sample_orthonormal, solve_and_count_calls

import ridable as rd


def count_calls(result):
    return sum(result.evaluations.values()) + sum(result.verify_evaluations.values())


def sample_definite(random, n, condition):
    basis = sample_orthonormal(random, n)
    return basis * np.geomspace(1, condition, n) @ basis.T


def test_shared_value_and_args_reach_every_function(symmetric_matrix):
    points = []

    def prepare(x, a):
        points.append(x.tobytes())
        return a @ x

    def precondition(x, v, product, a):
        assert np.array_equal(product, a @ x)
        return v

    result = rd.minimize(
        rd.Sphere(12),
        lambda x, product, a: x @ product,
        lambda x, product, a: 2 * product,
        lambda x, v, product, a: 2 * a @ v,
        preconditioner=precondition,
        prepare=prepare,
        symmetries=lambda x, a: [],
        args=(symmetric_matrix,),
    )
    assert result.cost == pytest.approx(np.linalg.eigvalsh(symmetric_matrix)[0], rel=1e-12)
    assert len(points) == len(set(points))


def test_args_reach_constraints():
    result = rd.minimize(
        rd.Euclidean(2),
        lambda x, total: x @ x,
        lambda x, total: 2 * x,
        equalities=(lambda x, total: x.sum() - total, lambda x, w, total: np.full(2, w[0])),
        args=6,
    )
    assert result.point == pytest.approx([3, 3], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mini_batches": (0, np.sum)}, "term_count >= 1"),
        ({"symmetries": lambda x: x}, "must return a list"),
        ({"symmetries": lambda x: [x[:2]]}, r"must have shape \(3,\)"),
        ({"prepare": np.sum, "autodiff": "jax"}, "cannot be combined"),
        ({"start_count": 0}, "start_count must be >= 1"),
    ],
)
def test_rejects_invalid_declaration(options, message):
    with pytest.raises(rd.InputError, match=message):
        rd.minimize(rd.Sphere(3), np.sum, np.ones_like, **options)


@pytest.mark.parametrize(
    "manifold", [rd.SymmetricPositiveDefinite(12), rd.Positive(144)], ids=["affine-invariant", "square root"]
)
def test_inverse_hessian_preconditions_under_other_metric(random, manifold):
    shape = manifold.random_point().shape
    a = sample_definite(random, 12, 100)
    inverse = np.linalg.inv(a)
    target = manifold.random_point(7)

    def apply_congruence(matrix, x):
        return (matrix @ x.reshape(12, 12) @ matrix).reshape(shape)

    problem = rd.Problem(
        manifold,
        lambda x: np.sum((x - target) * apply_congruence(a, x - target)) / 2,
        lambda x: apply_congruence(a, x - target),
    )
    start = 0.9 * target + 0.1 * manifold.random_point(8)
    result = rd.solve(replace(problem, preconditioner=lambda x, v: apply_congruence(inverse, v)), start=start)
    assert result.point == pytest.approx(target, abs=1e-6)
    assert 5 * count_calls(result) < count_calls(rd.solve(problem, start=start))


@pytest.mark.parametrize("to_matrix", [sparse.csr_array.toarray, lambda b: b], ids=["dense", "sparse"])
def test_stiffness_preconditions_generalized_eigenproblem(to_matrix):
    n = 200
    a, b = (
        sparse.diags_array([e, d, e], offsets=[-1, 0, 1], shape=(n, n)).tocsr() for d, e in [(2.0, -1.0), (4.0, 1.0)]
    )
    factor = linalg.cho_factor(a.toarray())
    result = rd.minimize(
        rd.GeneralizedGrassmann(to_matrix(b), 2),
        lambda x: np.sum(x * (a @ x)),
        lambda x: 2 * (a @ x),
        preconditioner=lambda x, v: linalg.cho_solve(factor, v),
    )
    assert result.cost == pytest.approx(linalg.eigvalsh(a.toarray(), b.toarray())[:2].sum(), rel=1e-8)
    assert result.iterations < 40


def test_declared_rotations_give_positive_curvature(random):
    a = sample_definite(random, 20, 100)
    generator = np.array([[0, 1], [-1, 0]])
    problem = rd.Problem(rd.Stiefel(20, 2), lambda x: np.sum(x * (a @ x)), lambda x: 2 * a @ x)
    eigenvalues = np.linalg.eigvalsh(a)
    assert rd.solve(problem).curvature == pytest.approx(0, abs=1e-3)
    result = rd.solve(replace(problem, symmetries=lambda x: [x @ generator]))
    assert result.curvature == pytest.approx(2 * (eigenvalues[2] - eigenvalues[1]), rel=1e-2)


@pytest.mark.parametrize("solver", [None, "sgd", "lbfgs"])
def test_mini_batches_fit_least_squares(random, solver):
    a, b = random.standard_normal((500, 4)), random.standard_normal(500)
    batch_sizes = set()

    def compute_batch_gradient(x, indices):
        batch_sizes.add(len(indices))
        return (a[indices] @ x - b[indices]) @ a[indices] / len(indices)

    result = rd.minimize(
        rd.Euclidean(4),
        lambda x: np.mean((a @ x - b) ** 2) / 2,
        mini_batches=(500, compute_batch_gradient),
        solver=solver,
    )
    assert result.status == "minimum"
    assert result.point == pytest.approx(np.linalg.lstsq(a, b)[0], abs=1e-6)
    assert (min(batch_sizes) < 500) == (solver != "lbfgs")


def test_default_solver_for_mini_batches_escapes_saddle(random):
    a = random.standard_normal((100, 5)) * np.arange(1, 6)
    eigenvalues, eigenvectors = np.linalg.eigh(a.T @ a / 100)
    result = rd.minimize(
        rd.Sphere(5),
        lambda x: -np.mean((a @ x) ** 2),
        mini_batches=(100, lambda x, indices: -2 * (a[indices] @ x) @ a[indices] / len(indices)),
        start=eigenvectors[:, 2],
    )
    assert (result.status, result.cost) == ("minimum", pytest.approx(-eigenvalues[-1]))


@pytest.mark.parametrize("has_gradient", [True, False])
def test_several_starts_find_global_minimum(has_gradient):
    weights = np.linspace(1, 2, 6)  # each axis is a local minimum
    problem = rd.Problem(
        rd.Sphere(6), lambda x: -weights @ x**4, (lambda x: -4 * weights * x**3) if has_gradient else None
    )
    start = np.eye(6)[0] + 0.01
    assert rd.solve(problem, start=start).cost == pytest.approx(-1)
    result = rd.solve(problem, start=start, start_count=30, trace=True)
    assert (result.status, result.cost) == ("minimum", pytest.approx(-2))
    assert len(result.trace) == result.iterations + 30


def test_callback_ends_all_starts(rayleigh):
    result = rd.solve(rayleigh, start_count=1000, callback=lambda progress, x: progress.iteration < 30)
    assert result.status == "interrupted" and result.iterations == 30


def test_verbose_prints_each_iteration(rayleigh, capsys):
    result = rd.solve(rayleigh, verbose=True, trace=True)
    header, *lines, summary = capsys.readouterr().out.splitlines()
    assert header.split()[:2] == ["iteration", "cost"] and summary.startswith("minimum")
    assert [float(line.split()[1]) for line in lines] == pytest.approx([row.cost for row in result.trace], rel=1e-11)


def test_result_names_solver_that_reproduces_it(random):
    problem = make_rayleigh(sample_definite(random, 50, 100))
    result = rd.solve(problem)
    assert result.solver.startswith("lbfgs")
    assert np.array_equal(rd.solve(problem, solver=result.solver).point, result.point)
    assert rd.minimize(rd.Euclidean(2), lambda x: x @ x, lambda x: 2 * x).solver == "trust-region"


def test_default_solver_handles_ill_conditioning(random):
    a, b = sample_definite(random, 60, 1e8), random.standard_normal(60)
    result = rd.minimize(rd.Euclidean(60), lambda x: (x - b) @ a @ (x - b) / 2, lambda x: a @ (x - b))
    assert result.point == pytest.approx(b, abs=1e-5)
    assert count_calls(result) < 3000


@pytest.mark.parametrize("variance", [1e-26, 1e-16, 1e12])
@pytest.mark.parametrize("seed", range(1, 9))
def test_default_solver_crosses_linear_region_of_likelihood(variance, seed):
    covariance = variance * sample_definite(np.random.default_rng(seed), 8, 1e3)

    def gradient(x):
        inverse = np.linalg.inv(x)
        return inverse - inverse @ covariance @ inverse

    result = rd.minimize(
        rd.SymmetricPositiveDefinite(8),
        lambda x: np.linalg.slogdet(x)[1] + np.trace(np.linalg.solve(x, covariance)),
        gradient,
        seed=seed,
    )
    assert result.succeeded
    assert result.cost == pytest.approx(np.linalg.slogdet(covariance)[1] + 8, abs=1e-6)


def test_warm_start_takes_only_remaining_calls(random):
    problem = make_rayleigh(sample_definite(random, 100, 100))
    cold, cold_call_count = solve_and_count_calls(problem, verify=False)
    assert solve_and_count_calls(problem, start=cold.point, verify=False)[1] <= 10
    nearby = cold.point + 1e-6 * random.standard_normal(100)
    assert solve_and_count_calls(problem, start=nearby, verify=False)[1] < cold_call_count / 2


@pytest.mark.parametrize("solver", ["trust-region", "lbfgs", "cg"])
def test_factor_scale_changes_work_little(random, solver):
    a, b = sample_definite(random, 40, 10), sample_definite(random, 40, 10)

    def solve_with_weight(weight):
        problem = rd.Problem(
            rd.Product(rd.Sphere(40), rd.Sphere(40)),
            lambda p: p[0] @ a @ p[0] + weight * p[1] @ b @ p[1],
            lambda p: (2 * a @ p[0], 2 * weight * b @ p[1]),
        )
        result = rd.solve(problem, solver=solver)
        assert result.cost == pytest.approx(1 + weight, rel=1e-9)
        return count_calls(result)

    assert solve_with_weight(50) < 1.5 * solve_with_weight(1)


@pytest.mark.parametrize("solver", ["lbfgs", "cg", "gd"])
def test_run_that_omits_costs_returns_true_cost_inside_domain(random, solver):
    """The gradient does not show the wall at which the cost becomes infinite."""
    weights = np.geomspace(1, 100, 50)

    def cost(x):
        return weights @ x**2 if x[0] > 0.01 else np.inf

    for max_iterations in (7, 20, 40, 500):
        result = rd.minimize(
            rd.Euclidean(50),
            cost,
            lambda x: 2 * weights * x,
            start=np.ones(50),
            solver=solver,
            max_iterations=max_iterations,
        )
        assert not result.succeeded and result.cost == cost(result.point) < np.inf


def test_jax_compiles_once_and_reads_current_values(random):
    jax = pytest.importorskip("jax")
    compile_events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: compile_events.append(name))

    def cost(x, a, shift, name):
        assert name == "rayleigh"
        return x @ (a + offset) @ x + shift + get_factor() * jax.jit(lambda y: y @ nested @ y)(x)

    def solve_and_count_compilations():
        a, shift = sample_definite(random, 40, 10), random.uniform()
        compile_events.clear()
        result = rd.minimize(rd.Sphere(40), cost, autodiff="jax", args=(a, shift, "rayleigh"))
        assert result.cost == pytest.approx(
            np.linalg.eigvalsh(a + offset + get_factor() * nested)[0] + shift, rel=1e-10
        )
        return sum("backend_compile" in name for name in compile_events)

    def get_factor():
        return factor

    offset, nested, factor = np.eye(40), np.eye(40), 1.0
    assert solve_and_count_compilations() == 1
    offset = 2 * offset
    assert solve_and_count_compilations() == 0
    factor = 3.0
    assert solve_and_count_compilations() == 1
    nested[0, 0] = -5
    assert solve_and_count_compilations() == 1


@pytest.mark.parametrize("construct", ["fori_loop", "scan", "map", "cond", "checkpoint", "custom_jvp", "inline jit"])
def test_jax_reads_current_value_in_cached_construct(construct):
    jax = pytest.importorskip("jax")

    def subtract_target(x):
        return x - target

    def step_loop(index, x):
        return x - target

    def step_scan(x, entry):
        return x - target, entry

    with_rule = jax.custom_jvp(subtract_target)
    with_rule.defjvp(lambda primals, tangents: (with_rule(*primals), tangents[0]))
    compute_residual = {
        "fori_loop": lambda x: jax.lax.fori_loop(0, 1, step_loop, x),
        "scan": lambda x: jax.lax.scan(step_scan, x, length=1)[0],
        "map": lambda x: jax.lax.map(subtract_target, x),
        "cond": lambda x: jax.lax.cond(x[0] < 100, subtract_target, abs, x),
        "checkpoint": jax.checkpoint(subtract_target),
        "custom_jvp": with_rule,
        "inline jit": jax.jit(subtract_target, inline=True),
    }[construct]
    for target in (1.0, 2.0):
        result = rd.minimize(rd.Euclidean(2), lambda x: (compute_residual(x) ** 2).sum(), autodiff="jax")
        assert result.point == pytest.approx([target, target])


@pytest.mark.parametrize("autodiff", ["autograd", "jax", "torch"])
def test_autodiff_passes_args_that_decide_branch(autodiff, symmetric_matrix):
    pytest.importorskip(autodiff)

    def cost(x, a, sign):
        return x @ (a @ x) if sign > 0 else -(x @ (a @ x))

    eigenvalues = np.linalg.eigvalsh(symmetric_matrix)
    for sign, expected in [(1.0, eigenvalues[0]), (-1.0, -eigenvalues[-1])]:
        result = rd.minimize(rd.Sphere(12), cost, autodiff=autodiff, args=(symmetric_matrix, sign))
        assert result.cost == pytest.approx(expected, rel=1e-12)
