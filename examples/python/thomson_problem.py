"""The minimum Coulomb energy of 12 charges on a sphere. The gradient is left to finite differences."""

import numpy as np
from scipy.spatial.distance import pdist

import ridable

n = 12
result = ridable.minimize(ridable.ObliqueRows(n, 3), lambda X: np.sum(1 / pdist(X)))
print(result)
