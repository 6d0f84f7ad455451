"""solve_least_squares, against closed forms and SciPy."""

import os
import pickle

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.spatial.transform import Rotation

import ridable

EARTH_CENTERED = np.array([4.2e6, 1.7e5, 4.8e6])
TIMES = np.linspace(0, 4, 60)


def make_decay_data(outlier_count=0):
    data = 3 * np.exp(-1.3 * TIMES) + 0.5 + 0.02 * np.random.default_rng(0).normal(size=len(TIMES))
    data[5 : 5 + 7 * outlier_count : 7] += 4
    return data


def compute_decay_residuals(b, data):
    return b[0] * np.exp(-b[1] * TIMES) + b[2] - data


def fit_with_scipy(residuals, start, **options):
    return optimize.least_squares(residuals, start, "3-point", ftol=1e-14, xtol=1e-14, gtol=1e-14, **options)


@pytest.mark.parametrize(
    ("loss", "scipy_loss"),
    [
        (None, "linear"),
        (ridable.HuberLoss(0.1), "huber"),
        (ridable.CauchyLoss(0.1), "cauchy"),
        (lambda s: (0.02 * (np.sqrt(1 + s / 0.01) - 1), 1 / np.sqrt(1 + s / 0.01)), "soft_l1"),
    ],
)
def test_losses_agree_with_scipy(loss, scipy_loss):
    data = make_decay_data(outlier_count=5)
    result = ridable.solve_least_squares(
        ridable.Euclidean(3), compute_decay_residuals, loss=loss, args=(data,), start=[1, 1, 0]
    )
    expected = fit_with_scipy(compute_decay_residuals, [1, 1, 0], args=(data,), loss=scipy_loss, f_scale=0.1)
    assert (result.status, result.solver) == ("minimum", "levenberg-marquardt")
    assert result.cost == pytest.approx(expected.cost, rel=1e-9)
    np.testing.assert_allclose(result.point, expected.x, rtol=1e-5)


def test_each_row_is_one_term():
    points = np.array([[0.0, 0], [0, 0], [0, 0], [30, 40]])
    result = ridable.solve_least_squares(ridable.Euclidean(2), lambda x: x - points, loss=ridable.HuberLoss(1))
    np.testing.assert_allclose(result.point, [0.2, 0.8 / 3], rtol=1e-6)


@pytest.mark.parametrize(
    ("backend", "module"), [("jax", "jax.numpy"), ("torch", "torch"), ("autograd", "autograd.numpy")]
)
def test_automatic_jacobian_on_product(backend, module):
    numpy, data = pytest.importorskip(module), make_decay_data()

    def compute_residuals(x, times, data):
        coefficients, rate = x
        return coefficients[0] * numpy.exp(-rate[0] * times) + coefficients[1] - data

    manifold = ridable.Product(ridable.Euclidean(2), ridable.Positive(1))
    result = ridable.solve_least_squares(
        manifold, compute_residuals, args=(TIMES, data), autodiff=backend, start=([1, 0], [1])
    )
    assert result.cost == pytest.approx(fit_with_scipy(compute_decay_residuals, [1, 1, 0], args=(data,)).cost, rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_jacobian", [True, False])
@pytest.mark.parametrize("source_origin", [np.zeros(3), EARTH_CENTERED])
def test_rigid_fit_in_earth_centered_coordinates(source_origin, has_jacobian, seed):
    generator = np.random.default_rng(seed)
    sources = generator.uniform(-15, 15, (50, 3))
    targets = Rotation.from_rotvec(0.5 * generator.normal(size=3)).apply(sources) + 0.01 * generator.normal(
        size=(50, 3)
    )
    expected_cost = Rotation.align_vectors(targets - targets.mean(0), sources - sources.mean(0))[1] ** 2 / 2
    sources, targets = sources + source_origin, targets + EARTH_CENTERED
    jacobian = (np.einsum("ia,nb->niab", np.eye(3), sources), np.tile(np.eye(3), (50, 1, 1)))
    result = ridable.solve_least_squares(
        ridable.SpecialEuclidean(3),
        lambda x: sources @ x[0].T + x[1] - targets,
        (lambda x: jacobian) if has_jacobian else None,
        start=(np.eye(3), np.zeros(3)),
    )
    assert result.status == "minimum", result
    assert result.cost == pytest.approx(expected_cost, rel=1e-5)


def test_differences_adapt_to_short_ranges_far_from_origin():
    generator = np.random.default_rng(0)
    anchors = generator.uniform(-15, 15, (8, 3))
    ranges = np.linalg.norm(anchors, axis=1) + 0.05 * generator.normal(size=8)
    expected = fit_with_scipy(lambda x: np.linalg.norm(anchors - x, axis=1) - ranges, np.ones(3))
    result = ridable.solve_least_squares(
        ridable.Euclidean(3),
        lambda x: np.linalg.norm(anchors + EARTH_CENTERED - x, axis=1) - ranges,
        start=EARTH_CENTERED + 1,
    )
    np.testing.assert_allclose(result.point - EARTH_CENTERED, expected.x, atol=1e-5)
    np.testing.assert_allclose(result.compute_covariance(), np.linalg.inv(expected.jac.T @ expected.jac), atol=1e-5)


@pytest.mark.parametrize("source", ["written", "differenced", "autograd"])
def test_sparse_jacobian_on_many_spheres(source):
    count = 300
    targets = np.random.default_rng(0).normal(size=(count, 3)) + np.array([3, 0, 0])
    differences = sparse.eye(count - 1, count, 1) - sparse.eye(count - 1, count)
    matrix = sparse.kron(sparse.vstack([sparse.eye(count), differences]), sparse.eye(3), "csr")
    numpy = pytest.importorskip("autograd.numpy") if source == "autograd" else np
    calls = []

    def compute_residuals(x):
        calls.append(1)
        return numpy.concatenate([x - targets, x[1:] - x[:-1]])

    manifold = ridable.Power(ridable.Sphere(3), count)
    options = {"jacobian": lambda x: matrix} if source == "written" else {"jacobian_sparsity": matrix}
    start = np.tile([1.0, 0, 0], (count, 1))
    result = ridable.solve_least_squares(
        manifold, compute_residuals, start=start, autodiff="autograd" if numpy is not np else None, **options
    )
    assert result.status == "minimum"
    assert len(calls) < 1200  # one dense Jacobian by differences takes as many
    expected = ridable.minimize(
        manifold,
        lambda x: np.sum(compute_residuals(x) ** 2) / 2,
        lambda x: (matrix.T @ compute_residuals(x).ravel()).reshape(-1, 3),
        start=start,
    )
    assert result.cost == pytest.approx(expected.cost, rel=1e-8)

    tangent_jacobian = matrix @ np.reshape(result.compute_tangent_basis(), (2 * count, -1)).T
    covariance = np.linalg.inv(tangent_jacobian.T @ tangent_jacobian)
    np.testing.assert_allclose(result.compute_covariance([7, 3]), covariance[np.ix_([7, 3], [7, 3])], rtol=1e-7)


@pytest.mark.parametrize(
    "manifold",
    [
        ridable.Stiefel(4, 2),
        ridable.Oblique(3, 2),
        ridable.SymmetricPositiveDefinite(3),
        ridable.Simplex(4),
        ridable.ComplexSphere(3),
        ridable.Hyperbolic(3),
    ],
)
def test_jacobian_columns_follow_entries_in_c_order(manifold):
    target = manifold.random_point(5)

    def flatten(x):
        return np.ascontiguousarray(x).view(float).ravel()

    matrix = np.random.default_rng(0).normal(size=(40, flatten(target).size))
    problem = ridable.LeastSquaresProblem(manifold, lambda x: matrix @ flatten(x - target), lambda x: matrix)
    assert ridable.check(problem)
    result = ridable.solve(problem)
    assert result.status == "minimum"
    np.testing.assert_allclose(result.point, target, atol=1e-8)


def test_saddle_is_escaped_and_singular_covariance_is_reported():
    result = ridable.solve_least_squares(ridable.Euclidean(3), lambda x: [x[0] * x[1] - 2, x[2] - 1], start=[0, 0, 0])
    assert result.status == "minimum"
    assert result.cost < 1e-20
    np.testing.assert_allclose(result.compute_covariance([2]), [[1]])
    with pytest.raises(ridable.InputError, match="singular"):
        result.compute_covariance()
    assert pickle.loads(pickle.dumps(result)).cost == result.cost


def test_sparse_pattern_may_change_between_calls():
    size, calls = 300, []

    def compute_jacobian(x):
        calls.append(1)
        stored_zero = sparse.coo_matrix(([0.0], ([0], [len(calls)])), shape=(2 * size, size))
        jacobian = sparse.vstack([sparse.diags(np.exp(x)), sparse.eye(size)]).tocoo()
        entries = [np.r_[getattr(jacobian, name), getattr(stored_zero, name)] for name in ("data", "row", "col")]
        return sparse.coo_matrix((entries[0], entries[1:]), shape=jacobian.shape)

    result = ridable.solve_least_squares(
        ridable.Euclidean(size), lambda x: np.r_[np.exp(x) - 2, x + 1], compute_jacobian, start=np.ones(size)
    )
    assert result.status == "minimum"
    np.testing.assert_allclose(result.point, 0, atol=1e-4)


@pytest.mark.parametrize("size", [8, 60, 300])
def test_active_bounds_agree_with_nonnegative_least_squares(size):
    generator = np.random.default_rng(size)
    matrix, data = generator.normal(size=(3 * size, size)), generator.normal(size=3 * size)
    result = ridable.solve_least_squares(ridable.Positive(size), lambda x: matrix @ x - data, lambda x: matrix)
    assert result.status == "minimum"
    assert result.cost == pytest.approx(optimize.nnls(matrix, data)[1] ** 2 / 2, rel=1e-7)


@pytest.mark.parametrize("rounds_point", [True, False])
def test_differences_adapt_to_single_precision(rounds_point):
    data = make_decay_data()

    def compute_rounded_residuals(b):
        return compute_decay_residuals(b.astype(np.float32) if rounds_point else b, data).astype(np.float32)

    result = ridable.solve_least_squares(ridable.Euclidean(3), compute_rounded_residuals, start=[1, 1, 0])
    assert result.succeeded
    assert result.cost == pytest.approx(fit_with_scipy(compute_decay_residuals, [1, 1, 0], args=(data,)).cost, rel=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("RIDABLE_LEAST_SQUARES_SEEDS", "36"))))
def test_success_is_second_order_point_in_any_units(seed):
    """Fits products of linear forms, which have a saddle at 0, with noise, unlike units and a free gauge."""
    generator = np.random.default_rng(seed)
    size = [3, 12, 45, 220][seed % 4 if seed % 12 < 4 else seed % 3]
    rank = size - seed % 2
    projection = np.linalg.qr(generator.normal(size=(size, size)))[0][:rank]
    left, right = generator.normal(size=(2, 5 * size, rank)) @ projection / np.sqrt(size)
    truth = generator.normal(size=size)
    data = (left @ truth) * (right @ truth) + generator.choice([0, 0.01, 1]) * generator.normal(size=5 * size)
    units = 10 ** generator.uniform(-3, 3, size) if generator.random() < 0.5 else np.ones(size)
    factor = 10 ** generator.uniform(-6, 6)

    def compute_residuals(x):
        return (left @ x) * (right @ x) - data

    def compute_jacobian(x):
        return (right @ x)[:, None] * left + (left @ x)[:, None] * right

    result = ridable.solve_least_squares(
        ridable.Euclidean(size),
        lambda y: factor * compute_residuals(y / units),
        lambda y: factor * compute_jacobian(y / units) / units,
        start=generator.choice([0, 1]) * units * generator.normal(size=size),
    )
    assert result.succeeded, result
    x = result.point / units
    residuals, jacobian = compute_residuals(x), compute_jacobian(x)
    second_order = left.T @ (residuals[:, None] * right)
    hessian = projection @ (jacobian.T @ jacobian + second_order + second_order.T) @ projection.T
    gradient = projection @ jacobian.T @ residuals
    assert np.linalg.eigvalsh(hessian)[0] > 0, result
    assert gradient @ np.linalg.solve(hessian, gradient) < 1e-6 * residuals @ residuals + 1e-20, result


def test_compare_runs_other_solvers():
    problem = ridable.LeastSquaresProblem(ridable.Euclidean(3), compute_decay_residuals, args=make_decay_data())
    runs = ridable.compare(problem, ["levenberg-marquardt", "trust-region", "lbfgs"], seeds=1, start=[1, 1, 0]).runs
    assert [run["cost"] for run in runs] == pytest.approx([runs[0]["cost"]] * 3, rel=1e-7)


@pytest.mark.parametrize(
    ("residuals", "options", "message"),
    [
        (lambda x: np.array([[1, 1], [1, np.nan]]), {}, "term 1: the residual is not finite"),
        (lambda x: x, {"jacobian": lambda x: np.diag([1, np.inf])}, "term 1: the derivative is not finite"),
        (lambda x: x, {"jacobian": lambda x: np.ones((3, 2))}, "jacobian must be 2 x 2"),
        (lambda x: x, {"jacobian_sparsity": np.ones((2, 3))}, "sparsity pattern must be 2 x 2"),
        (lambda x: 1j * x, {}, "must be real"),
        (lambda x: x[: 1 + (x[0] == 1)], {}, "changed their shape"),
        (lambda x: x, {"loss": ridable.TukeyLoss(-1)}, "scale must be"),
    ],
)
def test_bad_input_names_cause(residuals, options, message):
    with pytest.raises(ridable.InputError, match=message):
        ridable.solve_least_squares(ridable.Euclidean(2), residuals, start=[1, 1], **options)


def test_solver_rejects_cost_without_terms():
    with pytest.raises(ridable.Unsupported, match="sum of terms"):
        ridable.minimize(ridable.Sphere(3), np.sum, solver="levenberg-marquardt")
