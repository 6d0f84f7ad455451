"""Costs on which a small gradient is a poor termination test: symmetric, stiff, badly scaled or noisy ones.

Each is solved with or without `verify`, so no initial point is a saddle point.
"""

import zlib
from dataclasses import replace

import numpy as np

import ridable

from .case_generator import NEWTON_SOLVERS, SOLVERS, SolvedCase, assert_less_equal, inner
from .costs import (
    Cost,
    make_factorization_functions,
    make_least_squares,
    make_linear_form,
    make_quadratic_form,
    map_leaves,
)

# The decrease that may remain after a success, relative to `Cost.scale`, which excludes any stiff term.
TOLERANCES = {"hessian": 1e-7, "gradient": 1e-7, "cost": 1e-6}
# The additional decrease that may remain, relative to the amplitude of the cost's noise.
NOISE_MULTIPLE = 50


def solve_cost(gen, cost, noisy_cost=None, noise_amplitude=0):
    """Minimizes `noisy_cost` if it is given, and measures the suboptimality with `cost`."""
    supplied = noisy_cost or cost
    scale = gen.sample_scale()
    derivative_modes = ["gradient", "hessian"] * 2 + ["cost"] * (cost.manifold.dimension <= 8)
    derivative_mode = gen.choice("derivatives", derivative_modes)
    verify = gen.choice("verify", [True, False])

    def apply_scale(function):
        return lambda *points: map_leaves(lambda array: scale * array, function(*points))

    problem = ridable.Problem(
        cost.manifold,
        apply_scale(supplied.value),
        None if derivative_mode == "cost" else apply_scale(supplied.gradient),
        apply_scale(supplied.hessian) if derivative_mode == "hessian" else None,
    )
    # An unsuitable solver tends to run until max_iterations, so it is drawn rarely.
    is_any_solver_allowed = gen.condition <= 1e3 or gen.bernoulli("any solver", 0.15)
    solvers = [*(SOLVERS if is_any_solver_allowed else [*NEWTON_SOLVERS, "lbfgs"]), "trust-region:subproblem=exact"]
    result = gen.solve(problem, solvers=solvers, start=cost.start, verify=verify, max_iterations=1000)

    def check_result():
        suboptimality = (cost.value(result.point) - cost.min_cost) / cost.scale
        noise_tolerance = NOISE_MULTIPLE * noise_amplitude / cost.scale
        if result.succeeded:
            assert_less_equal("suboptimality", abs(suboptimality), TOLERANCES[derivative_mode] + noise_tolerance)
        if result.status == "saddle":
            assert suboptimality > 1e-12 + noise_tolerance, "status is 'saddle' at a global minimum"

    # Differences of cost values cannot resolve curvature below about sqrt(epsilon) times the largest.
    is_resolvable = derivative_mode != "cost" or gen.condition <= 1e8
    return SolvedCase(result, check_result, gen.is_solver_suitable() and is_resolvable)


def normalize_rows(a):
    return a / np.linalg.norm(a, axis=-1, keepdims=True)


def make_factorization(gen):
    """L R' is invariant under (L G, R inv(G)'), whose orbits are unbounded."""
    rank = gen.integer("rank", 1, 3)
    n = rank + gen.sample_size(3, 10)
    values = np.r_[np.linspace(1, 0.5, rank), np.full(n - rank, gen.choice("tail", [0, 0.2]))]
    a = (gen.sample_orthonormal(n + 1, n) * values) @ gen.sample_orthonormal(n).T
    gen.condition = 1e2
    return Cost(
        ridable.Product(ridable.Euclidean(n + 1, rank), ridable.Euclidean(n, rank)),
        *make_factorization_functions(a),
        np.sum(values[rank:] ** 2) / 2,
    )


def make_overparameterized_fit(gen):
    """Y has more columns than the rank of the data, so the cost is quartic in the extra columns."""
    rank = gen.integer("rank", 1, 2)
    column_count = rank + gen.integer("extra", 1, 2)
    n = column_count + gen.sample_size(3, 8)
    factor = gen.sample_orthonormal(n, rank) * np.linspace(1, 0.7, rank)
    a = factor @ factor.T
    gen.condition = 1e4
    return Cost(
        ridable.Euclidean(n, column_count),
        lambda y: np.sum((y @ y.T - a) ** 2) / 4,
        lambda y: (y @ y.T - a) @ y,
        lambda y, v: (y @ y.T - a) @ v + (y @ v.T + v @ y.T) @ y,
        0,
    )


def make_elliptope_sdp(gen):
    """The cost matrix is S + diag(multipliers) with S >= 0 and S Y = 0, which certifies that Y is optimal."""
    n = 2 + gen.sample_size(6, 14)
    rank = gen.integer("rank", 1, 2)
    solution = normalize_rows(gen.normal(n, rank))
    complement = np.linalg.svd(solution)[0][:, rank:]
    multipliers = gen.normal(n) / 4
    a = (complement * gen.random.uniform(0.5, 1, n - rank)) @ complement.T + np.diag(multipliers)
    # With k (k + 1) / 2 > n, a generic cost has no spurious local minima (Boumal, Voroninski and Bandeira, 2016).
    column_count = int(np.sqrt(2 * n)) + 1
    gen.condition = 1e2 if rank == 1 else 1e4
    return replace(
        make_quadratic_form(ridable.ObliqueRows(n, column_count), a, 1, multipliers.sum(), None, None), scale=n
    )


def make_distance_geometry(gen):
    """Rigid motions are symmetries. The start is near the solution, because distant local minima may exist."""
    dimension = gen.integer("dimension", 2, 3)
    n = dimension + 1 + gen.sample_size(4, 10)
    points = gen.normal(n, dimension)
    points = np.linalg.qr(points - points.mean(0))[0]
    gen.condition = 1e2

    def compute_pair_products(y, v):
        return np.sum((y[:, None] - y) * (v[:, None] - v), axis=2)

    def apply_laplacian(weights, y):
        return weights.sum(1)[:, None] * y - weights @ y

    squared_distances = compute_pair_products(points, points)

    def residual(y):
        return compute_pair_products(y, y) - squared_distances

    return Cost(
        ridable.Euclidean(n, dimension),
        lambda y: np.sum(residual(y) ** 2) / 8,
        lambda y: apply_laplacian(residual(y), y),
        lambda y, v: apply_laplacian(residual(y), v) + 2 * apply_laplacian(compute_pair_products(y, v), y),
        0,
        points + 0.2 / np.sqrt(n) * gen.normal(n, dimension) + gen.choice("offset", [0, 10]),
    )


def add_penalty(gen, cost, direction, target):
    """Adds weight * (<direction, x> - target)^2 / 2. `cost.min_cost` must be the minimum of the sum."""
    weight = gen.choice("weight", [1e3, 1e6, 1e8, 1e10, 1e12])
    gen.condition = 10 * weight
    return replace(
        cost,
        value=lambda x: cost.value(x) + weight * (inner(direction, x) - target) ** 2 / 2,
        gradient=lambda x: cost.gradient(x) + weight * (inner(direction, x) - target) * direction,
        hessian=lambda x, v: cost.hessian(x, v) + weight * inner(direction, v) * direction,
    )


def sample_basis(gen, n):
    return np.eye(n) if gen.bernoulli("axis-aligned", 0.5) else gen.sample_orthonormal(n)


def make_stiff_prior(gen):
    n = 1 + gen.sample_size(6, 40)
    a, _ = gen.sample_hermitian(np.linspace(0.2, 1, n))
    direction, target = sample_basis(gen, n)[0], gen.normal(n) / np.sqrt(n)
    offset = gen.normal(n) / np.sqrt(n)
    if gen.bernoulli("start satisfies prior", 0.5):
        offset -= (direction @ offset) * direction
    cost = make_least_squares(ridable.Euclidean(n), a.__matmul__, target, start=target + offset)
    return add_penalty(gen, cost, direction, direction @ target)


def make_stiff_rayleigh(gen):
    """The penalty raises the eigenvalue of one eigenvector, which is not among the k smallest."""
    name = gen.choice("manifold", ["Sphere", "Stiefel", "Grassmann"])
    k = 1 if name == "Sphere" else 2
    n = k + 1 + gen.sample_size(4, 16)
    basis = sample_basis(gen, n)
    values = np.r_[np.linspace(-1, -0.5, k), np.linspace(0, 1, n - k)]
    a, direction = (basis * values) @ basis.T, basis[:, -1]
    weight = gen.choice("weight", [1e3, 1e6, 1e8, 1e10, 1e12])
    gen.condition = 10 * weight
    start = basis[:, :k] + 0.5 * gen.normal(n, k) / np.sqrt(n)
    if gen.bernoulli("start satisfies prior", 0.5):
        start -= np.outer(direction, direction @ start)
    start = np.linalg.qr(start)[0]

    # A single matrix with the penalty included would lose the soft eigenvalues to rounding.
    def multiply(x):
        return a @ x + weight * np.multiply.outer(direction, direction @ x)

    return Cost(
        ridable.Sphere(n) if k == 1 else getattr(ridable, name)(n, k),
        lambda x: inner(x, a @ x) + weight * np.sum((direction @ x) ** 2),
        lambda x: 2 * multiply(x),
        lambda x, v: 2 * multiply(v),
        values[:k].sum(),
        start[:, 0] if k == 1 else start,
    )


def make_anchored_rotations(gen):
    """Fits two rotations to their targets, with a large weight on the first."""
    n = gen.integer("n", 2, 3)
    manifold = ridable.Power(ridable.SpecialOrthogonal(n), 2)
    target, start = (manifold.random_point(int(seed)) for seed in gen.random.integers(1 << 30, size=2))
    if gen.bernoulli("start satisfies prior", 0.5):
        start[0] = target[0]
    gen.condition = gen.choice("weight", [1e3, 1e6, 1e8, 1e10, 1e12])
    weights = np.array([gen.condition, 1])[:, None, None]
    return make_least_squares(manifold, lambda v: weights * v, target, start=start)


def make_stiff_positive(gen):
    n = 1 + gen.sample_size(5, 10)
    target, start = gen.random.uniform(0.5, 2, (2, n))
    if gen.bernoulli("start satisfies prior", 0.5):
        start[0] = target[0]
    cost = make_least_squares(ridable.Positive(n), lambda v: v, target, start=start)
    return add_penalty(gen, cost, np.eye(n)[0], target[0])


def make_convex_cost(gen, n):
    """Returns a strongly convex cost that is not quadratic, with a minimizer of norm about 1."""
    a, _ = gen.sample_hermitian(np.linspace(0.2, 1, n))
    target = gen.normal(n) / np.sqrt(n)
    min_cost = gen.choice("constant", [0, 1])

    def compute_roots(x):
        return np.sqrt(1 + (x - target) ** 2)

    return Cost(
        ridable.Euclidean(n),
        lambda x: inner(x - target, a @ (x - target)) / 2 + np.sum(compute_roots(x) - 1) + min_cost,
        lambda x: a @ (x - target) + (x - target) / compute_roots(x),
        lambda x, v: a @ v + v / compute_roots(x) ** 3,
        min_cost,
        gen.choice("start", [0, 1]) * gen.normal(n),
    )


def rescale_variables(cost, sizes):
    """Returns `cost` in the variables x = sizes * z, where `sizes` has the structure of a point."""

    def divide(x):
        return map_leaves(np.divide, x, sizes)

    return replace(
        cost,
        value=lambda x: cost.value(divide(x)),
        gradient=lambda x: divide(cost.gradient(divide(x))),
        hessian=lambda x, v: divide(cost.hessian(divide(x), divide(v))),
        start=map_leaves(np.multiply, cost.start, sizes),
    )


def sample_sizes(gen, n):
    max_exponent = gen.choice("max exponent", [1, 3, 6])
    if gen.bernoulli("single variable", 0.5):
        return np.r_[10.0 ** (max_exponent * gen.choice("sign", [-1, 1])), np.ones(n - 1)]
    return 10 ** gen.random.uniform(-max_exponent, max_exponent, n)


def make_rescaled_variables(gen):
    n = 1 + gen.sample_size(6, 16)
    sizes = sample_sizes(gen, n)
    gen.condition = 10 * (sizes.max() / sizes.min()) ** 2
    return rescale_variables(make_convex_cost(gen, n), sizes)


def make_rescaled_positive(gen):
    n = 1 + gen.sample_size(5, 10)
    sizes = sample_sizes(gen, n)
    gen.condition = 10 * sizes.max() / sizes.min()  # the metric compensates for one power of the size
    cost = Cost(
        ridable.Positive(n),
        lambda x: np.sum(x - np.log(x)),
        lambda x: 1 - 1 / x,
        lambda x, v: v / x**2,
        n,
        gen.random.uniform(0.2, 3, n),
        scale=n,
    )
    return rescale_variables(cost, sizes)


def make_rescaled_factor(gen):
    """The minimum over the Euclidean factor leaves a linear cost on the sphere."""
    n, m = gen.integer("n", 3, 6), gen.integer("m", 1, 3)
    a, coupling, offset = normalize_rows(gen.normal(n)), gen.normal(m, n) / n, gen.normal(m)
    size = gen.choice("size", [1e-6, 1e-3, 1e-1, 10, 1e3, 1e6])
    gen.condition = 10 * max(size, 1 / size) ** 2

    def residual(x):
        return x[1] - coupling @ x[0] - offset

    def hessian(x, v):
        differential = v[1] - coupling @ v[0]
        return -differential @ coupling, differential

    cost = Cost(
        ridable.Product(ridable.Sphere(n), ridable.Euclidean(m)),
        lambda x: residual(x) @ residual(x) / 2 - a @ x[0],
        lambda x: (-residual(x) @ coupling - a, residual(x)),
        hessian,
        -1,
        (normalize_rows(gen.normal(n)), gen.choice("start", [0, 1]) * gen.normal(m)),
    )
    return rescale_variables(cost, (1, size))


def make_huge_variable(gen):
    """One variable is far from the origin, while the Hessian is well conditioned."""
    n = 1 + gen.sample_size(6, 40)
    cost = make_convex_cost(gen, n)
    offset = gen.choice("offset", [1e3, 1e6, 1e9]) * np.eye(n)[0]
    gen.condition = 10
    return replace(
        cost,
        value=lambda x: cost.value(x - offset),
        gradient=lambda x: cost.gradient(x - offset),
        hessian=lambda x, v: cost.hessian(x - offset, v),
        start=cost.start + offset,
    )


# The data of the next three costs are float32, so each is evaluated in the precision of its argument.
def make_linear_regression(gen):
    n = gen.sample_size(6, 40)
    x = (gen.normal(3 * n + 10, n) / np.sqrt(3 * n + 10)).astype(np.float32)
    y = x @ gen.normal(n) / np.sqrt(n) + gen.choice("residual", [0.01, 1]) * normalize_rows(gen.normal(len(x)))
    y = y.astype(np.float32)
    min_cost = np.linalg.lstsq(x.astype(float), y.astype(float))[1][0] / 2
    return Cost(
        ridable.Euclidean(n),
        lambda w: np.sum((x @ w - y) ** 2) / 2,
        lambda w: x.T @ (x @ w - y),
        lambda w, v: x.T @ (x @ v),
        min_cost,
    )


def make_gapped_rayleigh(gen):
    n = 1 + gen.sample_size(8, 40)
    a, vectors = gen.sample_hermitian(np.r_[-1, np.linspace(-0.5, 1, n - 1)])
    a = a.astype(np.float32)
    start = normalize_rows(vectors[:, 0] + 0.5 * normalize_rows(gen.normal(n)))
    return make_quadratic_form(ridable.Sphere(n), a, 1, np.linalg.eigvalsh(a.astype(float))[0], start, None)


def make_nearest_frame(gen):
    k = gen.integer("k", 2, 3)
    n = k + gen.sample_size(2, 12)
    frame = gen.sample_orthonormal(n, k)
    a = (frame * np.linspace(0.5, 1, k) / k).astype(np.float32)
    left, _, right = np.linalg.svd(frame + 0.5 * normalize_rows(gen.normal(k, n)).T, full_matrices=False)
    return make_linear_form(ridable.Stiefel(n, k), a, -np.linalg.norm(a.astype(float), "nuc"), left @ right, None)


def solve_noisy_cost(gen):
    cost = gen.choice("cost", [make_linear_regression, make_gapped_rayleigh, make_nearest_frame])(gen)
    gen.condition = 20
    kind = gen.choice("noise", ["float32", "float32", "deterministic", "random"])
    is_float32 = kind == "float32"
    amplitude = float(np.finfo(np.float32).eps) if is_float32 else gen.choice("amplitude", [1e-12, 1e-9, 1e-7, 1e-5])

    def add_noise(function):
        def evaluate(*points):
            if is_float32:
                return np.float64(function(*(point.astype(np.float32) for point in points)))
            exact = function(*points)
            random = gen.random if kind == "random" else np.random.default_rng(zlib.crc32(points[-1].tobytes()))
            return exact + random.uniform(-amplitude, amplitude, np.shape(exact))

        return evaluate

    noisy_cost = replace(cost, value=add_noise(cost.value))
    if gen.bernoulli("noisy gradient", 0.5):
        noisy_cost.gradient = add_noise(cost.gradient)
        if is_float32:
            noisy_cost.hessian = add_noise(cost.hessian)
    return solve_cost(gen, cost, noisy_cost, amplitude)


COST_FACTORIES = {
    "symmetric": [make_factorization, make_overparameterized_fit, make_elliptope_sdp, make_distance_geometry],
    "stiff": [make_stiff_prior, make_stiff_rayleigh, make_anchored_rotations, make_stiff_positive],
    "unlike_sizes": [make_rescaled_variables, make_rescaled_positive, make_rescaled_factor, make_huge_variable],
}

FAMILIES = {
    name: lambda gen, factories=factories: solve_cost(gen, gen.choice("cost", factories)(gen))
    for name, factories in COST_FACTORIES.items()
} | {"single_precision": solve_noisy_cost}
