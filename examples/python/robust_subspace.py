"""Robust PCA: the plane with the least sum of distances to samples, of which a third are outliers."""

import autograd.numpy as np
from numpy.typing import NDArray

import ridable

inlier_count, outlier_count, n = 100, 50, 10
random = np.random.default_rng(1)
true_basis, _ = np.linalg.qr(random.standard_normal((n, 2)))
inliers = random.standard_normal((inlier_count, 2)) @ true_basis.T
samples = np.vstack([inliers, random.standard_normal((outlier_count, n))])


def sum_distances(U: NDArray[np.float64], smoothing: float) -> float:
    return np.sum(np.sqrt(np.sum((samples - samples @ U @ U.T) ** 2, axis=1) + smoothing**2))


basis = None
for smoothing in (1, 1e-2, 1e-4, 1e-6):
    result = ridable.minimize(
        ridable.Grassmann(n, 2), sum_distances, args=(smoothing,), start=basis, autodiff="autograd"
    )
    basis = result.point
print(result)
