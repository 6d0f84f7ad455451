"""The principal subspace of many samples, from the gradients of mini-batches alone."""

import numpy as np
from numpy.typing import NDArray

import ridable

sample_count, feature_count = 5000, 40
samples = np.random.default_rng(1).standard_normal((sample_count, feature_count))
samples[:, :3] *= [6, 4, 3]


def compute_batch_gradient(X: NDArray[np.float64], indices: NDArray[np.intp]) -> NDArray[np.float64]:
    batch = samples[indices]
    return -2 * batch.T @ (batch @ X) / len(batch)


result = ridable.minimize(
    ridable.Grassmann(feature_count, 3),
    lambda X: -np.sum((samples @ X) ** 2) / sample_count,
    mini_batches=(sample_count, compute_batch_gradient),
)
print(result)
