"""User-defined costs with a known minimum and no spurious local minima, covering every manifold."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

import ridable

from . import geometry
from .case_generator import adjoint, inner, map_eigenvalues, symmetrize


@dataclass
class Cost:
    """A test cost. `scale` is the approximate range of its values on the manifold."""

    manifold: ridable.Manifold
    value: Callable
    gradient: Callable
    hessian: Callable | None
    min_cost: float
    start: object = None
    embedded: geometry.EmbeddedManifold | None = None
    scale: float = 1
    constraints: dict = field(default_factory=dict)


def make_quadratic_form(manifold, a, weights, min_cost, start, embedded):
    multiply = a.__matmul__ if len(a) <= 200 else lambda x: (a.diagonal() * x.T).T
    return Cost(
        manifold,
        lambda x: inner(x, multiply(x) * weights),
        lambda x: 2 * multiply(x) * weights,
        lambda x, v: 2 * multiply(v) * weights,
        min_cost,
        start,
        embedded,
    )


def make_linear_form(manifold, a, min_cost, start, embedded):
    return Cost(manifold, lambda x: -inner(a, x), lambda x: -a, lambda x, v: 0 * v, min_cost, start, embedded)


def make_rayleigh(gen):
    complex_ = gen.bernoulli("complex", 0.3)
    n = gen.sample_size(12, 60, 620)
    values = gen.sample_spectrum(n)
    a, vectors = gen.sample_hermitian(values, complex_)
    start = gen.choose_start(vectors, 1)
    sphere = (ridable.ComplexSphere if complex_ else ridable.Sphere)(n)
    start = None if start is None else start[:, 0]
    return make_quadratic_form(sphere, a, 1, values[0], start, geometry.UNIT_COLUMNS)


def make_brockett(gen, generalized=False):
    complex_ = gen.bernoulli("complex", 0.3)
    is_grassmann = gen.bernoulli("subspaces", 0.5)
    n = gen.sample_size(6, 20, None if generalized else 210)
    k = 3 if n > 20 else gen.integer("k", 1, min(n, 4))
    values = gen.sample_spectrum(n)
    a, vectors = gen.sample_hermitian(values, complex_)
    start = gen.choose_start(vectors, k)
    weights = np.ones(k) if is_grassmann else np.arange(k, 0, -1) / k
    min_cost = values[:k] @ weights
    name = "Complex" * complex_ + "Generalized" * generalized
    manifold_type = getattr(ridable, name + ("Grassmann" if is_grassmann else "Stiefel"))
    if not generalized:
        embedded = geometry.GRASSMANN if is_grassmann else geometry.STIEFEL
        return make_quadratic_form(manifold_type(n, k), a, weights, min_cost, start, embedded)
    scaling = np.geomspace(1, gen.choice("units", [1, 1e-3, 1e4]), n)
    root = (gen.sample_orthonormal(n, complex_=complex_) * np.linspace(1, 3, n)).T * scaling
    start = None if start is None else np.linalg.solve(root, start)
    manifold = manifold_type(symmetrize(adjoint(root) @ root), k)
    return make_quadratic_form(manifold, symmetrize(adjoint(root) @ a @ root), weights, min_cost, start, None)


def make_generalized_eigenproblem(gen):
    return make_brockett(gen, generalized=True)


def make_procrustes(gen):
    name = gen.choice("manifold", ["Stiefel", "ComplexStiefel", "SpecialOrthogonal", "Unitary"])
    complex_ = name in ("ComplexStiefel", "Unitary")
    k = gen.sample_size(4, 8, 25)
    n = k + gen.integer("extra", 1, 3) if "Stiefel" in name else k
    left, right = gen.sample_orthonormal(n, k, complex_), gen.sample_orthonormal(k, k, complex_)
    values = gen.sample_log_spaced(k)
    if name == "SpecialOrthogonal":
        left[:, 0] *= np.sign(np.linalg.det(left @ right))
        values[0] *= gen.choice("determinant", [1, -1])
    signs = np.ones(k)
    signs[gen.random.permutation(k)[: k // 2 * 2][:2]] = -1
    start = (left * signs) @ right if gen.bernoulli("critical", 0.4) else None
    manifold = getattr(ridable, name)(*((n, k) if "Stiefel" in name else (n,)))
    return make_linear_form(manifold, (left * values) @ right, -values.sum(), start, geometry.STIEFEL)


def make_nearest_unit_blocks(gen):
    names = ["Oblique", "ComplexOblique", "ObliqueRows", "ComplexObliqueRows", "UnitModulus"]
    name = gen.choice("manifold", names)
    block_count = gen.sample_size(8, 40, 610)
    length = 1 if name == "UnitModulus" else gen.integer("length", 2, 5)
    rows = gen.normal(block_count, length, complex_=not name.startswith("Oblique"))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    weights = gen.sample_log_spaced(block_count)
    flipped = rows.copy()
    flipped[gen.random.integers(block_count)] *= -1
    to_point, embedded = (np.transpose, geometry.UNIT_COLUMNS)
    if name == "UnitModulus":
        to_point, embedded = np.ravel, geometry.UNIT_ENTRIES
    elif "Rows" in name:
        to_point, embedded = np.asarray, geometry.UNIT_ROWS
    a = to_point(rows * weights[:, None])
    start = to_point(flipped) if gen.bernoulli("critical", 0.4) else None
    return make_linear_form(getattr(ridable, name)(*a.shape), a, -weights.sum(), start, embedded)


def make_least_squares(manifold, apply_weights, target, min_cost=0, **fields):
    return Cost(
        manifold,
        lambda x: inner(x - target, apply_weights(x - target)) / 2,
        lambda x: apply_weights(x - target),
        lambda x, v: apply_weights(v),
        min_cost,
        **fields,
    )


def make_convex_quadratic(gen):
    complex_ = gen.bernoulli("complex", 0.3)
    n = gen.sample_size(12, 50)
    a, _ = gen.sample_hermitian(gen.sample_log_spaced(n), complex_)
    length = gen.choice("length", [1, 1, 1e-6, 1e6])
    distance = gen.choice("distance", [1, 1, 0, 1e-3, 1e3])
    target = gen.sample_orthonormal(n, 1, complex_)[:, 0] * length * distance
    space = (ridable.ComplexEuclidean if complex_ else ridable.Euclidean)(n, length=length)
    embedded = geometry.EUCLIDEAN if length == 1 and distance <= 1 else None
    scale = (length * max(distance, 1)) ** 2
    return make_least_squares(space, a.__matmul__, target, embedded=embedded, scale=scale)


def make_nearest_in_simplex(gen):
    n = gen.sample_size(10, 50, 610)
    target = 1 / n + gen.normal(n) * gen.choice("spread", [0.1 / n, 1 / n, 1])
    start = None
    if gen.bernoulli("near vertex", 0.4):
        start = np.full(n, gen.choice("min entry", [1e-8, 1e-30]))
        start[gen.random.integers(n)] = 1
    if gen.bernoulli("orthant", 0.5):
        manifold, nearest = ridable.Positive(n), np.maximum(target, 0)
    else:
        threshold = ((np.cumsum(np.sort(target)[::-1]) - 1) / np.arange(1, n + 1)).max()
        manifold, nearest = ridable.Simplex(n), np.maximum(target - threshold, 0)
    min_cost = np.sum((nearest - target) ** 2) / 2
    gen.condition = n * n
    return make_least_squares(manifold, lambda v: v, target, min_cost, start=start, scale=1 + min_cost)


def choose_spd_start(gen, n):
    condition = gen.choice("start", [None, None, 1e4, 1e8, 1e12, 1e15, 1e18])
    if condition is None:
        return None
    values = np.geomspace(1, 1 / condition, n)
    return np.diag(values) if condition > 1e15 else gen.sample_hermitian(values)[0]


def make_nearest_definite(gen):
    n = gen.sample_size(4, 8)
    target, _ = gen.sample_hermitian(gen.sample_log_spaced(n, 1e2))
    gen.condition **= 2
    manifold = ridable.SymmetricPositiveDefinite(n)
    return make_least_squares(manifold, lambda v: v, target, start=choose_spd_start(gen, n))


def make_covariance_fit(gen):
    n = gen.sample_size(4, 8, 25)
    values = gen.sample_log_spaced(n, 1e4) * gen.choice("units", [1, 1e-6, 1e6])
    a, _ = gen.sample_hermitian(values)
    gen.condition = 1
    return Cost(
        ridable.SymmetricPositiveDefinite(n),
        lambda x: inner(a, x) - np.linalg.slogdet(x)[1],
        lambda x: a - np.linalg.inv(x),
        lambda x, v: np.linalg.solve(x, np.linalg.solve(x, v).T),
        n + np.log(values).sum(),
        choose_spd_start(gen, n),
        scale=10 * n,
    )


def make_karcher_mean(gen):
    """The Karcher mean of A and inv(A) is the identity, and is equivariant under congruence."""
    n = gen.sample_size(3, 6)
    spd_matrix = map_eigenvalues(np.exp, symmetrize(gen.normal(n, n)))
    mixing = gen.sample_orthonormal(n) * np.sqrt(gen.sample_log_spaced(n, 1e2))
    gen.condition = 1
    roots = [np.linalg.inv(mixing @ map_eigenvalues(f, spd_matrix)) for f in (np.sqrt, lambda w: w**-0.5)]

    def value(x):
        return sum(np.sum(np.log(np.linalg.eigvalsh(r @ x @ r.T)) ** 2) for r in roots) / 4

    def gradient(x):
        return sum(r.T @ map_eigenvalues(lambda w: np.log(w) / w, r @ x @ r.T) @ r for r in roots) / 2

    min_cost = value(mixing @ mixing.T)
    return Cost(ridable.SymmetricPositiveDefinite(n), value, gradient, None, min_cost, scale=10 * n)


def make_hyperbolic_centroid(gen):
    n = gen.sample_size(8, 50, 610)
    spatial = gen.normal(n) * gen.choice("distance", [0, 0.1, 1, 30]) / np.sqrt(n)
    covector = np.append(-np.sqrt(1 + spatial @ spatial), spatial)
    cost = make_linear_form(ridable.Hyperbolic(n), covector, 1, None, None)
    cost.scale = covector @ covector
    return cost


def make_factorization_functions(a):
    """Returns |L R' - A|^2 / 2 with its gradient and Hessian."""

    def value(x):
        return np.sum((x[0] @ x[1].T - a) ** 2) / 2

    def gradient(x):
        residual = x[0] @ x[1].T - a
        return residual @ x[1], residual.T @ x[0]

    def hessian(x, v):
        residual, differential = x[0] @ x[1].T - a, v[0] @ x[1].T + x[0] @ v[1].T
        return differential @ x[1] + residual @ v[1], differential.T @ x[0] + residual.T @ v[0]

    return value, gradient, hessian


def make_low_rank_approximation(gen):
    name = gen.choice("manifold", ["FixedRank", "FixedRankPsd", "Euclidean"])
    n = gen.sample_size(6, 16, 210)
    rank = 3 if n > 16 else gen.integer("rank", 1, min(n, 3))
    values = gen.sample_log_spaced(rank, 1e7)[::-1]
    values = np.append(values, values[-1] * gen.choice("tail", [0, 0.1, 0.9]) / np.arange(1, n))[:n]
    left = gen.sample_orthonormal(n)
    right = gen.sample_orthonormal(n + 2, n) if name == "FixedRank" else left
    a = (left * values) @ right.T
    min_cost = np.sum(values[rank:] ** 2) / 2
    columns = np.arange(1, rank + 1)
    is_critical = rank < n and values[rank] > 0 and gen.bernoulli("critical", 0.3)
    start = [f[:, columns] * np.sqrt(values[columns]) for f in (left, right)] if is_critical else None

    value, gradient, hessian = make_factorization_functions(a)
    if name == "FixedRank":
        manifold = ridable.FixedRank(n, n + 2, rank)
        return Cost(manifold, value, gradient, hessian, min_cost, start and tuple(start))
    is_euclidean = name == "Euclidean"
    return Cost(
        ridable.Euclidean(n, rank) if is_euclidean else ridable.FixedRankPsd(n, rank),
        lambda y: value((y, y)),
        lambda y: sum(gradient((y, y))),
        lambda y, v: sum(hessian((y, y), (v, v))),
        min_cost,
        np.zeros((n, rank)) if is_euclidean and gen.bernoulli("origin", 0.3) else start and start[0],
        geometry.EUCLIDEAN if is_euclidean else None,
    )


def make_registration(gen):
    n = gen.integer("n", 1, 4)
    points = gen.normal(n, 12) / 3
    rotation = gen.sample_orthonormal(n)
    rotation[:, 0] *= np.linalg.det(rotation)
    targets = rotation @ points + gen.normal(n, 1)

    def pullback(differential):
        return differential @ points.T, differential.sum(1)

    def transform_points(x):
        return x[0] @ points + x[1][:, None]

    return Cost(
        ridable.SpecialEuclidean(n),
        lambda x: np.sum((transform_points(x) - targets) ** 2) / 2,
        lambda x: pullback(transform_points(x) - targets),
        lambda x, v: pullback(transform_points(v)),
        0,
        scale=12 * n,
    )


def map_leaves(function, *points):
    """Applies `function` to corresponding arrays of `points`, which may be nested tuples."""
    if isinstance(points[0], tuple):
        return tuple(map_leaves(function, *components) for components in zip(*points, strict=True))
    return function(*points)


def make_small_factor(gen):
    factories = [
        make_rayleigh,
        make_brockett,
        make_procrustes,
        make_nearest_in_simplex,
        make_nearest_definite,
        make_registration,
    ]
    while True:
        gen.condition = 1
        factor = gen.choice("factor", factories)(gen)
        if factor.manifold.dimension <= 30 and gen.condition <= 1e4:
            return factor


def make_product(gen):
    a, condition, b = make_small_factor(gen), gen.condition, make_small_factor(gen)
    gen.condition = 10 * max(condition, gen.condition)
    return Cost(
        ridable.Product(a.manifold, b.manifold),
        lambda x: a.value(x[0]) + b.value(x[1]),
        lambda x: (a.gradient(x[0]), b.gradient(x[1])),
        lambda x, v: (a.hessian(x[0], v[0]), b.hessian(x[1], v[1])),
        a.min_cost + b.min_cost,
        tuple(p.manifold.random_point() if p.start is None else p.start for p in (a, b)),
        scale=a.scale + b.scale,
    )


def make_power(gen):
    factor = make_small_factor(gen)
    copies = range(gen.integer("copies", 1, 3))

    def split_point(x):
        return [map_leaves(lambda array, i=i: array[i], x) for i in copies]

    def stack_components(components):
        return map_leaves(lambda *arrays: np.stack(arrays), *components)

    return Cost(
        ridable.Power(factor.manifold, len(copies)),
        lambda x: sum(map(factor.value, split_point(x))),
        lambda x: stack_components(map(factor.gradient, split_point(x))),
        lambda x, v: stack_components(map(factor.hessian, split_point(x), split_point(v))),
        factor.min_cost * len(copies),
        None if factor.start is None else stack_components(factor.start for _ in copies),
        scale=factor.scale * len(copies),
    )


def make_linear_constraints(gen, rows):
    rows = rows * gen.choice("units", [1, 1e-6, 1e6])
    return (lambda x: rows @ x, lambda x, weights: weights @ rows)


def make_rayleigh_in_a_plane(gen):
    n = gen.integer("n", 3, 40)
    basis = gen.sample_orthonormal(n)
    a, _ = gen.sample_hermitian(np.linspace(-1, 1, n))
    equality_count = gen.integer("equalities", 1, min(n - 2, 3))
    values, vectors = np.linalg.eigh(basis[:, equality_count:].T @ a @ basis[:, equality_count:])
    start = basis[:, equality_count:] @ vectors[:, 1] if gen.bernoulli("critical", 0.4) else None
    cost = make_quadratic_form(ridable.Sphere(n), a, 1, values[0], start, None)
    cost.constraints = {"equalities": make_linear_constraints(gen, basis[:, :equality_count].T)}
    return cost


def make_nonnegative_least_squares(gen):
    n = gen.sample_size(8, 40)
    a, _ = gen.sample_hermitian(gen.sample_log_spaced(n, 1e2))
    target = gen.sample_orthonormal(n, 1)[:, 0]
    root = map_eigenvalues(np.sqrt, a)
    min_cost = optimize.nnls(root, root @ target)[1] ** 2 / 2
    constraints = {"inequalities": make_linear_constraints(gen, -np.eye(n))}
    return make_least_squares(ridable.Euclidean(n), a.__matmul__, target, min_cost, constraints=constraints)


COST_FACTORIES = [
    make_rayleigh,
    make_brockett,
    make_generalized_eigenproblem,
    make_procrustes,
    make_nearest_unit_blocks,
    make_convex_quadratic,
    make_nearest_in_simplex,
    make_nearest_definite,
    make_covariance_fit,
    make_karcher_mean,
    make_hyperbolic_centroid,
    make_low_rank_approximation,
    make_registration,
    make_product,
    make_power,
    make_rayleigh_in_a_plane,
    make_nonnegative_least_squares,
]
