"""Penalties, against scikit-learn, SciPy and closed forms. status_properties/penalized.py has the random cases."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import Lasso, LassoLars, MultiTaskLasso

import ridable as rd

NONNEGATIVE = rd.Penalty(lambda x: 0 if x.min() >= 0 else np.inf, lambda y, step: np.maximum(y, 0))


def make_least_squares(x, y, penalty):
    return rd.Problem(
        rd.Euclidean(x.shape[1], *y.shape[1:]),
        lambda w: np.sum((x @ w - y) ** 2) / (2 * len(x)),
        lambda w: x.T @ (x @ w - y) / len(x),
        penalty=penalty,
    )


def make_nearest_point(manifold, target, penalty):
    return rd.Problem(manifold, lambda x: np.sum(abs(x - target) ** 2) / 2, lambda x: x - target, penalty=penalty)


def shrink(y, threshold, axis=()):
    return y * np.maximum(1 - threshold / np.sqrt(np.sum(abs(y) ** 2, axis, keepdims=True)), 0)


def assert_equal_with_zeros(actual, expected, tolerance=1e-7):
    assert np.array_equal(actual == 0, expected == 0)
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.fixture
def lasso(random):
    return make_least_squares(random.standard_normal((30, 20)), random.standard_normal(30), rd.L1Penalty(0.1))


@pytest.mark.parametrize(
    ("n", "p", "correlation", "unit_spread", "mean", "alpha"),
    [
        (200, 50, 0, 0, 0, 0.05),
        (50, 400, 0, 0, 0, 0.01),
        (200, 80, 0.999, 0, 0, 1e-3),
        (60, 200, 0.95, 0, 0, 1e-3),
        (200, 50, 0.5, 3, 0, 0.01),
        (50, 100, 0, 2, 0, 0.1),
        (200, 30, 0, 0, 20, 0.05),
    ],
)
def test_lasso_with_intercept_matches_scikit_learn(random, n, p, correlation, unit_spread, mean, alpha):
    covariance = correlation ** abs(np.subtract.outer(range(p), range(p)))
    x = random.multivariate_normal(np.full(p, mean), covariance, n, method="cholesky")
    y = 3 + x[:, :: p // 5] @ random.standard_normal(5) + 0.1 * random.standard_normal(n)
    units = 10 ** (unit_spread * random.uniform(-1, 1, p))
    expected = Lasso(alpha, tol=1e-13, max_iter=10**6).fit(x * units, y)
    result = rd.solve(make_least_squares(np.c_[np.ones(n), x * units], y, rd.L1Penalty([0] + [alpha] * p)))
    assert (result.status, result.solver) == ("minimum", "proximal")
    assert_equal_with_zeros(result.point[1:] * units, expected.coef_ * units, 1e-6)
    expected_cost = np.mean((expected.predict(x * units) - y) ** 2) / 2 + alpha * abs(expected.coef_).sum()
    assert result.cost == pytest.approx(expected_cost, rel=1e-10)


def test_lasso_matches_exact_path_at_condition_number_1e6(random):
    left, _, right = np.linalg.svd(random.standard_normal((60, 30)), full_matrices=False)
    x, y = left * np.geomspace(1, 1e-3, 30) @ right, random.standard_normal(60)
    result = rd.solve(make_least_squares(x, y, rd.L1Penalty(2e-5)))
    assert result.status == "minimum"
    assert_equal_with_zeros(result.point, LassoLars(2e-5, fit_intercept=False).fit(x, y).coef_, 1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_entry_just_inside_threshold_is_zero_on_uncentered_data(seed):
    random = np.random.default_rng(seed)
    x, expected = 30 + random.standard_normal((80, 40)), random.standard_normal(40) * (np.arange(40) < 20)
    subgradient = 0.01 * np.where(expected == 0, 0.9999 * random.choice([-1, 1], 40), np.sign(expected))
    result = rd.solve(make_least_squares(x, x @ expected + 80 * np.linalg.pinv(x.T) @ subgradient, rd.L1Penalty(0.01)))
    assert result.status == "minimum"
    assert_equal_with_zeros(result.point, expected)


def test_row_groups_match_multi_task_lasso(random):
    x, y = random.standard_normal((40, 60)), random.standard_normal((40, 3))
    result = rd.solve(make_least_squares(x, y, rd.GroupL1Penalty(0.3, "rows")))
    assert result.status == "minimum"
    assert_equal_with_zeros(result.point, MultiTaskLasso(0.3, fit_intercept=False, tol=1e-14).fit(x, y).coef_.T)


def test_logistic_group_lasso_satisfies_optimality_conditions(random):
    x = np.c_[random.standard_normal((200, 24)), np.ones(200)]
    y = random.random(200) < special.expit(x[:, :4].sum(1) + 1)
    weights, labels = np.linspace(0.05, 0.1, 6), np.r_[np.arange(24) // 4, -1]
    result = rd.minimize(
        rd.Euclidean(25),
        lambda w: np.mean(np.logaddexp(0, x @ w) - y * (x @ w)),
        penalty=rd.GroupL1Penalty(weights, labels),
    )
    step = result.point - x.T @ (special.expit(x @ result.point) - y) / 200
    assert result.status == "minimum"
    expected = np.append(shrink(step[:24].reshape(6, 4), weights[:, None], 1), step[24])
    assert_equal_with_zeros(result.point, expected)


@pytest.mark.parametrize("imaginary_unit", [0, 1j])
@pytest.mark.parametrize(("groups", "axis"), [(None, ()), ("rows", 1), ("columns", 0)])
def test_nearest_point_is_shrunken_target(random, imaginary_unit, groups, axis):
    target = random.standard_normal((7, 5)) + imaginary_unit * random.standard_normal((7, 5))
    weight = 1.001 * np.median(np.sqrt(np.sum(abs(target) ** 2, axis)))
    penalty = rd.GroupL1Penalty(weight, groups) if groups else rd.L1Penalty(weight)
    expected = shrink(target, weight, axis)
    flat, sphere = (rd.ComplexEuclidean, rd.ComplexSphere) if imaginary_unit else (rd.Euclidean, rd.Sphere)
    assert_equal_with_zeros(rd.solve(make_nearest_point(flat(7, 5), target, penalty)).point, expected)
    result = rd.solve(make_nearest_point(sphere(7, 5), target, penalty), start=target)
    assert_equal_with_zeros(result.point, expected / np.linalg.norm(expected))


@pytest.mark.parametrize(
    ("manifold", "axis"), [(rd.Oblique(30, 4), 0), (rd.ObliqueRows(4, 30), 1), (rd.Power(rd.Sphere(30), 4), 1)]
)
def test_weights_follow_the_shape_of_the_point(random, manifold, axis):
    target = random.standard_normal(manifold.random_point().shape)
    weights = random.random(target.shape)
    expected = shrink(target, weights)
    result = rd.solve(make_nearest_point(manifold, target, rd.L1Penalty(weights)))
    assert_equal_with_zeros(result.point, expected / np.linalg.norm(expected, axis=axis, keepdims=True))


@pytest.mark.parametrize("penalty", [rd.L1Penalty((0, 0.7)), rd.GroupL1Penalty(0.7, (-1, "rows"))])
def test_product_may_have_unpenalized_factor(random, penalty):
    a, b = random.standard_normal((6, 3)), random.standard_normal((9, 1)) + 0.1j
    result = rd.minimize(
        rd.Product(rd.Stiefel(6, 3), rd.ComplexEuclidean(9, 1)),
        lambda x: np.sum(abs(x[1] - b) ** 2) / 2 - np.vdot(a, x[0]),
        lambda x: (-a, x[1] - b),
        penalty=penalty,
    )
    left, _, right = np.linalg.svd(a, full_matrices=False)
    np.testing.assert_allclose(result.point[0], left @ right, atol=1e-7)
    assert_equal_with_zeros(result.point[1], shrink(b, 0.7))


def test_nonnegative_prox_matches_nnls(random):
    x, y = random.random((40, 25)), random.random(40)
    result = rd.solve(make_least_squares(x, y, NONNEGATIVE))
    assert result.status == "minimum"
    assert_equal_with_zeros(result.point, optimize.nnls(x, y)[0])


def test_nonnegative_orthonormal_columns_have_disjoint_supports(random):
    result = rd.solve(make_nearest_point(rd.Stiefel(20, 3), random.standard_normal((20, 3)), NONNEGATIVE))
    assert result.succeeded and result.point.min() == 0
    assert np.count_nonzero(result.point, axis=1).max() == 1
    np.testing.assert_allclose(result.point.T @ result.point, np.eye(3), atol=1e-14)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_compressed_modes_keep_zeros_where_supports_barely_overlap(seed):
    def apply_laplacian(x):
        return 3 * (2 * x - np.roll(x, 1, 0) - np.roll(x, -1, 0))

    result = rd.minimize(
        rd.Stiefel(128, 10),
        lambda x: np.vdot(x, apply_laplacian(x)),
        lambda x: 2 * apply_laplacian(x),
        penalty=rd.L1Penalty(0.3),
        seed=seed,
    )
    assert result.succeeded and np.count_nonzero(result.point) < 250
    np.testing.assert_allclose(result.point.T @ result.point, np.eye(10), atol=1e-13)


def test_nuclear_norm_result_is_fixed_point_of_low_rank(random):
    def shrink_singular_values(y, step):
        left, values, right = np.linalg.svd(y, full_matrices=False)
        return left * np.maximum(values - step, 0) @ right

    target, mask = random.standard_normal((15, 2)) @ random.standard_normal((2, 12)), random.random((15, 12)) < 0.8
    result = rd.minimize(
        rd.Euclidean(15, 12),
        lambda x: np.sum((mask * (x - target)) ** 2) / 2,
        lambda x: mask * (x - target),
        penalty=rd.Penalty(lambda x: np.linalg.norm(x, "nuc"), shrink_singular_values),
    )
    assert (result.status, np.linalg.matrix_rank(result.point)) == ("minimum", 2)
    np.testing.assert_allclose(result.point, shrink_singular_values(np.where(mask, target, result.point), 1), atol=1e-7)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_basis_pursuit_matches_linear_program(random, scale):
    a, b = random.standard_normal((8, 20)), scale * random.standard_normal(8)
    result = rd.minimize(rd.AffineSubspace(a, b), lambda x: 0, np.zeros_like, penalty=rd.L1Penalty(1))
    parts = optimize.linprog(np.ones(40), A_eq=np.c_[a, -a], b_eq=b).x
    assert result.succeeded
    assert_equal_with_zeros(result.point, parts[:20] - parts[20:], 1e-7 * scale)


@pytest.mark.parametrize("penalty", [rd.L1Penalty(1), rd.GroupL1Penalty(1, np.arange(6) // 2)])
def test_escapes_saddle_only_with_verification(penalty):
    problem = rd.Problem(rd.Sphere(6), lambda x: -x @ x, lambda x: -2 * x, penalty=penalty)
    assert rd.solve(problem, start=np.ones(6), verify=False).status == "stationary"
    result = rd.solve(problem, start=np.ones(6))
    assert (result.status, result.cost) == ("minimum", pytest.approx(0, abs=1e-12))


def test_progress_and_limits_include_penalty(lasso):
    costs = []
    result = rd.solve(lasso, trace=True, callback=lambda _, w: costs.append(lasso.cost(w) + 0.1 * abs(w).sum()))
    np.testing.assert_allclose([row.cost for row in result.trace], costs, rtol=1e-14)
    assert np.diff(costs).max() < 1e-13 and result.cost == result.trace[-1].cost
    assert result.gradient_norm == result.trace[-1].gradient_norm < 1e-7
    assert rd.solve(lasso, target=result.cost - 1e-6).status == "minimum"
    assert rd.solve(lasso, target=result.cost + 1e-6).status == "solved"
    assert rd.solve(lasso, start_count=3).cost == pytest.approx(result.cost)
    assert rd.solve(lasso, callback=lambda *_: False).status == "interrupted"
    assert rd.solve(lasso, max_seconds=0).status == "limit"
    limited = rd.solve(lasso, max_iterations=2)
    assert (limited.status, limited.cost) == ("limit", pytest.approx(costs[2])) and 0 in limited.point


def test_warm_start_gets_exact_zeros(lasso):
    expected = rd.solve(lasso).point
    assert_equal_with_zeros(rd.solve(lasso, start=expected + 1e-13).point, expected)


def test_faulty_functions_do_not_succeed(lasso):
    def solve(cost=lasso.cost, gradient=lasso.gradient, penalty=lasso.penalty):
        result = rd.minimize(lasso.manifold, cost, gradient, penalty=penalty)
        return f"{result.status}: {result.message}"

    assert solve(gradient=lambda w: 2 * lasso.gradient(w)).startswith("stalled: the gradient is 2 times")
    assert solve(cost=lambda w: np.nan).startswith("non-finite: the cost")
    assert solve(penalty=rd.Penalty(lambda w: np.nan, shrink)).startswith("non-finite: the penalty")
    assert solve(np.sum, np.ones_like).startswith("stalled: the point diverges")
    mismatched = rd.Penalty(lambda w: 0.1 * abs(w).sum(), lambda y, step: shrink(y, 0.2 * step))
    assert solve(penalty=mismatched).startswith("stalled: the penalty's prox does not match")
    assert rd.check(lasso).passed
    assert not rd.check(rd.Problem(lasso.manifold, lasso.cost, lasso.gradient, penalty=mismatched)).passed


def test_penalty_is_never_ignored(lasso):
    for entry in rd.catalogue()["solvers"]:
        if entry["name"] != "proximal":
            with pytest.raises(rd.Unsupported, match="penalty"):
                rd.solve(lasso, solver=entry["name"])
    with pytest.raises(rd.Unsupported, match="penalty"):
        rd.landscape(lasso)
    with pytest.raises(rd.Unsupported, match="penalty together with constraints"):
        rd.minimize(lasso.manifold, lasso.cost, lasso.gradient, penalty=lasso.penalty, bounds=(0, 1))
    with pytest.raises(rd.InputError, match="penalty"):
        rd.solve_least_squares(rd.Euclidean(2), lambda x: x, penalty=lasso.penalty)
    with pytest.raises(rd.InputError, match="penalty"):
        rd.solve("eigenvector", penalty=lasso.penalty)
    with pytest.raises(rd.Unsupported, match="needs a problem with a penalty"):
        rd.solve("eigenvector", solver="proximal")
    costs = {run["solver"]: run.get("cost") for run in rd.compare(lasso, ["proximal", "lbfgs"], seeds=1).runs}
    assert costs == {"proximal": pytest.approx(rd.solve(lasso).cost), "lbfgs": None}


@pytest.mark.parametrize(
    "manifold", [rd.Grassmann(4, 2), rd.Simplex(3), rd.SymmetricPositiveDefinite(2), rd.Power(rd.Hyperbolic(2), 2)]
)
def test_rejects_other_geometries(manifold):
    with pytest.raises(rd.Unsupported, match="proximal does not support"):
        rd.solve(make_nearest_point(manifold, 1, rd.L1Penalty(1)))


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (rd.L1Penalty(-1), "weight must be finite and >= 0, got -1"),
        (rd.L1Penalty(None), "weight must be finite and >= 0, got nan"),
        (rd.L1Penalty(1j), "weight must be real"),
        (rd.L1Penalty([1, 2]), r"weight must be numbers that broadcast to shape \(3,\)"),
        (rd.GroupL1Penalty(1, [0, 0.5, 1]), "labels must be integers"),
        (rd.GroupL1Penalty([1, 2, 3], [0, 0, 1]), "each of the 2 groups, got 3"),
        (rd.GroupL1Penalty(1, "rows"), "of a matrix"),
        (rd.Penalty(np.sum, lambda y, step: y[:2]), r"prox\(y, step\)"),
    ],
)
def test_rejects_invalid_penalty(penalty, message):
    with pytest.raises(rd.InputError, match=message):
        rd.solve(make_nearest_point(rd.Euclidean(3), 1, penalty))


@pytest.mark.parametrize("seed", range(4))
def test_maximum_at_the_edge_of_the_threshold_is_escaped(seed):
    options = {"start": np.zeros(3), "seed": seed}
    box = rd.Penalty(lambda x: 0 if x.min() >= 0 and x.max() <= 1 else np.inf, lambda y, _: y.clip(0, 1))
    result = rd.minimize(rd.Euclidean(3), lambda x: -x @ x, lambda x: -2 * x, penalty=box, **options)
    assert (result.status, result.cost) == ("minimum", pytest.approx(-3))
    cost, gradient = (lambda x: np.sum(x**4 - x**2 - x)), (lambda x: 4 * x**3 - 2 * x - 1)
    result = rd.minimize(rd.Euclidean(3), cost, gradient, penalty=rd.L1Penalty(1), **options)
    assert (result.status, result.cost) == ("minimum", pytest.approx(-0.75))
