"""The four lowest vibration modes of a string of varying density: stiffness x = eigenvalue mass x."""

import numpy as np
from scipy import sparse

import ridable

n = 100
density = np.random.default_rng(1).uniform(1, 3, n + 1)  # of each linear finite element
stiffness = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
mass = sparse.diags_array([density[1:-1], 2 * (density[:-1] + density[1:]), density[1:-1]], offsets=[-1, 0, 1]) / 6

result = ridable.minimize(
    ridable.GeneralizedGrassmann(mass, 4), lambda X: np.vdot(X, stiffness @ X), lambda X: 2 * (stiffness @ X)
)
eigenvalues = np.linalg.eigvalsh(result.point.T @ stiffness @ result.point)
print(result, eigenvalues, sep="\n")
