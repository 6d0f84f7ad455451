"""Recovers points from the directions between them, a tenth of which are random (Hand, Lee and Voroninski, 2015)."""

import autograd.numpy as np
from numpy.typing import NDArray

import ridable

n = 30
random = np.random.default_rng(1)
positions = random.standard_normal((n, 3))
i, j = np.nonzero(np.triu(random.random((n, n)) < 0.6, 1))
incidence = np.eye(n)[i] - np.eye(n)[j]
directions = np.where(random.random((len(i), 1)) < 0.1, random.standard_normal((len(i), 3)), incidence @ positions)
directions /= np.linalg.norm(directions, axis=1, keepdims=True)

# One equation fixes the scale, and three fix the centroid.
manifold = ridable.AffineSubspace([incidence.T @ directions, *np.ones((n, 1)) * np.eye(3)[:, None]], [len(i), 0, 0, 0])


def sum_deviations(X: NDArray[np.float64], smoothing: float) -> float:
    return np.sum(np.sqrt(np.sum(np.cross(incidence @ X, directions) ** 2, axis=1) + smoothing**2))


X = None
for smoothing in (1, 1e-2, 1e-4, 1e-6):
    result = ridable.minimize(manifold, sum_deviations, args=(smoothing,), start=X, autodiff="autograd")
    X = result.point
print(result)
