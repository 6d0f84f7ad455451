"""Extreme eigenpairs against the specialized eigensolvers, to a residual of 1e-8 relative to each eigenvalue."""

from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
from scipy import io, linalg, sparse
from scipy.linalg.blas import dsymv
from scipy.sparse.linalg import LinearOperator, eigsh

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement, SolveFunction

TOLERANCE = 1e-8
DENSE_SIZE = 2000

Matrix: TypeAlias = Any  # a dense array, or a sparse CSR array
Eigensolver: TypeAlias = Callable[[Array], tuple[Array, Array]]  # takes a start vector


def make_operator(a: Matrix) -> Matrix:
    # dsymv reads only one triangle; a.T is in Fortran order, which avoids a copy.
    return a if sparse.issparse(a) else LinearOperator(a.shape, partial(dsymv, 1.0, a.T), dtype=float)


def list_eigensolvers(a: Matrix, k: int, which: str, is_factored: bool) -> dict[str, Eigensolver]:
    """`is_factored` selects shift-invert or polynomial methods, since the other kind takes many times as long."""
    n = a.shape[0]
    end = "SA" if which == "smallest" else "LA"
    solvers: dict[str, Eigensolver] = {}
    if is_factored:
        matrix = a.tocsc() if sparse.issparse(a) else a
        solvers["shift-invert"] = lambda start: eigsh(matrix, k, sigma=-1e-8, v0=start, tol=TOLERANCE)
    else:
        run_arpack = partial(eigsh, make_operator(a), k, which=end, tol=TOLERANCE)
        solvers["ARPACK"] = lambda start: run_arpack(v0=start)
        solvers["ARPACK, larger basis"] = lambda start: run_arpack(v0=start, ncv=3 * k + 30)
    if not is_factored and find_spec("primme"):
        # PRIMME's tolerance is relative to the matrix norm.
        tolerance = TOLERANCE / (100 if which == "smallest" else 1)
        run_primme = partial(import_module("primme").eigsh, make_operator(a), k, which=end, tol=tolerance)
        solvers["PRIMME"] = lambda start: run_primme(v0=start[:, None])
    if not sparse.issparse(a):
        indices = (0, k - 1) if which == "smallest" else (n - k, n - 1)
        solvers["LAPACK"] = lambda _: linalg.eigh(a, subset_by_index=indices)
    return solvers


def measure_eigensolver(solve: Eigensolver, n: int, seed: int) -> Measurement:
    start = np.random.default_rng(seed).standard_normal(n)
    start_time = perf_counter()
    _, vectors = solve(start)
    return Measurement(vectors, perf_counter() - start_time, 0)


def make_case(
    make_matrix: Callable[[BenchmarkContext], Matrix], which: str, is_factored: bool, k: int, context: BenchmarkContext
) -> BenchmarkCase:
    a = make_matrix(context)
    n = a.shape[0]
    if sparse.issparse(a):
        file = "a.mtx"
        io.mmwrite(context.directory / file, a, symmetry="general")
    else:
        file = context.save("a", a)
    solvers = list_eigensolvers(a, k, which, is_factored)
    expected = np.sort(next(iter(solvers.values()))(np.random.default_rng(0).standard_normal(n))[0])
    # An eigenvalue near zero is limited by rounding.
    scales = np.maximum(np.abs(expected), 1e-5 * abs(a).sum(axis=1).max())

    def compute_error(solution: Array) -> float:
        x = solution.reshape(n, k)
        values = (x * (a @ x)).sum(axis=0)
        order = np.argsort(values)
        residuals = np.linalg.norm(a @ x - x * values, axis=0)[order]
        return float((np.maximum(residuals, np.abs(values[order] - expected)) / scales).max())

    settings: dict[str, SolveFunction] = {
        name: partial(measure_eigensolver, solve, n) for name, solve in solvers.items()
    }
    problem = f"eigenvector:which={which}" if k == 1 else f"subspace:k={k},which={which}"
    # Shift-invert's tolerance applies to the inverse, so the check has a margin.
    return BenchmarkCase(
        context.make_cli_solver(problem, file), [Baseline("Eigensolvers", 2, settings)], compute_error, 100 * TOLERANCE
    )


def read_matrix(name: str, context: BenchmarkContext) -> Matrix:
    return sparse.csr_array(io.mmread(context.find_data_file(f"matrices/{name}.mtx")), dtype=float)


def make_grid_laplacian(_: BenchmarkContext) -> Matrix:
    paths = [sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n)) for n in (27, 30, 33)]
    return reduce(sparse.kronsum, paths).tocsr()


def make_wishart_matrix(_: BenchmarkContext) -> Matrix:
    samples = np.random.default_rng(1).standard_normal((2 * DENSE_SIZE, DENSE_SIZE))
    return samples.T @ samples / len(samples)


def make_gaussian_matrix(_: BenchmarkContext) -> Matrix:
    b = np.random.default_rng(2).standard_normal((DENSE_SIZE, DENSE_SIZE))
    return (b + b.T) / np.sqrt(2 * DENSE_SIZE)


def make_kernel_matrix(_: BenchmarkContext) -> Matrix:
    points = np.random.default_rng(3).standard_normal((DENSE_SIZE, 5))
    return np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 10)


MATRICES: dict[str, tuple[Callable[[BenchmarkContext], Matrix], str, bool]] = {
    "1138_bus": (partial(read_matrix, "1138_bus"), "smallest", True),
    "fe_4elt2": (partial(read_matrix, "fe_4elt2_laplacian"), "smallest", True),
    "luxembourg": (partial(read_matrix, "luxembourg_osm_laplacian"), "smallest", True),
    "grid-27x30x33": (make_grid_laplacian, "smallest", False),
    "wishart": (make_wishart_matrix, "smallest", True),
    "gaussian": (make_gaussian_matrix, "largest", False),
    "kernel": (make_kernel_matrix, "largest", False),
}

# The family `eigenvector` has the largest single eigenvalues.
CASES = {
    f"{name}-k{k}": partial(make_case, make_matrix, which, is_factored, k)
    for name, (make_matrix, which, is_factored) in MATRICES.items()
    for k in (1, 10, 50)
    if k > 1 or which == "smallest"
}
