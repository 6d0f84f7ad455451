"""A user's own costs in Python, compared with the faster of Pymanopt and SciPy. See ../user_costs.

`numpy` and `jax` compare the time of ordinary jobs, `calls` the evaluations of expensive ones. A `jax` run includes
compilation, and a `jax-compiled` run repeats a solve. The `held-out` jobs were written after the solvers were tuned.
"""

from functools import partial
from time import perf_counter

import numpy as np

from ..harness import Baseline, BenchmarkCase, BenchmarkContext, Measurement
from ..user_costs import expensive_jobs, held_out_jobs, ordinary_jobs
from ..user_costs.job import JobFactory
from ..user_costs.runners import MAX_ERROR, STOP_ERROR, Backend, Runner

DRAW_COUNT = 200


def make_case(make_job: JobFactory, backend: Backend, context: BenchmarkContext) -> BenchmarkCase:
    runner = Runner(make_job(np.random.default_rng(1)), backend, context.thread_count)
    baselines = [
        Baseline("Pymanopt", 2, runner.list_pymanopt_settings()),
        Baseline("SciPy", 2, runner.list_scipy_settings()),
    ]
    return BenchmarkCase(runner.run_ridable, baselines, runner.compute_error, MAX_ERROR)


def make_calls_case(make_job: JobFactory, context: BenchmarkContext) -> BenchmarkCase:
    runner = Runner(make_job(np.random.default_rng(1)), "numpy", context.thread_count)
    baseline = Baseline("Pymanopt", 1, runner.list_pymanopt_settings())
    return BenchmarkCase(runner.run_ridable, [baseline], runner.compute_error, MAX_ERROR)


def make_tyler_case(context: BenchmarkContext) -> BenchmarkCase:
    samples = expensive_jobs.sample_heavy_tails(np.random.default_rng(1))
    runner = Runner(expensive_jobs.make_tyler(samples), "numpy", context.thread_count)

    def iterate_fixed_point(seed: int) -> Measurement:
        x, seconds, iteration_count = runner.manifold.random_point(seed), 0.0, 0
        while runner.compute_error(x) > STOP_ERROR:
            start_time = perf_counter()
            x = samples / np.sum(samples * (np.linalg.inv(x) @ samples), axis=0) @ samples.T
            x *= len(x) / np.trace(x)
            seconds, iteration_count = seconds + perf_counter() - start_time, iteration_count + 1
        return Measurement(x, seconds, iteration_count)

    baseline = Baseline("fixed point", 1 / 3, {"Tyler's iteration": iterate_fixed_point})
    return BenchmarkCase(runner.run_ridable, [baseline], runner.compute_error, MAX_ERROR)


def make_sum_rate_case(context: BenchmarkContext) -> BenchmarkCase:
    """A run solves DRAW_COUNT / 5 draws of the channels, so the default five repeats cover DRAW_COUNT."""

    def make_runner(draw: int) -> Runner:
        return Runner(ordinary_jobs.make_sum_rate(np.random.default_rng(draw)), "numpy", context.thread_count)

    def solve_draws(setting: str | None, seed: int) -> Measurement:
        runners = [make_runner(1000 * seed + index) for index in range(DRAW_COUNT // 5)]
        runs = [runner.list_scipy_settings()[setting](1) if setting else runner.run_ridable(1) for runner in runners]
        return Measurement(
            np.array([runner.compute_error(run.solution) for runner, run in zip(runners, runs, strict=True)]),
            sum(run.seconds for run in runs),
            sum(run.evaluation_count for run in runs),
            sum(run.verify_seconds for run in runs),
        )

    setting = "SciPy L-BFGS-B 10"
    baseline = Baseline("SciPy", 2, {setting: partial(solve_draws, setting)})
    return BenchmarkCase(partial(solve_draws, None), [baseline], lambda errors: float(errors.max()), MAX_ERROR)


def list_cases(prefix: str, jobs: dict[str, JobFactory], backend: Backend) -> dict[str, partial[BenchmarkCase]]:
    return {f"{prefix}/{name}": partial(make_case, make_job, backend) for name, make_job in jobs.items()}


CASES = {
    **list_cases("numpy", ordinary_jobs.NUMPY_JOBS, "numpy"),
    **list_cases("numpy/held-out", held_out_jobs.JOBS, "numpy"),
    **list_cases("jax", ordinary_jobs.JAX_JOBS, "jax"),
    **list_cases("jax/held-out", held_out_jobs.JOBS, "jax"),
    **list_cases("jax-compiled", ordinary_jobs.JAX_JOBS, "jax-compiled"),
    **list_cases("jax-compiled/held-out", held_out_jobs.JOBS, "jax-compiled"),
    **{f"calls/{name}": partial(make_calls_case, make_job) for name, make_job in expensive_jobs.JOBS.items()},
    "calls/tyler": make_tyler_case,
    "sum-rate": make_sum_rate_case,
}
