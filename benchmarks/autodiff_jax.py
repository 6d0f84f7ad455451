"""Times jitted JAX, in float64 on one core, on the matrix costs of autodiff.cpp. Prints medians in microseconds.

A Hessian product is the faster of forward over reverse and of the gradient's linearization, which shares work.
"""

import os
import statistics
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# XLA creates its threads at the first computation, and they inherit this affinity.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
generator = np.random.default_rng(1)


def make_normal(*shape: int) -> Any:
    return jnp.asarray(generator.normal(size=shape))


def compute_intensity_error(z: Any, a: Any) -> Any:
    field = a @ z
    return jnp.sum((field.real**2 + field.imag**2 - 1) ** 2)


def compute_gaussian_likelihood(x: Any, s: Any) -> Any:
    lower = jnp.linalg.cholesky(x)
    return 2 * jnp.log(jnp.diag(lower)).sum() + jnp.trace(jax.scipy.linalg.cho_solve((lower, True), s))


def make_cases() -> Iterator[tuple[str, Callable[[Any, Any], Any], Any, Any]]:
    """Yields the name, the cost, the point and the data."""
    for n, k in ((200, 10), (1000, 50), (1000, 3), (1000, 1)):
        data = make_normal(n, n), jnp.arange(1.0, k + 1)
        yield f"Brockett/{n}/{k}", lambda x, d: jnp.sum(x * (d[0] @ x) * d[1]), make_normal(n, k), data
    for n, k in ((200, 10), (500, 1)):
        data = make_normal(2 * n, n), make_normal(2 * n, k)
        yield f"LeastSquares/{n}/{k}", lambda x, d: jnp.sum((d[0] @ x - d[1]) ** 2), make_normal(n, k), data
    for n, m in ((10, 10000), (50, 2000)):
        point = make_normal(n, n) / n**0.5
        yield f"LogCosh/{n}/{m}", lambda w, y: jnp.log(jnp.cosh(w.T @ y)).sum(), point, make_normal(n, m)
    point = make_normal(100) / 10
    yield "Logistic/100/5000", lambda x, a: jnp.log(1 + jnp.exp(-(a @ x))).sum(), point, make_normal(5000, 100)
    matrix = make_normal(1024, 128) + 1j * make_normal(1024, 128)
    yield "PhaseRetrieval/128/1024", compute_intensity_error, make_normal(128) + 1j * make_normal(128), matrix
    point, covariance = (samples @ samples.T for samples in make_normal(2, 60, 200))
    yield "GaussianLikelihood/60/200", compute_gaussian_likelihood, point, covariance
    data = make_normal(300, 300), make_normal(300, 300)
    point = make_normal(2, 300, 8)
    yield "WeightedLowRank/300/8", lambda x, d: jnp.sum((d[0] * (x[0] @ x[1].T - d[1])) ** 2), point, data


def time_jitted(function: Callable[..., Any], *arguments: Any) -> float:
    jitted = jax.jit(function)
    times = timeit.repeat(lambda: jax.block_until_ready(jitted(*arguments)), number=1, repeat=51)
    return 1e6 * statistics.median(times)


def time_derivatives(cost: Callable[[Any, Any], Any], x: Any, data: Any) -> tuple[float, float]:
    def multiply_hessian(x: Any, v: Any, data: Any) -> Any:
        return jax.jvp(lambda y: jax.grad(cost)(y, data), (x,), (v,))[1]

    v = make_normal(*x.shape).astype(x.dtype)
    linearization = jax.linearize(lambda y: jax.grad(cost)(y, data), x)[1]
    hessian_time = min(time_jitted(multiply_hessian, x, v, data), time_jitted(lambda f, v: f(v), linearization, v))
    return time_jitted(jax.value_and_grad(cost), x, data), hessian_time


if __name__ == "__main__":
    for name, *case in make_cases():
        print("{:28} gradient {:8.0f}   Hessian product {:8.0f}".format(name, *time_derivatives(*case)))
