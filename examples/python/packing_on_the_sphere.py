"""Packs 24 points on the sphere by minimizing the log-sum-exp of their pairwise cosines."""

import autograd.numpy as np
from numpy.typing import NDArray

import ridable

pairs = np.triu_indices(24, 1)
temperature = 0.005


def cost(X: NDArray[np.float64]) -> float:
    cosines = (X @ X.T)[pairs]
    max_cosine = np.max(cosines)
    return max_cosine + temperature * np.log(np.sum(np.exp((cosines - max_cosine) / temperature)))


result = ridable.minimize(ridable.ObliqueRows(24, 3), cost, autodiff="autograd")
print(result)
