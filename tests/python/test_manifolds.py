"""Solves on each manifold, compared with closed forms or other algorithms."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse

import ridable


def sample_complex(random, *shape):
    return random.standard_normal(shape) + 1j * random.standard_normal(shape)


def truncate_svd(a, rank):
    u, s, vh = np.linalg.svd(a)
    return u[:, :rank] * s[:rank] @ vh[:rank]


def project_to_doubly_stochastic(a):
    """Dykstra's alternating projections onto the unit row and column sums, and the nonnegative matrices."""
    x, correction, n = a, 0, len(a)
    for _ in range(100_000):
        y = x - x.mean(0) - x.mean(1, keepdims=True) + x.mean() + 1 / n
        x = np.maximum(y + correction, 0)
        correction += y - x
        if np.abs(x - y).max() < 1e-13:
            return x
    raise AssertionError("Dykstra's algorithm did not converge")


def expand_tucker(x):
    tensor = x[0]
    for factor in x[1:]:
        tensor = (tensor.reshape(len(tensor), -1).T @ factor.T).reshape(*tensor.shape[1:], -1)
    return tensor


def pull_back_tucker(x, g):
    core, *factors = x

    def unfold(tensor, k):
        return np.moveaxis(tensor, k, 0).reshape(tensor.shape[k], -1)

    def contract_except(k):
        return expand_tucker((g, *(np.eye(len(u)) if j == k else u.T for j, u in enumerate(factors))))

    return contract_except(None), *(unfold(contract_except(k), k) @ unfold(core, k).T for k in range(core.ndim))


@dataclass
class NearestPoint:
    """Minimizes |expand(x) - target|^2 / 2. `expected` is expand(x) at the minimum."""

    manifold: ridable.Manifold
    target: np.ndarray
    expected: np.ndarray
    expand: object = lambda x: x
    pull_back: object = lambda _, g: g

    def compute_cost(self, x):
        residual = self.expand(x) - self.target
        return (residual * residual.conj()).real.sum() / 2

    def compute_gradient(self, x):
        return self.pull_back(x, self.expand(x) - self.target)


def make_hpd_case(random):
    a = sample_complex(random, 4, 4) + 6 * np.eye(4)
    return NearestPoint(ridable.HermitianPositiveDefinite(4), a, (a + a.conj().T) / 2)


def make_fixed_rank_case(random):
    a = sample_complex(random, 6, 5)
    return NearestPoint(
        ridable.ComplexFixedRank(6, 5, 2),
        a,
        truncate_svd(a, 2),
        lambda x: x[0] @ x[1].conj().T,
        lambda x, g: (g @ x[1], g.conj().T @ x[0]),
    )


def make_fixed_rank_psd_case(random):
    a = sample_complex(random, 6, 6)
    a = a @ a.conj().T
    manifold = ridable.ComplexFixedRankPsd(6, 2)
    return NearestPoint(manifold, a, truncate_svd(a, 2), lambda y: y @ y.conj().T, lambda y, g: 2 * g @ y)


def make_tucker_case(random, shape=(5, 4, 3, 4), ranks=(3, 2, 2, 1)):
    """The answer is from the higher-order orthogonal iteration."""
    a = expand_tucker([random.standard_normal(size) for size in (ranks, *zip(shape, ranks, strict=True))])
    a += 0.01 * random.standard_normal(shape)
    projectors = [np.eye(n) for n in shape]
    for k in list(range(a.ndim)) * 20:
        projectors[k] = np.eye(shape[k])
        u = np.linalg.svd(np.moveaxis(expand_tucker((a, *projectors)), k, 0).reshape(shape[k], -1))[0][:, : ranks[k]]
        projectors[k] = u @ u.T
    expected = expand_tucker((a, *projectors))
    return NearestPoint(ridable.Tucker(shape, ranks), a, expected, expand_tucker, pull_back_tucker)


def make_stochastic_case(random, is_symmetric=False, n=7, noise=0.2):
    a = noise * random.standard_normal((n, n))
    if is_symmetric:
        return NearestPoint(ridable.SymmetricStochastic(n), a, project_to_doubly_stochastic((a + a.T) / 2))
    return NearestPoint(ridable.DoublyStochastic(n), a, project_to_doubly_stochastic(a))


def make_affine_case(random):
    """Five equations of rank 3, on 4 x 2 matrices."""
    a, target = random.standard_normal((5, 3)) @ random.standard_normal((3, 8)), random.standard_normal(8)
    b = a @ random.standard_normal(8)
    expected = target + np.linalg.lstsq(a, b - a @ target, rcond=1e-10)[0]
    return NearestPoint(ridable.AffineSubspace(a, b, (4, 2)), target.reshape(4, 2), expected.reshape(4, 2))


def make_projection_case(manifold, project):
    def make_case(random):
        a = random.standard_normal(manifold.random_point().shape)
        return NearestPoint(manifold, a, project(a))

    return make_case


def project_to_ball(a):
    return a / np.maximum(np.linalg.norm(a, axis=-1, keepdims=True), 1)


def project_to_essential(a):
    u, _, vh = np.linalg.svd(a)
    return u[..., :2] @ vh[..., :2, :]


CASES = {
    "hpd": make_hpd_case,
    "complex-fixed-rank": make_fixed_rank_case,
    "complex-fixed-rank-psd": make_fixed_rank_psd_case,
    "tucker": make_tucker_case,
    "tucker-matrix": lambda random: make_tucker_case(random, (6, 5), (2, 2)),
    "doubly-stochastic": make_stochastic_case,
    "symmetric-stochastic": lambda random: make_stochastic_case(random, True, noise=0.3),
    "affine": make_affine_case,
    "symmetric": make_projection_case(ridable.SymmetricMatrices(4), lambda a: (a + a.T) / 2),
    "skew-symmetric": make_projection_case(ridable.SkewSymmetricMatrices(7), lambda a: (a - a.T) / 2),
    "centered": make_projection_case(ridable.CenteredMatrices(5, 3), lambda a: a - a.mean(0)),
    "ball": make_projection_case(ridable.Ball(5), project_to_ball),
    "ball-rows": make_projection_case(ridable.BallRows(12, 2), project_to_ball),
    "essential": make_projection_case(ridable.Essential(), project_to_essential),
    "essential-power": make_projection_case(ridable.Power(ridable.Essential(), 4), project_to_essential),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param](np.random.default_rng(1))


def assert_minimum(case, result, point=None):
    assert result.status == "minimum", result
    actual = case.expand(result.point if point is None else point)
    np.testing.assert_allclose(actual, case.expected, atol=1e-5 * np.abs(case.expected).max())


@pytest.mark.parametrize("solver", [None, "trust-region"])
@pytest.mark.parametrize("derivatives", ["gradient", "differences", "jax"])
def test_solve_returns_nearest_point(case, derivatives, solver):
    if derivatives == "jax":
        pytest.importorskip("jax")
    keywords = {"gradient": {"gradient": case.compute_gradient}, "differences": {}, "jax": {"autodiff": "jax"}}
    assert_minimum(case, ridable.minimize(case.manifold, case.compute_cost, solver=solver, **keywords[derivatives]))


def test_restart_from_minimum_stays_there(case):
    first = ridable.minimize(case.manifold, case.compute_cost, case.compute_gradient)
    manifold = pickle.loads(pickle.dumps(case.manifold))
    second = ridable.minimize(manifold, case.compute_cost, case.compute_gradient, start=first.point)
    assert_minimum(case, second)
    assert second.iterations <= max(first.iterations // 2, 3)


def test_solve_on_product_of_power(case):
    def get_copy(x, index):
        return tuple(array[index] for array in x) if isinstance(x, tuple) else x[index]

    def compute_gradient(x):
        gradients = [case.compute_gradient(get_copy(x[1], index)) for index in range(2)]
        is_tuple = isinstance(gradients[0], tuple)
        return np.ones(2), tuple(map(np.stack, zip(*gradients, strict=True))) if is_tuple else np.stack(gradients)

    result = ridable.minimize(
        ridable.Product(ridable.Sphere(2), ridable.Power(case.manifold, 2)),
        lambda x: x[0].sum() + sum(case.compute_cost(get_copy(x[1], index)) for index in range(2)),
        compute_gradient,
    )
    for index in range(2):
        assert_minimum(case, result, get_copy(result.point[1], index))


def test_check_accepts_gradient_and_axioms(case):
    assert ridable.check(ridable.Problem(case.manifold, case.compute_cost, case.compute_gradient)).passed


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("noise", [0.1, 1, 10])
def test_stochastic_minimum_has_zero_entries(noise, is_symmetric):
    """With much noise the minimum is decomposable, and the square roots' constraints are degenerate there."""
    for seed in range(3):
        case = make_stochastic_case(np.random.default_rng(seed), is_symmetric, 20, noise)
        result = ridable.minimize(case.manifold, case.compute_cost, case.compute_gradient)
        assert np.mean(case.expected == 0) > 0.05
        assert_minimum(case, result)
        np.testing.assert_allclose([result.point.sum(0), result.point.sum(1)], 1, atol=1e-13)


@pytest.mark.parametrize("solver", [None, "trust-region"])
@pytest.mark.parametrize("off_diagonal", [None, 0, 1e-300])
@pytest.mark.parametrize("n", [4, 8])
def test_doubly_stochastic_solves_assignment_problem(n, off_diagonal, solver):
    """A start with zeros is moved inward. One with positive entries is kept, and is a saddle."""
    start = None if off_diagonal is None else np.eye(n) + off_diagonal
    for costs in np.random.default_rng(1).random((10, n, n)):
        functions = (lambda x, c: np.sum(c * x), lambda _, c: c)
        result = ridable.minimize(ridable.DoublyStochastic(n), *functions, args=(costs,), start=start, solver=solver)
        assert result.status == "minimum", result
        np.testing.assert_allclose(result.point, np.eye(n)[scipy.optimize.linear_sum_assignment(costs)[1]], atol=1e-6)


def test_ball_leaves_boundary_start():
    target = np.array([0.5, 0, 0])
    case = NearestPoint(ridable.Ball(3), target, target)
    assert_minimum(case, ridable.minimize(case.manifold, case.compute_cost, case.compute_gradient, start=[3, 0, 0]))


def test_hpd_distance_is_norm_of_log_eigenvalues():
    manifold = ridable.HermitianPositiveDefinite(5)
    x, y = manifold.random_point(1), manifold.random_point(2)
    assert manifold.distance(x, y) == pytest.approx(np.linalg.norm(np.log(scipy.linalg.eigvalsh(x, y))))


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("name", ["GeneralizedStiefel", "GeneralizedGrassmann"])
def test_complex_b_gives_generalized_eigenvalues(name, convert):
    a, b = sample_complex(np.random.default_rng(1), 2, 8, 8)
    a, b = a + a.conj().T, b @ b.conj().T + np.eye(8)
    manifold = getattr(ridable, f"Complex{name}")(convert(b), 3)
    result = ridable.minimize(manifold, lambda x: np.vdot(x, a @ x).real, lambda x: 2 * a @ x)
    assert result.status == "minimum"
    assert result.cost == pytest.approx(scipy.linalg.eigvalsh(a, b)[:3].sum())
    np.testing.assert_allclose(result.point.conj().T @ b @ result.point, np.eye(3), atol=1e-12)
    with pytest.raises(ridable.InputError, match="B must be real"):
        getattr(ridable, name)(convert(b), 3)


def test_affine_subspace_accepts_each_form_of_equations():
    a = np.random.default_rng(1).standard_normal((3, 4, 2)) * np.array([1e-20, 1, 1e20])[:, None, None]
    b, rows = a.sum(axis=(1, 2)), a.reshape(3, 8)
    for arguments in [(a, b), (a, b, (4, 2)), (rows, b), (scipy.sparse.csr_array(rows), b, (2, 2, 2))]:
        manifold = ridable.AffineSubspace(*arguments)
        assert manifold.dimension == 5
        np.testing.assert_allclose(rows @ manifold.random_point().ravel(), b, rtol=1e-12)
    assert ridable.AffineSubspace([[1, 1]], 1.0).dimension == 1
    assert ridable.AffineSubspace(np.zeros((2, 3)), np.zeros(2)).dimension == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 1], [2, 2]], [1, 3]), "inconsistent"),
        (([[0, 0]], [1]), r"inconsistent: b\[0\] is 1"),
        (([[1, 1]], [1, 2]), "each of the 2 entries of b"),
        (([[1, 1]], [1], (3, 2)), "each of the 6 entries of a point"),
        ((np.ones((1, 2, 3)), [1], (3, 2)), r"got shape \(1, 2, 3\)"),
        (([1, 1], [1]), r"got shape \(2,\)"),
        (([[1j, 1]], [1]), "must be real"),
        (([[1, 1]], [np.nan]), "must be finite"),
    ],
)
def test_affine_subspace_rejects_invalid_equations(arguments, message):
    with pytest.raises(ridable.InputError, match=message):
        ridable.AffineSubspace(*arguments)


@pytest.mark.parametrize(
    ("manifold", "start"),
    [
        (ridable.DoublyStochastic(3), np.array([[1.0, 1, 1], [1, 0, 0], [1, 0, 0]])),
        (ridable.Essential(), np.ones((3, 3))),
        (ridable.Tucker((3, 3), (2, 2)), (np.ones((2, 2)), np.eye(3, 2), np.eye(3, 2))),
    ],
)
def test_start_without_nearby_point_is_rejected(manifold, start):
    with pytest.raises(ridable.InputError, match="start cannot be normalized"):
        ridable.minimize(manifold, lambda _: 0.0, start=start)
