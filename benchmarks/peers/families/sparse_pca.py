"""Sparse PCA of 50 standardized samples, to a relative residual of the optimality conditions.

The problem has many local minima, so each seed has its own data, and the costs are printed to the standard error.
The baselines get ridable's initial point for free, and ridable's time includes it.
"""

import sys
from dataclasses import replace
from functools import cache, partial
from time import perf_counter

import numpy as np
import smopt

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement, SolveFunction

SAMPLE_COUNT = 50
MAX_ITERATIONS = 20000


def make_samples(n: int, k: int, is_planted: bool, seed: int) -> Array:
    random = np.random.default_rng([n, k, seed])
    samples = random.standard_normal((SAMPLE_COUNT, n))
    if is_planted:
        components = random.standard_normal((k, n)) * (random.random((k, n)) < 0.1)
        samples += random.standard_normal((SAMPLE_COUNT, k)) @ components
    return (samples - samples.mean(axis=0)) / samples.std(axis=0, ddof=1)


def compute_residual(factor: Array, l1_weight: float, x: Array) -> float:
    """Minimizes the length of a proximal gradient step over the multipliers, by the Gauss-Newton method."""
    k = x.shape[1]
    gradient = -2 * factor @ (factor.T @ x)
    step = 0.5 / np.linalg.norm(factor, 2) ** 2
    unit_matrices = np.eye(k * k).reshape(-1, k, k)[np.triu(np.ones((k, k), bool)).ravel()]
    normals = (x @ (unit_matrices + unit_matrices.mT)).reshape(len(unit_matrices), -1).T
    multipliers = np.linalg.lstsq(normals, -(gradient + l1_weight * np.sign(x.round(5))).ravel())[0]
    lengths = []
    for _ in range(10):
        y = (x - step * gradient).ravel() - step * normals @ multipliers
        change = y - np.clip(y, -step * l1_weight, step * l1_weight) - x.ravel()
        lengths.append(np.linalg.norm(change) / step / np.linalg.norm(gradient))
        support = abs(y) > step * l1_weight
        rows = normals[support]
        multipliers += np.linalg.lstsq(rows.T @ rows, rows.T @ change[support] / step)[0]
    return float(max(min(lengths), np.linalg.norm(x.T @ x - np.eye(k))))


def make_case(
    n: int, k: int, l1_weight: float, is_planted: bool, tolerance: float, context: BenchmarkContext
) -> BenchmarkCase:
    def get_factor(seed: int) -> Array:
        return np.ascontiguousarray(make_samples(n, k, is_planted, seed).T) / np.sqrt(SAMPLE_COUNT - 1)

    def solve_ridable(seed: int, *flags: str) -> Measurement:
        file = context.save("a", make_samples(n, k, is_planted, seed))
        problem = f"sparse-pca:component_count={k},l1_weight={l1_weight}"
        return context.solve([problem, file, f"--tolerance={tolerance}", *flags], seed, "point")[0]

    @cache
    def prepare(seed: int) -> tuple[Array, Array, float]:
        factor, start = get_factor(seed), solve_ridable(seed, "--max-iterations=0").solution
        return factor, start, tolerance * float(np.linalg.norm(2 * factor @ (factor.T @ start)))

    def solve_smopt(tolerance_factor: float, seed: int) -> Measurement:
        factor, start, threshold = prepare(seed)

        def evaluate(x: Array) -> tuple[float, Array]:
            scores = factor.T @ x
            return -np.vdot(scores, scores), factor @ (-2 * scores)

        prox = partial(smopt.prox_l1, gamma=l1_weight)
        options = {"maxit": MAX_ITERATIONS // 10, "gtol": tolerance_factor * threshold, "verbosity": 0}
        start_time = perf_counter()
        x, history = smopt.slpg(evaluate, smopt.Stiefel(n, k), start.copy(), prox=prox, **options)
        return Measurement(x, perf_counter() - start_time, len(history["kkts"]))

    def solve_admm(relative_rho: float, seed: int) -> Measurement:
        factor, start, threshold = prepare(seed)
        factor.T.tofile(context.directory / "a")
        start.T.tofile(context.directory / "start")
        rho = relative_rho * np.linalg.norm(factor, 2) ** 2
        arguments = ("a", "start", "x", n, l1_weight, rho, threshold, MAX_ITERATIONS)
        seconds, iteration_count = context.run_program("sparse_pca_admm", *arguments).split()
        return Measurement(np.fromfile(context.directory / "x").reshape(k, n).T, float(seconds), int(iteration_count))

    # A solution does not say which data it is for, so the error is computed here.
    def score(name: str, solve: SolveFunction, seed: int) -> Measurement:
        run, factor = solve(seed), get_factor(seed)
        cost = l1_weight * abs(run.solution).sum() - np.sum((factor.T @ run.solution) ** 2)
        print(f"{name}, seed {seed}: cost {cost:.6f}", file=sys.stderr)
        return replace(run, solution=np.array(compute_residual(factor, l1_weight, run.solution)))

    smopt_settings = {"SLPG": partial(score, "smopt", partial(solve_smopt, 1))}
    admm_settings = {
        f"rho={rho} |A|": partial(score, f"ADMM, rho={rho}", partial(solve_admm, rho)) for rho in (0.5, 0.7, 1, 1.4, 2)
    }
    baselines = [Baseline("smopt", 2, smopt_settings), Baseline("ADMM", 2, admm_settings)]
    # Each method stops by its own estimate of the residual.
    return BenchmarkCase(partial(score, "ridable", solve_ridable), baselines, float, 3 * tolerance)


CASES = {
    f"{'planted' if is_planted else 'noise'}-{n}x{k}-{tolerance:.0e}": partial(
        make_case, n, k, l1_weight, is_planted, tolerance
    )
    for n, k, l1_weight, is_planted in ((500, 5, 0.8, False), (2000, 10, 1, False), (2000, 10, 2, True))
    for tolerance in (1e-6, 1e-10)
}
