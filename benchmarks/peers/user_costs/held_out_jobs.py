"""Jobs that were not used to tune the solvers. They have a gradient and no Hessian."""

from typing import Any

import numpy as np

from ..harness import Array
from .job import Job, JobFactory, Point


def make_sparse_components(random: np.random.Generator, d: int = 30, k: int = 8, sample_count: int = 2000) -> Job:
    """Finds k orthonormal directions along which whitened samples are sparse, by a smoothed absolute value."""
    sources = np.vstack([random.laplace(size=(k, sample_count)), random.standard_normal((d - k, sample_count))])
    y = np.linalg.svd(random.standard_normal((d, d)) @ sources, full_matrices=False)[2] * np.sqrt(sample_count)

    def gradient(x: Array) -> Array:
        z = x.T @ y
        return y @ (z / np.sqrt(0.1 + z * z)).T / sample_count

    return Job([("Stiefel", d, k)], lambda x, xp: xp.sum(xp.sqrt(0.1 + (x.T @ y) ** 2)) / sample_count, gradient)


def make_metric_learning(random: np.random.Generator, d: int = 15, pair_count: int = 3000) -> Job:
    """Classifies pairs as near or far by their Mahalanobis distance, with a log-determinant prior."""
    differences = random.standard_normal((pair_count, d))
    distances = np.sum((differences @ random.standard_normal((d, 4))) ** 2, axis=1)
    labels = np.sign(distances * random.lognormal(0, 0.3, pair_count) - np.median(distances))

    def cost(x: Array, xp: Any) -> Any:
        margins = labels * (xp.sum(differences * (differences @ x), axis=1) - d)
        return xp.mean(xp.logaddexp(0, -margins)) + 0.01 * (xp.trace(x) - xp.linalg.slogdet(x)[1])

    def gradient(x: Array) -> Array:
        margins = labels * (np.sum(differences * (differences @ x), axis=1) - d)
        weights = labels * (np.tanh(margins / 2) - 1) / (2 * pair_count)
        return differences.T * weights @ differences + 0.01 * (np.eye(d) - np.linalg.inv(x))

    return Job([("SymmetricPositiveDefinite", d)], cost, gradient)


def make_tensor_factorization(random: np.random.Generator, n: int = 30, rank: int = 6) -> Job:
    """A canonical polyadic decomposition of a noisy tensor, with unit columns in two modes."""
    tensor = np.einsum("ir,jr,kr->ijk", *random.standard_normal((3, n, rank))) + random.standard_normal((n, n, n))
    unfolded = tensor.reshape(n * n, n)

    def cost(x: Point, xp: Any) -> Any:
        return xp.sum(((x[0][:, None] * x[1]).reshape(n * n, rank) @ x[2].T - unfolded) ** 2) / 2

    def gradient(x: Point) -> Point:
        pairs = (x[0][:, None] * x[1]).reshape(n * n, rank)
        errors = pairs @ x[2].T - unfolded
        contracted = (errors @ x[2]).reshape(n, n, rank)
        return np.sum(contracted * x[1], axis=1), np.sum(contracted * x[0][:, None], axis=0), errors.T @ pairs

    return Job([("Oblique", n, rank), ("Oblique", n, rank), ("Euclidean", n, rank)], cost, gradient)


JOBS: dict[str, JobFactory] = {
    "sparse-components": make_sparse_components,
    "metric-learning": make_metric_learning,
    "tensor-factorization": make_tensor_factorization,
}
