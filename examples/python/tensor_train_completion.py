"""Recovers a tensor of low tensor-train rank from a third of its entries. The variables are the train's cores."""

from collections.abc import Sequence
from functools import reduce

import autograd.numpy as np
from numpy.typing import NDArray

import ridable


def contract_cores(cores: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    return reduce(lambda left, right: np.tensordot(left, right, 1), cores)


n, rank = 8, 2
shapes = [(n, rank), (rank, n, rank), (rank, n, rank), (rank, n)]
random = np.random.default_rng(1)
T = contract_cores([random.standard_normal(shape) for shape in shapes])
is_observed = random.random(T.shape) < 1 / 3

result = ridable.minimize(
    ridable.Product(*map(ridable.Euclidean, shapes)),
    lambda cores: np.sum((contract_cores(cores) - T)[is_observed] ** 2),
    autodiff="autograd",
)
print(result)
