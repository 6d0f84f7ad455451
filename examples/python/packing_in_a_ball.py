"""Spreads 19 points in the unit disk by maximizing a soft minimum of their distances."""

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.spatial.distance import pdist, squareform

import ridable

n, temperature = 19, 0.01


def compute_cost_and_gradient(X: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    exponents = -pdist(X, "sqeuclidean") / temperature
    weights = squareform(special.softmax(exponents))
    return temperature * special.logsumexp(exponents), 2 * (weights @ X - weights.sum(axis=1)[:, None] * X)


result = ridable.minimize(ridable.BallRows(n, 2), compute_cost_and_gradient, gradient=True)
print(result, f"minimum distance: {pdist(result.point).min()}", sep="\n")
