"""Two principal components with few nonzero loadings, from an l1 penalty."""

import numpy as np

import ridable

sample_count, feature_count = 200, 50
random = np.random.default_rng(1)
samples = random.standard_normal((sample_count, feature_count))
samples[:, :5] += 3 * random.standard_normal((sample_count, 1))
samples[:, 5:10] += 2 * random.standard_normal((sample_count, 1))
A = np.cov(samples, rowvar=False)
l1_weight = 4

result = ridable.minimize(
    ridable.Stiefel(feature_count, 2),
    lambda X: -np.vdot(X, A @ X),
    lambda X: -2 * A @ X,
    penalty=ridable.L1Penalty(l1_weight),
    start=np.linalg.eigh(A)[1][:, -2:],  # The penalty creates local minima, so start from the dense components.
)
print(result, *(np.flatnonzero(component) for component in result.point.T), sep="\n")
