"""Common costs on manifolds, with the derivatives that a user would write. Their wall time is compared."""

from typing import Any

import numpy as np
from scipy.stats import special_ortho_group

from ..harness import Array, sample_gaussian
from .job import Job, JobFactory, Point, adjoint, sample_symmetric


def make_joint_diagonalization(random: np.random.Generator, n: int = 20, count: int = 30) -> Job:
    basis = special_ortho_group.rvs(n, random_state=random)
    c = basis * random.standard_normal((count, 1, n)) @ basis.T + 0.1 * sample_symmetric(random, count, n)

    def cost(x: Array, xp: Any) -> Any:
        return -xp.sum(xp.sum(x * (c @ x), axis=1) ** 2)

    def gradient(x: Array) -> Array:
        cx = c @ x
        return -4 * np.einsum("kij,kj->ij", cx, np.einsum("ij,kij->kj", x, cx))

    def hessian(x: Array, v: Array) -> Array:
        cx = c @ x
        diagonals, changes = np.einsum("ij,kij->kj", x, cx), 2 * np.einsum("ij,kij->kj", v, cx)
        return -4 * (np.einsum("kij,kj->ij", c @ v, diagonals) + np.einsum("kij,kj->ij", cx, changes))

    return Job([("SpecialOrthogonal", n)], cost, gradient, hessian)


def make_nonlinear_eigenspace(random: np.random.Generator, n: int = 200, k: int = 10) -> Job:
    """A discrete Kohn-Sham energy (Zhao, Bai and Jin, 2015)."""
    laplacian = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    inverse = np.linalg.inv(laplacian)

    def cost(x: Array, xp: Any) -> Any:
        density = xp.sum(x * x, axis=1)
        return xp.sum(x * (laplacian @ x)) / 2 + density @ inverse @ density / 4

    def gradient(x: Array) -> Array:
        return laplacian @ x + (inverse @ np.sum(x * x, axis=1))[:, None] * x

    def hessian(x: Array, v: Array) -> Array:
        potential, change = inverse @ np.sum(x * x, axis=1), 2 * inverse @ np.sum(x * v, axis=1)
        return laplacian @ v + potential[:, None] * v + change[:, None] * x

    return Job([("Grassmann", n, k)], cost, gradient, hessian)


def make_elliptope(random: np.random.Generator, n: int = 300, rank: int = 25) -> Job:
    a = sample_symmetric(random, n)
    return Job([("Oblique", rank, n)], lambda y, xp: xp.sum(y * (y @ a)) / 2, lambda y: y @ a, lambda y, v: v @ a)


def make_thomson(random: np.random.Generator, n: int = 100) -> Job:
    identity = np.eye(n)

    def cost(x: Array, xp: Any) -> Any:
        return xp.sum((1 - identity) / xp.sqrt(2 - 2 * x.T @ x + identity)) / 2

    def gradient(x: Array) -> Array:
        squared_distances = 2 - 2 * x.T @ x + identity
        return x @ ((1 - identity) / (squared_distances * np.sqrt(squared_distances)))

    def hessian(x: Array, v: Array) -> Array:
        squared_distances = 2 - 2 * x.T @ x + identity
        weights = (1 - identity) / (squared_distances * np.sqrt(squared_distances))
        change = x.T @ v
        return v @ weights + 3 * x @ (weights / squared_distances * (change + change.T))

    return Job([("Oblique", 3, n)], cost, gradient, hessian)


def make_karcher_mean(random: np.random.Generator, n: int = 10, count: int = 50) -> Job:
    samples = random.standard_normal((count, n, 2 * n))
    inverse_factors = np.linalg.inv(np.linalg.cholesky(samples @ adjoint(samples)))

    def cost(x: Array, xp: Any) -> Any:
        return xp.sum(xp.log(xp.linalg.eigvalsh(inverse_factors @ x @ adjoint(inverse_factors))) ** 2) / 2

    def gradient(x: Array) -> Array:
        values, vectors = np.linalg.eigh(inverse_factors @ x @ adjoint(inverse_factors))
        vectors = adjoint(inverse_factors) @ vectors
        return np.sum(vectors * (np.log(values) / values)[:, None] @ adjoint(vectors), axis=0)

    return Job([("SymmetricPositiveDefinite", n)], cost, gradient)


def make_procrustes(random: np.random.Generator, count: int = 500, point_count: int = 30) -> Job:
    """Finds a cloud, and the rotations that take it to each of `count` noisy copies."""
    rotations = special_ortho_group.rvs(3, count, random_state=random)
    clouds = rotations @ random.standard_normal((3, point_count)) + 0.3 * random.standard_normal(
        (count, 3, point_count)
    )

    def cost(x: Point, xp: Any) -> Any:
        return xp.sum((x[0] @ x[1] - clouds) ** 2) / (2 * count)

    def gradient(x: Point) -> Point:
        r, a = x
        errors = (r @ a - clouds) / count
        return errors @ a.T, r.reshape(-1, 3).T @ errors.reshape(-1, point_count)

    def hessian(x: Point, v: Point) -> Point:
        (r, a), (dr, da) = x, v
        errors, changes = (r @ a - clouds) / count, (dr @ a + r @ da) / count
        return changes @ a.T + errors @ da.T, np.sum(adjoint(dr) @ errors + adjoint(r) @ changes, axis=0)

    return Job([("SpecialOrthogonal", 3, count), ("Euclidean", 3, point_count)], cost, gradient, hessian)


def make_ridge_factorization(random: np.random.Generator, m: int = 200, n: int = 150, rank: int = 5) -> Job:
    a = random.standard_normal((m, rank)) @ random.standard_normal((rank, n)) + 0.5 * random.standard_normal((m, n))
    mask = 1.0 * (random.uniform(size=(m, n)) < 0.3)

    def cost(x: Point, xp: Any) -> Any:
        return (xp.sum((mask * (x[0] @ x[1].T - a)) ** 2) + xp.sum(x[0] ** 2) + xp.sum(x[1] ** 2)) / 2

    def gradient(x: Point) -> Point:
        errors = mask * (x[0] @ x[1].T - a)
        return errors @ x[1] + x[0], errors.T @ x[0] + x[1]

    def hessian(x: Point, v: Point) -> Point:
        errors, changes = mask * (x[0] @ x[1].T - a), mask * (v[0] @ x[1].T + x[0] @ v[1].T)
        return changes @ x[1] + errors @ v[1] + v[0], changes.T @ x[0] + errors.T @ v[0] + v[1]

    return Job([("Euclidean", m, rank), ("Euclidean", n, rank)], cost, gradient, hessian)


def make_subspace(random: np.random.Generator, n: int = 500, k: int = 10) -> Job:
    a = sample_symmetric(random, n)
    return Job([("Grassmann", n, k)], lambda x, xp: -xp.sum(x * (a @ x)) / 2, lambda x: -(a @ x), lambda x, v: -(a @ v))


def make_gaussian_mixture(random: np.random.Generator, d: int = 5, k: int = 4, sample_count: int = 2000) -> Job:
    """Each component is one positive definite matrix of size d + 1 (Hosseini and Sra, 2015)."""
    labels = random.integers(k, size=sample_count)
    noise = (random.standard_normal((k, d, d))[labels] @ random.standard_normal((sample_count, d, 1)))[..., 0]
    samples = 3 * random.standard_normal((k, d))[labels] + noise
    y = np.vstack([((samples - samples.mean(axis=0)) / samples.std(axis=0)).T, np.ones(sample_count)])

    def cost(x: Point, xp: Any) -> Any:
        matrices, weights = x
        squared_distances = xp.sum(y * (xp.linalg.inv(matrices) @ y), axis=1)
        log_densities = (xp.log(weights) - xp.linalg.slogdet(matrices)[1] / 2)[:, None] - squared_distances / 2
        largest = xp.max(log_densities, axis=0)
        return -xp.mean(largest + xp.log(xp.sum(xp.exp(log_densities - largest), axis=0)))

    return Job([("SymmetricPositiveDefinite", d + 1, k), ("Simplex", k)], cost)


def make_sum_rate(
    random: np.random.Generator, phase_count: int = 256, antenna_count: int = 8, user_count: int = 4
) -> Job:
    """The sum rate of a downlink through a reconfigurable surface, over its phases and a precoder of unit power."""
    direct = sample_gaussian(random, (user_count, antenna_count), "complex")
    incident = sample_gaussian(random, (phase_count, antenna_count), "complex")
    reflected = sample_gaussian(random, (user_count, phase_count), "complex") / np.sqrt(phase_count)
    is_interference = 1 - np.eye(user_count)

    def cost(x: Point, xp: Any) -> Any:
        powers = xp.abs((direct + (reflected * x[0]) @ incident) @ x[1]) ** 2
        return xp.sum(xp.log((1 + xp.sum(is_interference * powers, axis=1)) / (1 + xp.sum(powers, axis=1))))

    def gradient(x: Point) -> Point:
        channels = direct + (reflected * x[0]) @ incident
        gains = channels @ x[1]
        powers = np.abs(gains) ** 2
        interference = 1 + np.sum(is_interference * powers, axis=1, keepdims=True)
        weights = 2 * gains * (is_interference / interference - 1 / (1 + np.sum(powers, axis=1, keepdims=True)))
        return np.sum(reflected.conj() * (weights @ adjoint(incident @ x[1])), axis=0), adjoint(channels) @ weights

    return Job([("UnitModulus", phase_count), ("ComplexSphere", antenna_count, user_count)], cost, gradient)


NUMPY_JOBS: dict[str, JobFactory] = {
    "joint-diagonalization": make_joint_diagonalization,
    "nonlinear-eigenspace": make_nonlinear_eigenspace,
    "elliptope": make_elliptope,
    "thomson": make_thomson,
    "karcher-mean": make_karcher_mean,
    "procrustes": make_procrustes,
    "ridge-factorization": make_ridge_factorization,
    "subspace": make_subspace,
}
JAX_JOBS: dict[str, JobFactory] = NUMPY_JOBS | {"gaussian-mixture": make_gaussian_mixture}
