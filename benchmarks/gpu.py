"""Measures the share of a solve that is spent outside the user's functions, for costs over data on a GPU.

Usage: gpu.py torch|jax [--gigabytes 1.1] [--device cpu] [--repeat 5] [--synchronize]

The total is the wall time of `ridable.minimize`, from a start on the device to a point there, after one warm-up call.
The time inside ends only when the device has finished, and includes automatic derivatives but no transfer:

- PyTorch: each call is timed, from its entry until it has returned, or until the last backward pass has reached x. CUDA
  events mark both, and leave the solve as it is. `--synchronize` waits for the device at both instead, which makes the
  host's work wait too, and gives an upper bound.
- JAX: compiled code cannot be timed from within, so it is the call count times the median time of the same compiled
  function on a point that is already on the device. Tracing counts as outside. Hessian products are timed as gradients,
  which overstates the share in single precision.

The answer is compared with that of the same solve by NumPy on the CPU, in double precision.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import ridable

Function = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    """`cost` and `evaluate`, which also returns the gradient, take x, an array library and the data."""

    name: str
    manifold: ridable.Manifold
    cost: Function
    evaluate: Function


def compute_variance_cost(x: Any, xp: Any, a: Any, labels: Any) -> Any:
    return -xp.sum((a @ x) ** 2) / len(a)


def evaluate_variance(x: Any, xp: Any, a: Any, labels: Any) -> tuple[Any, Any]:
    scores = a @ x
    return -xp.sum(scores**2) / len(a), a.T @ scores * (-2 / len(a))


def compute_logistic_cost(x: Any, xp: Any, a: Any, labels: Any) -> Any:
    return xp.mean(xp.log1p(xp.exp(-labels * (a @ x))))


def evaluate_logistic(x: Any, xp: Any, a: Any, labels: Any) -> tuple[Any, Any]:
    odds = xp.exp(-labels * (a @ x))
    return xp.mean(xp.log1p(odds)), a.T @ (labels * odds / (1 + odds)) / -len(a)


def list_cases(n: int) -> Iterator[Case]:
    yield Case("leading component", ridable.Sphere(n), compute_variance_cost, evaluate_variance)
    yield Case("4 components", ridable.Grassmann(n, 4), compute_variance_cost, evaluate_variance)
    yield Case("logistic loss", ridable.Sphere(n), compute_logistic_cost, evaluate_logistic)


def generate_data(byte_count: float, column_count: int, dtype: str) -> tuple[Any, Any]:
    random = np.random.default_rng(1)
    row_count = int(byte_count / np.dtype(dtype).itemsize / column_count)
    a = random.standard_normal((row_count, column_count), np.float32).astype(dtype, copy=False)
    a *= np.arange(1, column_count + 1, dtype=dtype) ** -0.25
    return a, np.sign(a[:, :20].sum(axis=1) + random.standard_normal(row_count)).astype(dtype)


def time_call(function: Callable[[], Any]) -> tuple[Any, float]:
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


class TorchBenchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.library = importlib.import_module("torch")
        self.device = self.library.device("cuda" if options.device == "gpu" else options.device)
        self.synchronize = getattr(self.library, self.device.type).synchronize
        self.uses_events = options.device == "gpu" and not options.synchronize

    def put(self, array: Any) -> Any:
        return self.library.as_tensor(array, device=self.device)

    def mark_time(self) -> Any:
        if self.uses_events:
            event = self.library.cuda.Event(enable_timing=True)
            event.record()
            return event
        self.synchronize()
        return time.perf_counter()

    def measure(self, function: Function, is_written: bool, solve: Function, start: Any, data: Any) -> Any:
        intervals: list[list[Any]] = []

        def end_interval(_: Any = None) -> None:
            intervals[-1][1] = self.mark_time()

        def call(x: Any, *data: Any) -> Any:
            intervals.append([self.mark_time(), None])
            result = function(x, self.library, *data)
            if x.requires_grad:
                x.register_hook(end_interval)
            else:
                end_interval()
            return result

        result, seconds = time_call(lambda: (solve(call), self.synchronize())[0])
        durations = [begin.elapsed_time(end) / 1e3 if self.uses_events else end - begin for begin, end in intervals]
        return result, len(intervals), seconds, sum(durations)


class JaxBenchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.library = importlib.import_module("jax")
        self.device = self.library.devices(options.device)[0]

    def put(self, array: Any) -> Any:
        self.library.config.update("jax_enable_x64", array.dtype == np.float64)
        return self.library.device_put(array, self.device).block_until_ready()

    def measure(self, function: Function, is_written: bool, solve: Function, start: Any, data: Any) -> Any:
        jax = self.library

        def call(x: Any, *data: Any) -> Any:
            return function(x, jax.numpy, *data)

        calls: list[None] = []
        solve(lambda *arguments: (jax.debug.callback(lambda: calls.append(None)), call(*arguments))[1])
        jax.effects_barrier()
        result, seconds = time_call(lambda: solve(call))
        with jax.default_matmul_precision("float32"):
            compiled = jax.jit(call if is_written else jax.value_and_grad(call))
            times = [time_call(lambda: jax.block_until_ready(compiled(start, *data)))[1] for _ in range(21)]
        return result, len(calls), seconds, len(calls) * statistics.median(times)


def run_case(case: Case, host_data: Any, benchmark: Any, options: argparse.Namespace) -> None:
    dtype = host_data[0].dtype
    host_start = case.manifold.random_point()
    reference_data = np, *(array.astype(float, copy=False) for array in host_data)
    reference, cpu_seconds = time_call(
        lambda: ridable.minimize(case.manifold, case.evaluate, True, args=reference_data, start=host_start)
    )
    data, start = tuple(map(benchmark.put, host_data)), benchmark.put(host_start.astype(dtype))
    for is_written in (False, True):

        def solve(function: Function, gradient: bool = is_written) -> ridable.Result:
            return ridable.minimize(
                case.manifold, function, gradient, args=data, autodiff=options.backend, dtype=dtype, start=start
            )

        function = case.evaluate if is_written else case.cost
        _, *runs = (benchmark.measure(function, is_written, solve, start, data) for _ in range(options.repeat + 1))
        result, call_count, seconds, inside_seconds = sorted(runs, key=lambda run: run[3] / run[2])[len(runs) // 2]
        point = np.array(result.point.tolist())
        distance = min(case.manifold.distance(reference.point, sign * point) for sign in (1, -1))
        print(
            f"| {case.name} | {dtype} | {'written' if is_written else 'automatic'} | {result.status} | {call_count} | "
            f"{1e3 * seconds:.1f} | {1 - inside_seconds / seconds:.1%} | {1e3 * cpu_seconds:.0f} | "
            f"{abs(result.cost / reference.cost - 1):.0e} | {distance:.0e} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("backend", choices=["torch", "jax"])
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--gigabytes", type=float, default=1.1)
    parser.add_argument("--columns", type=int, default=500)
    parser.add_argument("--dtypes", nargs="+", default=["float64", "float32"])
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--synchronize", action="store_true")
    options = parser.parse_args()
    benchmark = (TorchBenchmark if options.backend == "torch" else JaxBenchmark)(options)
    print("| cost | dtype | gradient | status | calls | ms | outside | CPU ms | cost error | distance |")
    print("|---" * 10 + "|")
    for dtype in options.dtypes:
        host_data = generate_data(1e9 * options.gigabytes, options.columns, dtype)
        for case in list_cases(options.columns):
            run_case(case, host_data, benchmark, options)


if __name__ == "__main__":
    main()
