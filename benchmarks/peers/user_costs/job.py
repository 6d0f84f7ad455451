"""A user's cost, described independently of the library that minimizes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..harness import Array

Point: TypeAlias = Any  # an array, or a tuple of arrays
Factor: TypeAlias = tuple[Any, ...]  # the name of a manifold in ridable, followed by its sizes


@dataclass(frozen=True)
class Job:
    """`cost(x, xp)` uses the array module `xp`, which is NumPy or jax.numpy. The other functions use NumPy."""

    factors: list[Factor]  # several make a product, and a point is then a tuple
    cost: Callable[..., Any]
    gradient: Callable[[Point], Point] | None = None
    hessian: Callable[[Point, Point], Point] | None = None
    preconditioner: Callable[[Point, Point], Point] | None = None


JobFactory: TypeAlias = Callable[[np.random.Generator], Job]


def adjoint(a: Array) -> Array:
    return np.swapaxes(a, -1, -2).conj()


def sample_symmetric(random: np.random.Generator, *shape: int) -> Array:
    a = random.standard_normal((*shape, shape[-1]))
    return (a + adjoint(a)) / np.sqrt(2 * shape[-1])
