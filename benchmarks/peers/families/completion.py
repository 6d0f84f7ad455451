"""Rank-10 matrix completion: exact data to a relative error of 1e-8, and a million noisy entries
to the held-out error of tuned alternating least squares (ALS).
"""

from functools import partial
from time import perf_counter

import numpy as np
import pymanopt
from cmfrec import CMF
from pymanopt.manifolds import FixedRankEmbedded
from pymanopt.optimizers import ConjugateGradient
from scipy import io, sparse
from scipy.sparse.linalg import svds

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement

RANK = 10
OVERSAMPLING = 5
MAX_SECONDS = 120
NOISY_ENTRY_COUNT = 1_000_000
HELD_OUT_COUNT = 100_000


def solve_pymanopt(observed: sparse.csr_array, seed: int) -> Measurement:
    """Runs conjugate gradients from the truncated SVD; FixedRankEmbedded supports no Hessian."""
    m, n = observed.shape
    manifold = FixedRankEmbedded(m, n, RANK)
    rows = observed.tocoo().row
    cache: dict[bytes, sparse.csr_array] = {}
    gradient_count = 0

    def compute_residual(u: Array, s: Array, vt: Array) -> sparse.csr_array:
        if (key := s.tobytes()) not in cache:
            left, right = (u * s).take(rows, axis=0), vt.T.copy().take(observed.indices, axis=0)
            values = np.einsum("ij,ij->i", left, right) - observed.data
            cache.clear()
            cache[key] = sparse.csr_array((values, observed.indices, observed.indptr), (m, n))
        return cache[key]

    def cost(u: Array, s: Array, vt: Array) -> float:
        values = compute_residual(u, s, vt).data
        return float(values @ values / 2)

    def gradient(u: Array, s: Array, vt: Array) -> tuple[Array, Array, Array]:
        nonlocal gradient_count
        gradient_count += 1
        g = compute_residual(u, s, vt)
        gv = g @ vt.T
        return gv * s, np.einsum("ij,ij->j", u, gv), (g.T @ u * s).T

    wrap = pymanopt.function.numpy(manifold)
    problem = pymanopt.Problem(manifold, wrap(cost), euclidean_gradient=wrap(gradient))
    density = observed.nnz / (m * n)
    tolerance = 2e-9 * np.sqrt(density) * np.linalg.norm(observed.data)
    optimizer = ConjugateGradient(min_gradient_norm=tolerance, max_time=MAX_SECONDS, verbosity=0)
    start_time = perf_counter()
    start = svds(observed / density, RANK, tol=0.1, random_state=seed)
    u, s, vt = optimizer.run(problem, initial_point=start).point
    return Measurement(np.vstack([u * s, vt.T]), perf_counter() - start_time, gradient_count)


def make_case(n: int, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng(n)
    left, right = random.standard_normal((2, n, RANK))
    observed_count = OVERSAMPLING * RANK * (2 * n - RANK)
    train, test = slice(observed_count), slice(observed_count, None)
    i, j = np.divmod(random.choice(n * n, observed_count + 10_000, replace=False), n)
    values = np.einsum("ij,ij->i", left[i], right[j])
    observed = sparse.csr_array((values[train], (i[train], j[train])), (n, n))
    io.mmwrite(context.directory / "observed.mtx", observed, symmetry="general")

    def compute_error(factors: Array) -> float:
        predictions = np.einsum("ij,ij->i", factors[i[test]], factors[n + j[test]])
        return float(np.linalg.norm(predictions - values[test]) / np.linalg.norm(values[test]))

    return BenchmarkCase(
        context.make_cli_solver(f"completion:rank={RANK}", "observed.mtx"),
        [Baseline("Pymanopt", 3, {"cg": partial(solve_pymanopt, observed)})],
        compute_error,
        1e-8,
    )


def solve_als(observed: sparse.coo_matrix, has_offsets: bool, seed: int, **options: float | bool) -> Measurement:
    """Runs cmfrec. Its offsets take two of the RANK columns, as they do in ridable."""
    model = CMF(
        k=RANK - 2 * has_offsets,
        user_bias=has_offsets,
        item_bias=has_offsets,
        center=has_offsets,
        precompute_for_predictions=False,
        random_state=seed,
        **options,
    )
    start_time = perf_counter()
    model.fit(observed)
    seconds = perf_counter() - start_time
    left, right = model.A_, model.B_
    if has_offsets:
        left = np.column_stack([left, model.user_bias_ + model.glob_mean_, np.ones(len(left))])
        right = np.column_stack([right, np.ones(len(right)), model.item_bias_])
    return Measurement(np.vstack([left, right]), seconds, model.niter)


def sample_positions(random: np.random.Generator, m: int, n: int, exponent: float) -> Array:
    """Returns distinct flat indices, whose row and column counts follow a power law."""
    count = NOISY_ENTRY_COUNT + HELD_OUT_COUNT
    weights = [(np.arange(size) + 5.0) ** -exponent for size in (m, n)]
    i, j = (random.choice(len(w), 2 * count, p=w / w.sum()) for w in weights)
    return random.permutation(np.unique(i * n + j))[:count]


def make_noisy_case(is_ratings: bool, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng(1)
    m, n = (6000, 4000) if is_ratings else (10_000, 10_000)
    i, j = np.divmod(sample_positions(random, m, n, 0.8 if is_ratings else 0), n)
    terms = random.standard_normal((m, RANK))[i] * random.standard_normal((n, RANK))[j]
    noise = random.standard_normal(len(i))
    if is_ratings:
        offsets = random.normal(3.5, 0.4, m)[i] + random.normal(0, 0.5, n)[j]
        preferences = terms[:, 2:] @ (0.36 * 0.8 ** np.arange(RANK - 2))
        values = np.clip(np.round(offsets + preferences + 0.6 * noise), 1, 5)
    else:
        values = terms.sum(1) / np.sqrt(RANK) + 0.3 * noise
    train, test = slice(NOISY_ENTRY_COUNT), slice(NOISY_ENTRY_COUNT, None)
    observed = sparse.coo_matrix((values[train], (i[train], j[train])), (m, n))
    io.mmwrite(context.directory / "observed.mtx", observed, symmetry="general")

    def compute_error(factors: Array) -> float:
        predictions = np.einsum("ij,ij->i", factors[i[test]], factors[m + j[test]])
        return float(np.sqrt(np.mean((predictions - values[test]) ** 2)))

    # The search for the ridge weight uses the held-out entries, and is not timed.
    solve = partial(solve_als, observed, is_ratings, nthreads=context.thread_count)
    error, weight = min(
        (compute_error(solve(1, lambda_=weight, use_cg=False).solution), weight) for weight in (0.3, 1.0, 3.0, 10.0)
    )
    settings = {
        f"{name}, {sweep_count} sweeps": partial(solve, lambda_=weight, use_cg=use_cg, niter=sweep_count)
        for name, use_cg in (("CG", True), ("Cholesky", False))
        for sweep_count in (7, 10)
    }
    return BenchmarkCase(
        context.make_cli_solver(f"completion:rank={RANK}", "observed.mtx"),
        [Baseline("cmfrec", 2, settings)],
        compute_error,
        1.002 * error,  # allows for the variation of ALS between seeds
    )


CASES = {
    "2000x2000": partial(make_case, 2000),
    "10000x10000": partial(make_case, 10_000),
    "noisy": partial(make_noisy_case, False),
    "ratings": partial(make_noisy_case, True),
}
