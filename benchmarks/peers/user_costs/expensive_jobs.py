"""Costs with a gradient and no Hessian, as when each evaluation is a simulation. Their call counts are compared."""

from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.stats import unitary_group

from ..harness import Array, sample_gaussian
from .job import Job, JobFactory, adjoint


def make_nearest_correlation(random: np.random.Generator, n: int = 200, rank: int = 10) -> Job:
    """The correlations of forward rates, which decay with the difference of their maturities."""
    maturities = np.sort(random.uniform(0, 30, n))
    c = 0.3 + 0.7 * np.exp(-0.2 * np.abs(maturities[:, None] - maturities))
    return Job([("Oblique", rank, n)], lambda y, xp: xp.sum((y.T @ y - c) ** 2) / 4, lambda y: y @ (y.T @ y - c))


def make_quantum_channel(random: np.random.Generator, d: int = 4, rank: int = 4, count: int = 600) -> Job:
    """Fits stacked Kraus operators to noisy probabilities of `count` pairs of a state and a measurement."""
    states, effects = (sample_gaussian(random, (count, d), "complex") / np.sqrt(d) for _ in range(2))
    design = (effects.conj()[:, :, None] * states[:, None, :]).reshape(count, -1)

    def compute_amplitudes(x: Array) -> Array:
        return design @ x.reshape(rank, -1).T

    truth = unitary_group.rvs(rank * d, random_state=random)[:, :d]
    probabilities = np.sum(np.abs(compute_amplitudes(truth)) ** 2, axis=1) + 0.01 * random.standard_normal(count)

    def cost(x: Array, xp: Any) -> Any:
        return xp.sum((xp.sum(xp.abs(compute_amplitudes(x)) ** 2, axis=1) - probabilities) ** 2) / 4

    def gradient(x: Array) -> Array:
        amplitudes = compute_amplitudes(x)
        errors = np.sum(np.abs(amplitudes) ** 2, axis=1) - probabilities
        return ((errors * amplitudes.T) @ design.conj()).reshape(x.shape)

    return Job([("ComplexStiefel", rank * d, d)], cost, gradient)


def make_circuit(random: np.random.Generator, qubit_count: int = 4, gate_count: int = 20) -> Job:
    """Fits two-qubit gates in a brick pattern to the evolution of a random Hamiltonian."""
    size = 2**qubit_count
    offsets = [[*range(0, qubit_count - 1, 2), *range(1, qubit_count - 1, 2)] for _ in range(gate_count)]
    first_qubits = [offset for layer in offsets for offset in layer][:gate_count]
    target = unitary_group.rvs(size, random_state=random)

    def apply_gate(gate: Array, index: int, u: Array) -> Array:
        return (gate @ u.reshape(2 ** first_qubits[index], 4, -1)).reshape(size, size)

    def compute_prefixes(x: Array) -> list[Array]:
        prefixes = [np.eye(size, dtype=complex)]
        for index, gate in enumerate(x):
            prefixes.append(apply_gate(gate, index, prefixes[-1]))
        return prefixes

    def gradient(x: Array) -> Array:
        prefixes, suffix, out = compute_prefixes(x), -target / size, np.empty_like(x)
        for index in reversed(range(gate_count)):
            shape = (2 ** first_qubits[index], 4, -1)
            out[index] = np.sum(suffix.reshape(shape) @ adjoint(prefixes[index].reshape(shape)), axis=0)
            suffix = apply_gate(adjoint(x[index]), index, suffix)
        return out

    return Job(
        [("Unitary", 4, gate_count)], lambda x, xp: 1 - xp.vdot(target, compute_prefixes(x)[-1]).real / size, gradient
    )


def make_hartree(random: np.random.Generator, n: int = 1000, k: int = 6) -> Job:
    """Electrons on a line among random nuclei, with a softened Coulomb potential and the kinetic preconditioner."""
    grid, spacing = np.linspace(-15, 15, n, retstep=True)
    coulomb = 1 / np.sqrt(1 + (grid[:, None] - grid) ** 2)
    external = -2 * np.sum(1 / np.sqrt(1 + (grid[:, None] - random.uniform(-6, 6, k)) ** 2), axis=1)
    factor = cholesky_banded(np.array([[-0.5 / spacing**2], [1 / spacing**2 + 1]]) * np.ones(n))

    def apply_kinetic(x: Array) -> Array:
        return -np.diff(x, 2, axis=0, prepend=0, append=0) / (2 * spacing**2)

    def cost(x: Array, xp: Any) -> Any:
        density = xp.sum(x * x, axis=1)
        return xp.sum(x * apply_kinetic(x)) + density @ (external + coulomb @ density / 2)

    def gradient(x: Array) -> Array:
        return 2 * (apply_kinetic(x) + (external + coulomb @ np.sum(x * x, axis=1))[:, None] * x)

    return Job([("Grassmann", n, k)], cost, gradient, preconditioner=lambda x, v: cho_solve_banded((factor, False), v))


def sample_heavy_tails(random: np.random.Generator, d: int = 20, count: int = 500) -> Array:
    return random.standard_normal((d, d)) @ random.standard_normal((d, count)) / random.chisquare(2, count) ** 0.5


def make_tyler(samples: Array) -> Job:
    """Tyler's estimator of scatter, which is defined up to a factor."""
    d, count = samples.shape

    def cost(x: Array, xp: Any) -> Any:
        return d * xp.mean(xp.log(xp.sum(samples * xp.linalg.solve(x, samples), axis=0))) + xp.linalg.slogdet(x)[1]

    def gradient(x: Array) -> Array:
        inverse = np.linalg.inv(x)
        whitened = inverse @ samples
        return inverse - d / count * (whitened / np.sum(samples * whitened, axis=0)) @ whitened.T

    return Job([("SymmetricPositiveDefinite", d)], cost, gradient)


JOBS: dict[str, JobFactory] = {
    "nearest-correlation": make_nearest_correlation,
    "quantum-channel": make_quantum_channel,
    "circuit": make_circuit,
    "hartree": make_hartree,
}
