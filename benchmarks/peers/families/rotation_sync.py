"""Rotation synchronization on public pose graphs with unit weights, to a relative gap of 1e-6."""

from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import pymanopt
from pymanopt.manifolds import Stiefel
from pymanopt.optimizers import TrustRegions
from scipy import sparse
from scipy.spatial.transform import Rotation

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement

OPTIMA = {
    "smallGrid3D": 38.79808581,
    "CSAIL": 0.005250678595,
    "intel": 0.02407153909,
    "parking-garage": 0.002583677948,
    "sphere2500": 8.865715229,
}
MAX_SECONDS = 30


def read_edges(file: Path) -> tuple[Array, Array, Array]:
    lines = file.read_text().splitlines()
    edges = np.array([line.split()[1:] for line in lines if line.startswith("EDGE")], dtype=float)
    i, j = edges[:, :2].astype(int).T
    if edges.shape[1] == 11:
        return i, j, Rotation.from_rotvec(np.outer(edges[:, 4], [0, 0, 1])).as_matrix()[:, :2, :2]
    return i, j, Rotation.from_quat(edges[:, 5:9]).as_matrix()


def round_to_rotations(x: Array) -> Array:
    d = x.shape[2]
    _, axes = np.linalg.eigh(np.einsum("npd,nqd->pq", x, x))
    u, _, vt = np.linalg.svd(axes[:, -d:].T @ x)
    return u @ vt


def solve_pymanopt(i: Array, j: Array, rotations: Array, seed: int) -> Measurement:
    """Runs the trust-region method on the relaxation of rank d + 2, from a random start."""
    start_time = perf_counter()
    n, d = max(i.max(), j.max()) + 1, rotations.shape[1]
    edges = np.arange(len(i) + 1)
    blocks = (np.broadcast_to(np.eye(d), rotations.shape), j), (rotations.transpose(0, 2, 1), i)
    heads, tails = (sparse.bsr_array((*b, edges), (d * len(i), d * n)).tocsr() for b in blocks)
    incidence = heads - tails
    doubled_laplacian = (2 * incidence.T @ incidence).tocsr()
    product_count = 0

    def stack_blocks(x: Array) -> Array:
        return x.transpose(0, 2, 1).reshape(n * d, -1)

    def cost(x: Array) -> float:
        return float(np.square(incidence @ stack_blocks(x)).sum())

    def gradient(x: Array) -> Array:
        nonlocal product_count
        product_count += 1
        product: Array = doubled_laplacian @ stack_blocks(x)
        return product.reshape(n, d, -1).transpose(0, 2, 1)

    manifold = Stiefel(d + 2, d, k=n, retraction="polar")
    wrap = pymanopt.function.numpy(manifold)
    gradient_cache: list[Array] = []  # last point and its gradient, reused by Hessian products

    def riemannian_gradient(x: Array) -> Array:
        gradient_cache[:] = x, gradient(x)
        return np.asarray(manifold.projection(*gradient_cache))

    def riemannian_hessian(x: Array, v: Array) -> Array:
        g = gradient_cache[1] if gradient_cache[0] is x else gradient(x)
        return np.asarray(manifold.euclidean_to_riemannian_hessian(x, g, gradient(v), v))

    problem = pymanopt.Problem(
        manifold, wrap(cost), riemannian_gradient=wrap(riemannian_gradient), riemannian_hessian=wrap(riemannian_hessian)
    )
    start, _ = np.linalg.qr(np.random.default_rng(seed).standard_normal((n, d + 2, d)))
    optimizer = TrustRegions(max_time=MAX_SECONDS, verbosity=0)
    x = optimizer.run(problem, initial_point=start).point
    return Measurement(round_to_rotations(x), perf_counter() - start_time, product_count)


def make_case(name: str, context: BenchmarkContext) -> BenchmarkCase:
    file = context.find_data_file(f"poses/{name}.g2o").resolve()
    i, j, rotations = read_edges(file)
    return BenchmarkCase(
        context.make_cli_solver("rotation-sync:weights=unit", str(file)),
        [Baseline("Pymanopt", 10, {"trust regions": partial(solve_pymanopt, i, j, rotations)})],
        lambda r: float(abs(np.square(r[j] - r[i] @ rotations).sum() / OPTIMA[name] - 1)),
        1e-6,
    )


CASES = {name: partial(make_case, name) for name in OPTIMA}
