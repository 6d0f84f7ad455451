"""The Karcher mean of covariance matrices, which minimizes the sum of squared affine-invariant distances."""

import autograd.numpy as np
from numpy.typing import NDArray

import ridable

matrix_count, n = 30, 6
samples = np.random.default_rng(1).standard_normal((matrix_count, n, 2 * n))
covariances = samples @ samples.mT / (2 * n)
whitening = np.linalg.inv(np.linalg.cholesky(covariances))


def sum_squared_distances(X: NDArray[np.float64]) -> float:
    eigenvalues, _ = np.linalg.eigh(whitening @ X @ whitening.mT)
    return np.sum(np.log(eigenvalues) ** 2)


result = ridable.minimize(ridable.SymmetricPositiveDefinite(n), sum_squared_distances, autodiff="autograd")
print(result)
