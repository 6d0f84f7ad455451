"""Phase and Z2 synchronization and community detection: maximizes tr(X'CX) over unit rows.

The relative gap of 1e-12 corresponds to a distance of about 1e-6 from the optimum.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from pymanopt.manifolds import ComplexCircle, Oblique
from scipy import io, sparse

from ..harness import Array, BenchmarkCase, BenchmarkContext, Measurement, sample_gaussian
from ..methods import Evaluation, Method, make_python_baseline, run_to_tolerance, sample_unit_columns

TOLERANCE = 1e-12
POWER_ITERATION_COUNT = 30
INTRA_RATE, INTER_RATE = 12, 2


def make_case(
    context: BenchmarkContext, problem: str, file: str, multiply: Callable[[Array], Array], z: Array, speedup: float
) -> BenchmarkCase:
    """`multiply` applies C to a vector, or to X in Pymanopt's transposed layout."""
    n, is_complex = len(z), np.iscomplexobj(z)
    # At this noise level the optimum has rank one; power iteration from the ground truth finds it.
    for _ in range(POWER_ITERATION_COUNT):
        z = np.sign(multiply(z))
    optimum = np.vdot(z, multiply(z)).real

    def evaluate_model(x: Array) -> Evaluation:
        product = multiply(x)
        return Evaluation(-float(np.vdot(x, product).real) / 2, lambda: -product, lambda v: -multiply(v))

    def compute_relative_gap(x: Array) -> float:
        return abs(1 + 2 * evaluate_model(x).cost / optimum)

    def compute_error(point: Array) -> float:
        rows = point.reshape(n, -1)
        return compute_relative_gap(np.squeeze(rows.T / np.linalg.norm(rows, axis=1)))

    def solve_baseline(method: Method, seed: int) -> Measurement:
        x = sample_unit_columns(seed, 2, n)
        manifold, start = (ComplexCircle(n), x[0] + 1j * x[1]) if is_complex else (Oblique(2, n), x)
        run = run_to_tolerance(method, manifold, evaluate_model, start, compute_relative_gap, TOLERANCE)
        return replace(run, solution=run.solution.T)

    solve_ridable = context.make_cli_solver(problem, file, array_name="point")
    return BenchmarkCase(solve_ridable, [make_python_baseline(speedup, solve_baseline)], compute_error, TOLERANCE)


def make_dense_case(problem: str, field: str, n: int, speedup: float, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng([n, 1])
    z = np.sign(sample_gaussian(random, n, field))
    noise = np.triu(sample_gaussian(random, (n, n), field), 1)
    c = np.outer(z, z.conj()) + 0.15 * np.sqrt(n) * (noise + noise.conj().T)
    # Two products with a vector are faster than one with a matrix of two rows.
    return make_case(context, problem, context.save("c", c), partial(np.matvec, c), z, speedup)


def make_community_case(n: int, speedup: float, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng([n, 2])
    z = random.permutation(np.resize([1.0, -1.0], n))
    i, j = sparse.random_array((n, n), density=INTRA_RATE * np.log(n) / n, rng=random).coords
    mask = (i < j) & ((z[i] == z[j]) | (random.random(len(i)) < INTER_RATE / INTRA_RATE))
    triangle = sparse.csr_array((np.ones(mask.sum()), (i[mask], j[mask])), shape=(n, n))
    weights = triangle + triangle.T
    io.mmwrite(context.directory / "graph.mtx", weights, symmetry="symmetric")
    mean = weights.sum() / n**2

    def multiply(x: Array) -> Array:
        sums = np.array([weights @ row for row in x]) if x.ndim == 2 else weights @ x
        return sums - mean * x.sum(axis=-1, keepdims=True)

    return make_case(context, "community:centering=uniform", "graph.mtx", multiply, z, speedup)


CASES = {
    "phase-200": partial(make_dense_case, "phase-sync", "complex", 200, 10),
    "phase-large-1500": partial(make_dense_case, "phase-sync", "complex", 1500, 3),
    "z2-200": partial(make_dense_case, "z2-sync", "real", 200, 10),
    "z2-large-2000": partial(make_dense_case, "z2-sync", "real", 2000, 3),
    "community-200": partial(make_community_case, 200, 10),
    "community-large-20000": partial(make_community_case, 20_000, 3),
}
