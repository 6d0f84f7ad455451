"""Unconstrained parametrizations, with which SciPy minimizes on a manifold.

A chart takes an array y and returns the point x, with the function that converts a gradient in x to one in y.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from ..harness import Array
from .job import adjoint

Chart: TypeAlias = Callable[[Array], tuple[Array, Callable[[Array], Array]]]


def apply_identity(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    return y, lambda g: g


def normalize_columns(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    norms = np.sqrt(np.sum((y * y.conj()).real, axis=0))
    x = y / norms
    return x, lambda g: (g - x * np.sum((x.conj() * g).real, axis=0)) / norms


def normalize_array(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    norm = np.linalg.norm(y)
    x = y / norm
    return x, lambda g: (g - np.vdot(x, g).real * x) / norm


def orthonormalize_columns(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    """The QR factorization, by Cholesky's."""
    inverse_factor = np.linalg.inv(np.linalg.cholesky(adjoint(y) @ y))
    x = y @ adjoint(inverse_factor)

    def pull_back(g: Array) -> Array:
        upper = np.triu(adjoint(x) @ g)
        return (g - x @ (upper + adjoint(upper) - upper.real * np.eye(upper.shape[-1]))) @ inverse_factor

    return x, pull_back


def convert_quaternions(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Each row of `y` is a quaternion (x, y, z, w) of any norm."""
    x = Rotation.from_quat(y).as_matrix()

    def pull_back(g: Array) -> Array:
        m = g @ adjoint(x)
        torques = (m - adjoint(m))[:, [2, 0, 1], [1, 2, 0]] * (2 / np.sum(y * y, axis=1, keepdims=True))
        vectors = y[:, 3:] * torques + np.cross(torques, y[:, :3])
        return np.column_stack([vectors, -np.sum(torques * y[:, :3], axis=1)])

    return x, pull_back


def multiply_factors(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    return y @ adjoint(y), lambda g: (g + adjoint(g)) @ y


def apply_softmax(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    x = np.exp(y - y.max())
    x /= x.sum()
    return x, lambda g: x * (g - x @ g)


def apply_phases(y: Array) -> tuple[Array, Callable[[Array], Array]]:
    x = np.exp(1j * y)
    return x, lambda g: (x.conj() * g).imag


# The chart for each manifold, and its inverse.
CHARTS: dict[str, tuple[Chart, Callable[[Array], Array]]] = {
    "Euclidean": (apply_identity, np.asarray),
    "SymmetricPositiveDefinite": (multiply_factors, np.linalg.cholesky),
    "Simplex": (apply_softmax, np.log),
    "UnitModulus": (apply_phases, np.angle),
    "Oblique": (normalize_columns, np.asarray),
    **dict.fromkeys(["Sphere", "ComplexSphere"], (normalize_array, np.asarray)),
    **dict.fromkeys(
        ["Stiefel", "ComplexStiefel", "Grassmann", "SpecialOrthogonal", "Unitary"], (orthonormalize_columns, np.asarray)
    ),
}


def select_chart(name: str, *sizes: int) -> tuple[Chart, Callable[[Array], Array]]:
    # Among many small QR factorizations, some step passes through a singular matrix to a reflection.
    if name == "SpecialOrthogonal" and len(sizes) == 2 and sizes[0] == 3:
        return convert_quaternions, lambda x: Rotation.from_matrix(x).as_quat()
    return CHARTS[name]
