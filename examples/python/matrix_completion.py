"""Recovers a matrix of rank four from a quarter of its entries."""

import autograd.numpy as np

import ridable

m, n, rank = 100, 120, 4
random = np.random.default_rng(1)
A = random.standard_normal((m, rank)) @ random.standard_normal((rank, n))
i, j = np.nonzero(random.random((m, n)) < 0.25)
entries = A[i, j]

result = ridable.minimize(
    ridable.FixedRank(m, n, rank),
    lambda p: np.sum((np.sum(p[0][i] * p[1][j], axis=1) - entries) ** 2),
    autodiff="autograd",
)
L, R = result.point
print(result)
