"""The 2 x 2 gains J_p of a radio interferometer's stations, from noisy correlations J_p J_q* between distinct ones."""

import numpy as np
from numpy.typing import NDArray

import ridable

station_count = 8
n = 2 * station_count
random = np.random.default_rng(1)
true_gains = random.standard_normal((n, 2, 2)) @ [1, 1j]
noise = 0.01 * random.standard_normal((n, n, 2)) @ [1, 1j]
correlations = true_gains @ true_gains.conj().T + noise + noise.conj().T
is_observed = np.kron(1 - np.eye(station_count), np.ones((2, 2)))


def compute_cost_and_gradient(J: NDArray[np.complex128]) -> tuple[float, NDArray[np.complex128]]:
    residuals = is_observed * (J @ J.conj().T - correlations)
    return np.vdot(residuals, residuals).real, 4 * residuals @ J


result = ridable.minimize(ridable.ComplexFixedRankPsd(n, 2), compute_cost_and_gradient, gradient=True)
print(result)
