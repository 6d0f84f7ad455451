"""The manifolds that Pymanopt lacks, as far as its solvers use them."""

import numpy as np
from pymanopt import manifolds

from ..harness import Array
from .charts import CHARTS
from .job import adjoint


class ComplexStiefel(manifolds.manifold.RiemannianSubmanifold):  # type: ignore[misc]
    """It also replaces Pymanopt's UnitaryGroup, on which conjugate gradients stop far from a minimum."""

    def __init__(self, n: int, p: int | None = None, k: int = 1) -> None:
        super().__init__("ComplexStiefel", k * (p or n) * (2 * n - (p or n)))

    def inner_product(self, x: Array, u: Array, v: Array) -> float:
        return float(np.vdot(u, v).real)

    def norm(self, x: Array, v: Array) -> float:
        return float(np.linalg.norm(v))

    def projection(self, x: Array, v: Array) -> Array:
        product = adjoint(x) @ v
        return v - x @ (product + adjoint(product)) / 2

    def retraction(self, x: Array, v: Array) -> Array:
        return CHARTS["ComplexStiefel"][0](x + v)[0]

    def transport(self, x: Array, y: Array, v: Array) -> Array:
        return self.projection(y, v)

    random_point = random_tangent_vector = zero_vector = None


class ComplexSphere(ComplexStiefel):
    def projection(self, x: Array, v: Array) -> Array:
        return v - np.vdot(x, v).real * x

    def retraction(self, x: Array, v: Array) -> Array:
        return (x + v) / np.linalg.norm(x + v)


class Simplex(manifolds.manifold.Manifold):  # type: ignore[misc]
    """The simplex with Fisher's metric, which Pymanopt lacks."""

    def __init__(self, n: int) -> None:
        super().__init__("Simplex", n - 1)

    def inner_product(self, x: Array, u: Array, v: Array) -> float:
        return float(np.sum(u * v / x))

    def norm(self, x: Array, v: Array) -> float:
        return float(np.sqrt(self.inner_product(x, v, v)))

    def projection(self, x: Array, v: Array) -> Array:
        return v - v.sum() * x

    def euclidean_to_riemannian_gradient(self, x: Array, g: Array) -> Array:
        return self.projection(x, x * g)

    def euclidean_to_riemannian_hessian(self, x: Array, g: Array, h: Array, v: Array) -> Array:
        return self.projection(x, x * h + v * (g - x @ g) / 2)

    def retraction(self, x: Array, v: Array) -> Array:
        return CHARTS["Simplex"][0](np.log(x) + v / x)[0]

    def transport(self, x: Array, y: Array, v: Array) -> Array:
        return self.projection(y, v)

    def zero_vector(self, x: Array) -> Array:
        return np.zeros_like(x)

    to_tangent_space = projection
    typical_dist = 1.0
    random_point = random_tangent_vector = None
