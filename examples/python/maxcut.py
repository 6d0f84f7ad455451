"""A large cut of a graph, by Goemans and Williamson's relaxation. `ridable.solve("maxcut", weights)` is built in."""

import math

import numpy as np
from scipy.sparse import csgraph

import ridable

n = 20
random = np.random.default_rng(1)
weights = np.triu(random.random((n, n)) < 0.3, 1).astype(float)
weights += weights.T
L = csgraph.laplacian(weights)

rank = math.isqrt(2 * n) + 1
result = ridable.minimize(ridable.ObliqueRows(n, rank), lambda Y: -np.vdot(Y, L @ Y) / 4, lambda Y: -L @ Y / 2)

# Each random hyperplane splits the rows of Y into two sides.
sides = max(np.sign(random.standard_normal((100, rank)) @ result.point.T), key=lambda x: x @ L @ x)
print(result, f"cut: {sides @ L @ sides / 4}, upper bound: {-result.cost}", sep="\n")
