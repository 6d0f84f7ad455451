"""Runs Ceres and GTSAM on sparse least-squares problems."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from ..harness import PROGRAMS_PATH, Array, BenchmarkContext, Measurement, SolveFunction
from ..protocol import run_external


def make_program_solver(
    context: BenchmarkContext, program: str, method: str, start: Array, target: float = 0
) -> SolveFunction:
    """The program reads its data from the file "a". Every repetition has the same `start`."""
    return lambda _: run_external(context, PROGRAMS_PATH / program, method, "a", start, target)


def set_gtsam_target(parameters: Any, target: float) -> None:
    parameters.setErrorTol(target)
    parameters.setRelativeErrorTol(1e-10)
    parameters.setAbsoluteErrorTol(0)


@contextmanager
def limit_cores(context: BenchmarkContext) -> Iterator[None]:
    """GTSAM's Python interface has no thread count."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[: context.thread_count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def run_gtsam(
    context: BenchmarkContext, make_optimizer: Callable[[], Any], to_array: Callable[[Any], Array]
) -> Measurement:
    """Times the optimizer alone: building the graph in Python is slower than it would be in C++."""
    with limit_cores(context):
        start_time = perf_counter()
        optimizer = make_optimizer()
        values = optimizer.optimize()
        seconds = perf_counter() - start_time
    return Measurement(to_array(values), seconds, optimizer.iterations())
