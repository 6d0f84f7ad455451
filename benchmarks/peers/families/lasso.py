"""The lasso as a NumPy cost with an L1Penalty, to an error of 1e-6 relative to the solution from the exact path."""

from functools import partial
from time import perf_counter

import numpy as np
from sklearn.linear_model import Lasso, LassoLars

import ridable

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement


def make_case(n: int, p: int, correlation: float, unit_spread: float, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng([n, p])
    covariance = correlation ** abs(np.subtract.outer(range(p), range(p)))
    x = random.multivariate_normal(np.zeros(p), covariance, n, method="cholesky")
    y = x[:, :: p // 20] @ random.standard_normal(20) + 0.1 * random.standard_normal(n)
    alpha = 0.01 * abs(x.T @ y).max() / n
    units = 10 ** (unit_spread * random.uniform(-1, 1, p))
    x = np.asfortranarray(x * units)

    def solve_ridable(seed: int) -> Measurement:
        start_time = perf_counter()
        result = ridable.minimize(
            ridable.Euclidean(p),
            lambda _, residual: residual @ residual / (2 * n),
            lambda _, residual: residual @ x / n,
            prepare=lambda w: x @ w - y,
            penalty=ridable.L1Penalty(alpha),
            seed=seed,
            threads=context.thread_count,
        )
        seconds, verify_seconds = perf_counter() - start_time, result.seconds["verify"]
        return Measurement(result.point, seconds - verify_seconds, result.evaluations["gradient"], verify_seconds)

    def fit_model(model: Lasso | LassoLars, _seed: int) -> Measurement:
        start_time = perf_counter()
        model.fit(x, y)
        return Measurement(model.coef_, perf_counter() - start_time, model.n_iter_)

    lars = LassoLars(alpha, fit_intercept=False, max_iter=10**5, fit_path=False)
    expected = np.ravel(fit_model(lars, 0).solution)

    def compute_error(w: Array) -> float:
        has_same_zeros = np.array_equal(np.ravel(w) == 0, expected == 0)
        return float(np.linalg.norm(units * (w - expected)) / np.linalg.norm(units * expected)) if has_same_zeros else 1

    settings = {
        f"tol={tolerance}": partial(fit_model, Lasso(alpha, fit_intercept=False, tol=tolerance, max_iter=10**5))
        for tolerance in (1e-6, 1e-7, 1e-8, 1e-9, 1e-10)
    }
    baselines = [Baseline("Lasso", 1, settings), Baseline("LassoLars", 1, {"default": partial(fit_model, lars)})]
    return BenchmarkCase(solve_ridable, baselines, compute_error, 1e-6)


CASES = {
    "tall-2000x500": partial(make_case, 2000, 500, 0, 0),
    "wide-200x2000": partial(make_case, 200, 2000, 0, 0),
    "correlated-500x500": partial(make_case, 500, 500, 0.99, 0),
    "unscaled-500x200": partial(make_case, 500, 200, 0.5, 3),
}
