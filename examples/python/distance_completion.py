"""Recovers points and their dimension from some squared distances, by raising the Gram matrix's rank until they fit."""

import autograd.numpy as np

import ridable

n = 60
random = np.random.default_rng(1)
positions = random.standard_normal((n, 3))
i, j = np.nonzero(np.triu(random.random((n, n)) < 0.4, 1))
squared_distances = np.sum((positions[i] - positions[j]) ** 2, axis=1)

for rank in range(1, n):
    result = ridable.minimize(
        ridable.FixedRankPsd(n, rank),
        lambda Y: np.mean((np.sum((Y[i] - Y[j]) ** 2, axis=1) - squared_distances) ** 2),
        autodiff="autograd",
    )
    if result.cost < 1e-10:
        break
print(result, f"dimension: {rank}", sep="\n")
