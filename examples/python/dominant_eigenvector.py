"""The eigenvector of a symmetric matrix's largest eigenvalue."""

import numpy as np

import ridable

B = np.random.default_rng(1).standard_normal((128, 128))
A = (B + B.T) / 2

result = ridable.minimize(ridable.Sphere(128), lambda x: -x @ A @ x, lambda x: -2 * A @ x)
print(result)
