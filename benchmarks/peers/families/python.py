"""A built-in problem through the Python package, compared with the CLI."""

from functools import partial

import numpy as np

import ridable

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement

TOLERANCE = 1e-7  # on the residual


def make_built_in_case(n: int, context: BenchmarkContext) -> BenchmarkCase:
    square = np.random.default_rng(n).standard_normal((n, n))
    a = square + square.T
    eigenvalue = np.linalg.eigvalsh(a)[-1]

    def solve_ridable(seed: int) -> Measurement:
        result = ridable.solve("eigenvector", a, seed=seed, threads=context.thread_count)
        seconds = result.seconds
        return Measurement(result.point, seconds["solve"], result.evaluations["gradient"], seconds["verify"])

    def compute_error(x: Array) -> float:
        return float(np.linalg.norm(a @ x - eigenvalue * x) / eigenvalue)

    cli_settings = {"solve": context.make_cli_solver("eigenvector", context.save("a", a))}
    return BenchmarkCase(solve_ridable, [Baseline("CLI", 0.95, cli_settings)], compute_error, TOLERANCE)


CASES = {
    "built-in-200": partial(make_built_in_case, 200),
    "built-in-2000": partial(make_built_in_case, 2000),
}
