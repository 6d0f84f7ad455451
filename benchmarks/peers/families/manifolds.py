"""A typical cost on each manifold that user_cost.py lacks, at two sizes, compared with Pymanopt's faster solver.

Pymanopt has no Tucker tensors or complex matrices of fixed rank, so there it optimizes a product of the factors.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from pymanopt import manifolds

import ridable

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, sample_gaussian
from ..user_costs.job import Job, Point, adjoint
from ..user_costs.runners import MAX_ERROR, Runner

Setup: TypeAlias = tuple[ridable.Manifold, list[Any], dict[str, Any]]  # then Pymanopt's factors, and the functions


def make_stein_mean(random: np.random.Generator, n: int, count: int = 10) -> Setup:
    """The mean of Hermitian matrices in the S-divergence."""
    samples = sample_gaussian(random, (count, n, 2 * n), "complex")
    a = samples @ adjoint(samples) / n

    def cost(x: Array, _: Any) -> Any:
        return np.linalg.slogdet(x + a)[1].mean() - np.linalg.slogdet(x)[1] / 2

    def gradient(x: Array) -> Array:
        return np.linalg.inv(x + a).mean(axis=0) - np.linalg.inv(x) / 2

    def hessian(x: Array, v: Array) -> Array:
        inverse, inverses = np.linalg.inv(x), np.linalg.inv(x + a)
        return inverse @ v @ inverse / 2 - (inverses @ v @ inverses).mean(axis=0)

    functions = {"cost": cost, "gradient": gradient, "hessian": hessian}
    return ridable.HermitianPositiveDefinite(n), [manifolds.HermitianPositiveDefinite(n)], functions


def make_completion(random: np.random.Generator, n: int, rank: int, *, is_psd: bool) -> Setup:
    """Fits half of the entries of a noisy complex matrix, whose singular values span a factor of 10."""
    left, right = sample_gaussian(random, (2, n, rank), "complex") * np.geomspace(1, 0.1, rank) ** 0.5
    a = left @ adjoint(left if is_psd else right) + 0.01 * sample_gaussian(random, (n, n), "complex")
    mask = random.random((n, n)) < 0.5

    def cost(x: Point, _: Any) -> Any:
        errors = mask * (x[0] @ adjoint(x[1]) - a)
        return np.vdot(errors, errors).real / 2

    def gradient(x: Point) -> Point:
        errors = mask * (x[0] @ adjoint(x[1]) - a)
        return errors @ x[1], adjoint(adjoint(x[0]) @ errors)

    def hessian(x: Point, v: Point) -> Point:
        errors, change = mask * (x[0] @ adjoint(x[1]) - a), mask * (v[0] @ adjoint(x[1]) + x[0] @ adjoint(v[1]))
        return change @ x[1] + errors @ v[1], adjoint(adjoint(x[0]) @ change + adjoint(v[0]) @ errors)

    if not is_psd:
        functions = {"cost": cost, "gradient": gradient, "hessian": hessian}
        return ridable.ComplexFixedRank(n, n, rank), [manifolds.ComplexEuclidean(n, rank)] * 2, functions
    functions = {
        "cost": lambda y, xp: cost((y, y), xp),
        "gradient": lambda y: np.add(*gradient((y, y))),
        "hessian": lambda y, v: np.add(*hessian((y, y), (v, v))),
    }
    return ridable.ComplexFixedRankPsd(n, rank), [manifolds.PSDFixedRankComplex(n, rank)], functions


def make_tensor_completion(random: np.random.Generator, n: int, rank: int) -> Setup:
    """Fits half of the entries of a noisy tensor of order 3."""

    def expand(x: Point) -> Array:
        return x[2] @ (x[1] @ x[0].reshape(rank, -1)).reshape(n, rank, rank) @ x[3].T

    def gradient(x: Point) -> Point:
        core, u1, u2, u3 = x
        errors = mask * (expand(x) - a)
        contracted = errors @ u3
        first, second = (u2.T @ contracted).reshape(n, -1), (u1 @ core.reshape(rank, -1)).reshape(n, rank, rank)
        return (
            (u1.T @ first).reshape(core.shape),
            first @ core.reshape(rank, -1).T,
            np.sum(contracted @ adjoint(second), axis=0),
            errors.reshape(-1, n).T @ (u2 @ second).reshape(-1, rank),
        )

    a = expand([random.standard_normal((rank,) * 3), *random.standard_normal((3, n, rank))]) / n**1.5
    a += 0.01 * a.std() * random.standard_normal(a.shape)
    mask = random.random(a.shape) < 0.5
    functions = {"cost": lambda x, _: np.sum((mask * (expand(x) - a)) ** 2) / 2, "gradient": gradient}
    factors = [manifolds.Euclidean(rank, rank, rank), *[manifolds.Stiefel(n, rank)] * 3]
    return ridable.Tucker((n,) * 3, (rank,) * 3), factors, functions


def make_structured_regression(random: np.random.Generator, n: int, *, is_skew: bool) -> Setup:
    """Minimizes |A X - B|^2 over the symmetric or skew-symmetric matrices."""
    a, b = random.standard_normal((2, 2 * n, n)) / np.sqrt(n)
    functions = {
        "cost": lambda x, _: np.sum((a @ x - b) ** 2) / 2,
        "gradient": lambda x: a.T @ (a @ x - b),
        "hessian": lambda _, v: a.T @ (a @ v),
    }
    if is_skew:
        return ridable.SkewSymmetricMatrices(n), [manifolds.SkewSymmetric(n)], functions
    return ridable.SymmetricMatrices(n), [manifolds.Symmetric(n)], functions


class ExplicitRunner(Runner):
    """Takes the manifolds themselves, since their names and factors differ between the libraries."""

    def __init__(self, setup: Setup, thread_count: int) -> None:
        manifold, factors, functions = setup
        super().__init__(Job([("Euclidean", 1)] * len(factors), **functions), "numpy", thread_count)
        self.manifold = manifold
        self.pymanopt_manifold = manifolds.Product(factors) if self.is_product else factors[0]


def make_case(make_setup: Callable[..., Setup], sizes: tuple[int, ...], context: BenchmarkContext) -> BenchmarkCase:
    runner = ExplicitRunner(make_setup(np.random.default_rng(1), *sizes), context.thread_count)
    baseline = Baseline("Pymanopt", 2, runner.list_pymanopt_settings())
    return BenchmarkCase(runner.run_ridable, [baseline], runner.compute_error, MAX_ERROR)


JOBS: dict[str, tuple[Callable[..., Setup], tuple[int, ...], tuple[int, ...]]] = {
    "hermitian-positive-definite": (make_stein_mean, (8,), (100,)),
    "complex-fixed-rank": (partial(make_completion, is_psd=False), (30, 2), (300, 8)),
    "complex-fixed-rank-psd": (partial(make_completion, is_psd=True), (30, 2), (300, 8)),
    "tucker": (make_tensor_completion, (12, 3), (60, 6)),
    "symmetric": (partial(make_structured_regression, is_skew=False), (10,), (200,)),
    "skew-symmetric": (partial(make_structured_regression, is_skew=True), (10,), (200,)),
}

CASES = {
    f"{name}/{label}": partial(make_case, make_setup, sizes)
    for name, (make_setup, small, large) in JOBS.items()
    for label, sizes in (("small", small), ("large", large))
}
