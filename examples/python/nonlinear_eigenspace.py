"""The ground state of a one-dimensional Kohn-Sham model: orbitals X that repel through their own density."""

import numpy as np
from numpy.typing import NDArray

import ridable

n, orbital_count, repulsion = 60, 6, 0.1
laplacian = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
coulomb_kernel = repulsion * np.linalg.inv(laplacian)


def compute_energy_and_gradient(X: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    density = np.sum(X**2, axis=1)
    potential = coulomb_kernel @ density
    return np.vdot(X, laplacian @ X) / 2 + density @ potential / 4, laplacian @ X + potential[:, None] * X


result = ridable.minimize(ridable.Grassmann(n, orbital_count), compute_energy_and_gradient, gradient=True)
print(result)
