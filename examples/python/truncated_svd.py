"""A matrix's four largest singular values, from the pair of subspaces U and V that maximizes |U'AV|."""

import autograd.numpy as np

import ridable

m, n, rank = 70, 50, 4
A = np.random.default_rng(1).standard_normal((m, n))

manifold = ridable.Product(ridable.Grassmann(m, rank), ridable.Grassmann(n, rank))
result = ridable.minimize(manifold, lambda p: -np.sum((p[0].T @ A @ p[1]) ** 2), autodiff="autograd")
U, V = result.point
singular_values = np.linalg.svd(U.T @ A @ V, compute_uv=False)
print(result, singular_values, sep="\n")
