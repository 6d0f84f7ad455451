import pickle
import traceback

import numpy as np
import pytest

import ridable as rd

SOLVERS = ["trust-region", "cubic", "cg", "lbfgs", "perturbed-gd"]
B = np.diag([1.0, 2, 3, 4])
MANIFOLD_SHAPES = [
    (rd.Euclidean(2, 3, 4), (2, 3, 4)),
    (rd.ComplexEuclidean((3, 2)), (3, 2)),
    (rd.Sphere(4), (4,)),
    (rd.ComplexSphere(4), (4,)),
    (rd.Sphere(3, 2), (3, 2)),
    (rd.ComplexSphere((2, 3)), (2, 3)),
    (rd.UnitModulus(2, 3), (2, 3)),
    (rd.Oblique(4, 2), (4, 2)),
    (rd.ComplexOblique(4, 2), (4, 2)),
    (rd.ObliqueRows(4, 2), (4, 2)),
    (rd.ComplexObliqueRows(4, 2), (4, 2)),
    (rd.UnitModulus(3), (3,)),
    (rd.Stiefel(4, 1), (4, 1)),
    (rd.ComplexStiefel(4, 2), (4, 2)),
    (rd.GeneralizedStiefel(B, 2), (4, 2)),
    (rd.ComplexGeneralizedStiefel(B, 2), (4, 2)),
    (rd.SpecialOrthogonal(3), (3, 3)),
    (rd.Unitary(2), (2, 2)),
    (rd.SpecialEuclidean(3, length=2), [(3, 3), (3,)]),
    (rd.SymmetricPositiveDefinite(3), (3, 3)),
    (rd.Hyperbolic(3), (4,)),
    (rd.Simplex(3), (3,)),
    (rd.Positive(3), (3,)),
    (rd.Power(rd.Stiefel(3, 2), 4), (4, 3, 2)),
    (rd.Power(rd.Power(rd.ComplexSphere(2), 3), 1), (1, 3, 2)),
    (rd.Power(rd.SpecialEuclidean(2), 3), [(3, 2, 2), (3, 2)]),
    (rd.Product(rd.Sphere(2), rd.Product(rd.Unitary(2), rd.Euclidean(1))), [(2,), [(2, 2), (1,)]]),
]


def get_shape(point):
    return [get_shape(component) for component in point] if isinstance(point, tuple) else point.shape


def subtract_points(x, y):
    return tuple(map(subtract_points, x, y)) if isinstance(x, tuple) else x - y


def compute_squared_norm(x):
    return sum(map(compute_squared_norm, x)) if isinstance(x, tuple) else np.vdot(x, x).real


@pytest.mark.parametrize(("manifold", "shape"), MANIFOLD_SHAPES, ids=repr)
def test_result_point_has_manifold_shape(manifold, shape):
    target = manifold.random_point(seed=9)
    assert get_shape(target) == shape
    result = rd.minimize(
        pickle.loads(pickle.dumps(manifold)),
        lambda x: compute_squared_norm(subtract_points(x, target)) / 2,
        lambda x: subtract_points(x, target),
        lambda x, v: v,
    )
    assert result.status == "minimum"
    assert get_shape(result.point) == shape
    assert compute_squared_norm(subtract_points(result.point, target)) < 1e-12


def test_manifolds_have_documented_layout_and_geometry():
    assert np.allclose(np.linalg.norm(rd.Oblique(4, 2).random_point(), axis=0), 1)
    assert np.allclose(np.linalg.norm(rd.ObliqueRows(4, 2).random_point(), axis=1), 1)
    for manifold in (rd.GeneralizedGrassmann(B, 2), rd.ComplexGeneralizedGrassmann(B, 2)):
        x = manifold.random_point()
        assert np.allclose(x.conj().T @ B @ x, np.eye(2))
    assert get_shape(rd.FixedRankPsd(5, 2).random_point()) == (5, 2)
    assert rd.ComplexGrassmann(5, 2).dimension == 12
    assert rd.Sphere(2).distance([1, 0], [0, 1]) == pytest.approx(np.pi / 2)


@pytest.mark.parametrize("solver", SOLVERS)
def test_solver_escapes_saddle(rayleigh, solver):
    result = rd.solve(rayleigh, start=[0, 1, 0], solver=solver)
    assert (result.status, result.solver) == ("minimum", solver)
    assert result.cost == pytest.approx(-3)


def test_gradient_descent_reports_saddle(rayleigh):
    result = rd.solve(rayleigh, start=[0, 1, 0], solver="gd")
    assert (result.status, result.succeeded, result.curvature) == ("saddle", False, pytest.approx(-2))


@pytest.mark.parametrize("magnitude", [1e-170, 1e170])
def test_start_of_extreme_magnitude_is_projected_onto_sphere(rayleigh, magnitude):
    assert rd.solve(rayleigh, start=np.full(3, magnitude)).cost == pytest.approx(-3)


@pytest.mark.parametrize("solver", [*SOLVERS, "gd"])
@pytest.mark.parametrize("n", [1, 3, 50])
def test_escapes_stationary_inflection_point(solver, n):
    # In the last coordinate, x^3 + x^4 has a stationary inflection at 0 and its minimum at -3/4.
    result = rd.minimize(
        rd.Euclidean(n),
        lambda x: x[:-1] @ x[:-1] + x[-1] ** 3 + x[-1] ** 4,
        lambda x: np.append(2 * x[:-1], 3 * x[-1] ** 2 + 4 * x[-1] ** 3),
        start=np.zeros(n),
        solver=solver,
    )
    assert (result.status, result.point[-1]) == ("minimum", pytest.approx(-0.75, abs=1e-6))


@pytest.mark.parametrize("n", [3, 50])
def test_incorrect_zero_gradient_reports_stall(n):
    weights = np.arange(n)
    for gradient in (lambda x: 0 * x), (lambda x: -2 * x):
        assert rd.minimize(rd.Sphere(n), lambda x: weights @ x, gradient).status == "stalled"


def test_vanishing_cost_does_not_succeed():
    assert not rd.minimize(rd.Euclidean(2), lambda x: np.exp(x).sum(), np.exp).succeeded
    assert not rd.minimize(rd.Sphere(2), lambda x: 1e-170 * x[0], lambda x: [1e-170, 0]).succeeded


def test_minimizes_without_gradient(symmetric_matrix):
    result = rd.minimize(rd.Sphere(12), lambda x: x @ symmetric_matrix @ x, solver="lbfgs")
    assert result.cost == pytest.approx(np.linalg.eigvalsh(symmetric_matrix)[0])


def test_cost_and_gradient_is_called_once_per_point(symmetric_matrix):
    points = []

    def cost_and_gradient(x):
        points.append(x.tobytes())
        product = symmetric_matrix @ x
        return x @ product, 2 * product

    result = rd.minimize(rd.Sphere(12), cost_and_gradient, gradient=True, solver="lbfgs")
    assert result.cost == pytest.approx(np.linalg.eigvalsh(symmetric_matrix)[0])
    assert len(points) == len(set(points))


def test_preconditioner_reduces_gradient_evaluations():
    d = np.logspace(0, 5, 200)
    # The eigenvectors are dense, so that the automatic diagonal scaling does not help the baseline.
    q = np.linalg.qr(np.random.default_rng(0).standard_normal((200, 200)))[0]
    problem = rd.Euclidean(200), lambda x: d @ (q @ (x - 1)) ** 2, lambda x: 2 * d * (q @ (x - 1)) @ q
    baseline = rd.minimize(*problem, solver="cg")
    preconditioned = rd.minimize(*problem, solver="cg", preconditioner=lambda x, v: (q @ v / d) @ q)
    assert np.allclose(preconditioned.point, 1)
    assert preconditioned.evaluations["gradient"] < baseline.evaluations["gradient"] / 10


def test_solution_satisfies_constraints():
    # On the unit sphere with x0 = 0.6 and x1 <= 0, the sum is maximal at (0.6, 0, 0.8).
    axes = np.eye(3)
    result = rd.minimize(
        rd.Sphere(3),
        lambda x: -x.sum(),
        lambda x: -np.ones(3),
        start=[1, 1, 1],
        equalities=(lambda x: x[0] - 0.6, lambda x, w: w[0] * axes[0]),
        inequalities=(lambda x: x[1:2], lambda x, w: w[0] * axes[1]),
    )
    assert result.succeeded
    assert np.allclose(result.point, [0.6, 0, 0.8], atol=1e-6)
    assert np.allclose(result.multipliers, [0.25, 1], atol=1e-4)


def test_functions_may_retain_and_modify_arguments(symmetric_matrix):
    retained = []

    def cost(x):
        retained.append((x, x.copy()))
        return x @ symmetric_matrix @ x

    def gradient(x):
        x[:] = 2 * symmetric_matrix @ x
        return x

    result = rd.minimize(rd.Sphere(12), cost, gradient, callback=lambda _, x: retained.append((x, +x)))
    assert result.cost == pytest.approx(np.linalg.eigvalsh(symmetric_matrix)[0])
    assert all(np.array_equal(x, copy) for x, copy in retained)


def test_callback_receives_progress_and_can_interrupt(rayleigh):
    progress_log = []

    def callback(progress, x):
        progress_log.append(progress)
        assert rayleigh.cost(x) == progress.cost
        return np.bool_(progress.iteration < 2)

    result = rd.solve(rayleigh, callback=callback, trace=True)
    assert (result.status, result.iterations, result.trace) == ("interrupted", 2, progress_log)


@pytest.mark.parametrize("command", [rd.solve, rd.check, rd.landscape, lambda p: rd.compare(p, threads=2)])
def test_exception_propagates_with_traceback(command):
    def faulty_gradient(x):
        raise KeyError("user error")

    with pytest.raises(KeyError, match="user error") as error_info:
        command(rd.Problem(rd.Sphere(3), np.sum, faulty_gradient))
    assert traceback.extract_tb(error_info.tb)[-1].name == "faulty_gradient"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gradient": lambda x: x[:2]}, r"gradient must have shape \(3,\), got \(2,\)"),
        ({"gradient": lambda x: 1.0}, r"gradient must have shape \(3,\), got \(\)"),
        ({"gradient": lambda x: None}, "gradient must be numeric, got None"),
        ({"gradient": lambda x: 1j * x}, "gradient must be real"),
        ({"gradient": True}, r"cost must return a tuple \(value, gradient\)"),
        ({"cost": lambda x: (1.0, x)}, "pass gradient=True"),
        ({"cost": lambda x: x}, r"cost must have shape \(\), got \(3,\)"),
        ({"cost": lambda x: np.complex128(1j)}, "cost must be real"),
        ({"hessian": lambda x, v: v}, "hessian requires gradient"),
        ({"start": np.ones(4)}, r"start must have shape \(3,\)"),
        ({"start": [0, np.nan, 1]}, "NaN"),
        ({"tolerence": 1e-3}, "did you mean 'tolerance'"),
        ({"max_iter": 3}, "did you mean 'max_iterations'"),
        ({"max_iterations": 1.5}, "max_iterations must be an integer"),
        ({"solver": "lbgfs"}, "did you mean 'lbfgs'"),
        ({"autodiff": "pytorch"}, "did you mean 'torch'"),
        ({"manifold": rd.SpecialEuclidean(2), "start": np.eye(2)}, "tuple of 2 components"),
    ],
)
def test_invalid_argument_raises_input_error(arguments, message):
    with pytest.raises(rd.InputError, match=message):
        rd.minimize(**{"manifold": rd.Sphere(3), "cost": np.sum} | arguments)


def test_result_supports_repr_and_pickle(rayleigh):
    result = rd.solve(rayleigh, trace=True)
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    assert repr(result).startswith("status         minimum: ")
    assert np.array_equal(copy.point, result.point)
    assert copy.trace == result.trace
