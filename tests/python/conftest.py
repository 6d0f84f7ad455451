import os

import numpy as np
import pytest

import ridable

# A second host device substitutes for a GPU. On a real one, JAX must leave memory for PyTorch and for other tests.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def symmetric_matrix(random):
    square = random.standard_normal((12, 12))
    return square + square.T


@pytest.fixture
def rayleigh():
    """A Rayleigh quotient with critical points +-e_i, of costs -1, -2 and -3."""
    a = np.diag([1.0, 2, 3])
    return ridable.Problem(ridable.Sphere(3), lambda x: -x @ a @ x, lambda x: -2 * a @ x)
