"""Recovers a tensor of low multilinear rank from a fifth of its entries, first exact and then noisy."""

from collections.abc import Sequence

import autograd.numpy as np
from numpy.typing import NDArray

import ridable


def expand_tensor(point: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    core, U1, U2, U3 = point
    return np.einsum("ia,ajk->ijk", U1, U2 @ core @ U3.T)


shape, ranks = (20, 18, 16), (2, 3, 4)
random = np.random.default_rng(1)
true_point = [random.standard_normal(size) for size in [ranks, *zip(shape, ranks, strict=True)]]
T = expand_tensor(true_point)
noisy_T = T + 0.1 * random.standard_normal(shape)
is_observed = random.random(shape) < 0.2

result, noisy_result = (
    ridable.minimize(
        ridable.Tucker(shape, ranks),
        lambda point, data: np.sum(is_observed * (expand_tensor(point) - data) ** 2),
        args=(data,),
        autodiff="autograd",
    )
    for data in (T, noisy_T)
)
print(result, noisy_result, sep="\n\n")
