"""The subspace of a Hermitian matrix's four largest eigenvalues."""

import numpy as np

import ridable

n = 100
B = np.random.default_rng(1).standard_normal((n, n, 2)) @ [1, 1j]
A = (B + B.conj().T) / 2

result = ridable.minimize(ridable.ComplexGrassmann(n, 4), lambda X: -np.vdot(X, A @ X).real, lambda X: -2 * A @ X)
print(result)
