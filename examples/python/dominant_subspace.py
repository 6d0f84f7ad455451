"""The subspace of a symmetric matrix's three largest eigenvalues."""

import numpy as np

import ridable

B = np.random.default_rng(1).standard_normal((128, 128))
A = (B + B.T) / 2

result = ridable.minimize(
    ridable.Grassmann(128, 3),
    cost=lambda X: -np.trace(X.T @ A @ X),
    gradient=lambda X: -2 * A @ X,
    hessian=lambda X, V: -2 * A @ V,
)
print(result)
