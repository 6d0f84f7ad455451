"""Minimizes <C, X> over positive semidefinite X of unit diagonal, as X = Y Y' (Burer and Monteiro, 2003)."""

import math

import numpy as np

import ridable

n = 100
B = np.random.default_rng(1).standard_normal((n, n))
C = (B + B.T) / 2

# If rank (rank + 1) / 2 > n, every local minimum is global for almost all C.
rank = math.isqrt(2 * n) + 1
result = ridable.minimize(ridable.ObliqueRows(n, rank), lambda Y: np.vdot(Y, C @ Y), lambda Y: 2 * C @ Y)
print(result)
