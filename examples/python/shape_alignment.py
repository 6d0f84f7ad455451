"""Generalized Procrustes analysis: a mean shape, and the rotation that maps it to each noisy copy."""

import autograd.numpy as np
from scipy.stats import special_ortho_group

import ridable

copy_count, landmark_count = 20, 12
random = np.random.default_rng(1)
true_shape = random.standard_normal((3, landmark_count))
copies = special_ortho_group.rvs(3, copy_count, random) @ true_shape
copies += 0.1 * random.standard_normal(copies.shape)

manifold = ridable.Product(
    ridable.Power(ridable.SpecialOrthogonal(3), copy_count), ridable.Euclidean(3, landmark_count)
)
result = ridable.minimize(manifold, lambda p: np.sum((p[0] @ p[1] - copies) ** 2), autodiff="autograd")
rotations, shape = result.point
print(result)
