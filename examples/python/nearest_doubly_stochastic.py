"""The doubly stochastic matrix, and the symmetric one, that is nearest to a noisy mixture of permutations."""

import numpy as np

import ridable

n = 20
random = np.random.default_rng(1)
A = np.mean([random.permutation(np.eye(n)) for _ in range(n)], axis=0) + random.standard_normal((n, n)) / (2 * n)

result, symmetric_result = (
    ridable.minimize(manifold, lambda X: np.sum((X - A) ** 2), lambda X: 2 * (X - A))
    for manifold in (ridable.DoublyStochastic(n), ridable.SymmetricStochastic(n))
)
print(result, symmetric_result, sep="\n\n")
