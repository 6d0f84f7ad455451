"""Minimizes <C, X> over Hermitian positive semidefinite X of unit diagonal, as X = Y Y*."""

import math

import numpy as np

import ridable

n = 80
B = np.random.default_rng(1).standard_normal((n, n, 2)) @ [1, 1j]
C = (B + B.conj().T) / 2

# If rank^2 > n, every local minimum is global for almost all C.
rank = math.isqrt(n) + 1
result = ridable.minimize(ridable.ComplexObliqueRows(n, rank), lambda Y: np.vdot(Y, C @ Y).real, lambda Y: 2 * C @ Y)
print(result)
