"""For each of five estimates of a camera pair's epipolar constraint, the nearest essential matrix."""

import numpy as np

import ridable

pair_count = 5
A = np.random.default_rng(1).standard_normal((pair_count, 3, 3))

manifold = ridable.Power(ridable.Essential(), pair_count)
result = ridable.minimize(manifold, lambda E: np.sum((E - A) ** 2), lambda E: 2 * (E - A))
print(result)
