"""Runs a Job in ridable, Pymanopt and SciPy, from the same start and with the same functions.

The error of a point is its Riemannian gradient norm, relative to that of a random point. A peer stops at STOP_ERROR, or
where its line search fails. ridable runs with its default options.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, Literal, TypeAlias

import numpy as np
import pymanopt
from pymanopt import manifolds
from pymanopt.optimizers import ConjugateGradient, TrustRegions
from scipy.optimize import minimize

import ridable

from ..harness import Array, Measurement, SolveFunction
from .charts import select_chart
from .job import Job, Point
from .pymanopt_manifolds import ComplexSphere, ComplexStiefel, Simplex

Backend: TypeAlias = Literal["numpy", "jax", "jax-compiled"]

STOP_ERROR = 1e-7
MAX_ERROR = 1e-6
MAX_SECONDS = 2
POWER_NAMES = ("SpecialOrthogonal", "Unitary", "SymmetricPositiveDefinite")  # a second size is a number of copies


def make_ridable_factor(name: str, *sizes: int) -> ridable.Manifold:
    if name in POWER_NAMES and len(sizes) == 2:
        return ridable.Power(getattr(ridable, name)(sizes[0]), sizes[1])
    return getattr(ridable, name)(*sizes)


def make_pymanopt_factor(name: str, *sizes: int) -> Any:
    classes = {
        "SpecialOrthogonal": manifolds.SpecialOrthogonalGroup,
        "Unitary": ComplexStiefel,
        "UnitModulus": manifolds.ComplexCircle,
        "ComplexStiefel": ComplexStiefel,
        "ComplexSphere": ComplexSphere,
        "Simplex": Simplex,
    }
    constructor = classes.get(name) or getattr(manifolds, name)
    return constructor(sizes[0], k=sizes[1]) if name in POWER_NAMES and len(sizes) == 2 else constructor(*sizes)


@dataclass(frozen=True)
class Functions:
    cost: Callable[[Point], Any]
    gradient: Callable[[Point], Point]
    cost_and_gradient: Callable[[Point], tuple[Any, Point]]
    hessian: Callable[[Point, Point], Point] | None


class Runner:
    """With JAX the derivatives are automatic, and unless they are already compiled, a run's time includes that."""

    def __init__(self, job: Job, backend: Backend, thread_count: int) -> None:
        self.job, self.backend, self.thread_count = job, backend, thread_count
        self.uses_jax = backend != "numpy"
        self.is_product = len(job.factors) > 1
        factors = [make_ridable_factor(*factor) for factor in job.factors]
        self.manifold = ridable.Product(*factors) if self.is_product else factors[0]
        peer_factors = [make_pymanopt_factor(*factor) for factor in job.factors]
        self.pymanopt_manifold = manifolds.Product(peer_factors) if self.is_product else peer_factors[0]
        self.call_count = 0

    def count_calls(self, function: Any) -> Any:
        def call(*arguments: Point) -> Any:
            self.call_count += 1
            return function(*arguments)

        return function and call

    @cached_property
    def functions(self) -> Functions:
        if not self.uses_jax:
            job = self.job
            cost, gradient = self.count_calls(lambda x: job.cost(x, np)), self.count_calls(job.gradient)
            return Functions(cost, gradient, lambda x: (cost(x), gradient(x)), self.count_calls(job.hessian))
        import jax

        jax.config.update("jax_enable_x64", True)

        def compile_function(function: Any) -> Any:
            compiled = jax.jit(function)
            return self.count_calls(lambda *arguments: jax.tree.map(np.asarray, compiled(*arguments)))

        traced_cost = partial(self.job.cost, xp=jax.numpy)
        return Functions(
            compile_function(traced_cost),
            compile_function(jax.grad(traced_cost)),
            compile_function(jax.value_and_grad(traced_cost)),
            compile_function(lambda x, v: jax.jvp(jax.grad(traced_cost), (x,), (v,))[1]),
        )

    def compute_gradient_norm(self, x: Point, g: Point) -> float:
        manifold = self.pymanopt_manifold
        return float(manifold.norm(x, manifold.euclidean_to_riemannian_gradient(x, g)))

    @cached_property
    def gradient_scale(self) -> float:
        x = self.manifold.random_point(0)
        return self.compute_gradient_norm(x, (self.job.gradient or self.functions.gradient)(x))

    def compute_error(self, x: Point) -> float:
        return self.compute_gradient_norm(x, (self.job.gradient or self.functions.gradient)(x)) / self.gradient_scale

    def measure(self, solve: Callable[[Point], tuple[Point, float]], seed: int) -> Measurement:
        """`solve` returns its point, and the seconds that it spent on the stopping test."""
        start, _ = self.manifold.random_point(seed), self.gradient_scale
        if self.backend == "jax":
            import jax

            jax.clear_caches()
        elif self.backend == "jax-compiled":
            solve(start)
        self.call_count = 0
        start_time = perf_counter()
        point, excluded_seconds = solve(start)
        return Measurement(point, perf_counter() - start_time - excluded_seconds, self.call_count)

    def run_ridable(self, seed: int, **options: Any) -> Measurement:
        def solve(start: Point) -> tuple[Point, float]:
            self.result = ridable.minimize(
                self.manifold,
                **functions,
                preconditioner=self.job.preconditioner,
                start=start,
                threads=self.thread_count,
                **options,
            )
            return self.result.point, 0

        functions: dict[str, Any]
        if self.uses_jax:
            import jax.numpy

            functions = {"cost": partial(self.job.cost, xp=jax.numpy), "autodiff": "jax"}
        else:
            functions = {name: getattr(self.functions, name) for name in ("cost", "gradient", "hessian")}
        run, verify_seconds = self.measure(solve, seed), self.result.seconds["verify"]
        if self.uses_jax:
            counts = (self.result.evaluations, self.result.verify_evaluations or {})
            run = replace(run, evaluation_count=sum(entry["gradient"] for entry in counts))
        return replace(run, seconds=run.seconds - verify_seconds, verify_seconds=verify_seconds)

    def run_pymanopt(self, optimizer: Any, start: Point) -> tuple[Point, float]:
        functions, manifold, size = self.functions, self.pymanopt_manifold, len(self.job.factors)
        pack = tuple if self.is_product else lambda arrays: arrays[0]
        wrap = pymanopt.function.numpy(manifold)
        problem = pymanopt.Problem(
            manifold,
            wrap(lambda *x: functions.cost(pack(x))),
            euclidean_gradient=wrap(lambda *x: functions.gradient(pack(x))),
            euclidean_hessian=wrap(
                lambda *xv: functions.hessian and functions.hessian(pack(xv[:size]), pack(xv[size:]))
            ),
            preconditioner=self.job.preconditioner
            and (lambda x, v: manifold.projection(x, self.job.preconditioner(x, v))),  # type: ignore[misc]
        )
        solver = optimizer(
            verbosity=0, max_iterations=10**6, max_time=MAX_SECONDS, min_gradient_norm=STOP_ERROR * self.gradient_scale
        )
        point = solver.run(problem, initial_point=list(start) if self.is_product else start).point
        return (tuple(point) if self.is_product else point), 0

    def run_scipy(self, memory: int, start: Point) -> tuple[Point, float]:
        cost_and_gradient = self.functions.cost_and_gradient
        pack, unpack = (tuple, list) if self.is_product else (lambda arrays: arrays[0], lambda x: [x])
        charts, inverses = zip(*(select_chart(*factor) for factor in self.job.factors), strict=True)
        arrays = [invert(x) for invert, x in zip(inverses, unpack(start), strict=True)]
        boundaries = np.cumsum([0, *(y.nbytes // 8 for y in arrays)])
        point, test_seconds, deadline = start, 0.0, perf_counter() + MAX_SECONDS

        def flatten(parts: list[Array]) -> Array:
            return np.concatenate([part.ravel().view(float) for part in parts])

        def evaluate(coordinates: Array) -> tuple[float, Array]:
            nonlocal point, test_seconds
            images = [
                chart(coordinates[begin:end].view(y.dtype).reshape(y.shape))
                for chart, y, begin, end in zip(charts, arrays, boundaries, boundaries[1:], strict=False)
            ]
            point = pack([x for x, _ in images])
            cost, gradient = cost_and_gradient(point)
            test_start = perf_counter()
            is_done = self.compute_gradient_norm(point, gradient) <= STOP_ERROR * self.gradient_scale
            test_seconds += perf_counter() - test_start
            if is_done or test_start > deadline:
                raise StopIteration
            return cost, flatten([pull_back(g) for (_, pull_back), g in zip(images, unpack(gradient), strict=True)])

        with suppress(StopIteration):
            options = {"maxcor": memory, "ftol": 0, "gtol": 0, "maxiter": 10**6, "maxfun": 10**6}
            minimize(evaluate, flatten(arrays), jac=True, method="L-BFGS-B", options=options)
        return point, test_seconds

    def list_pymanopt_settings(self) -> dict[str, SolveFunction]:
        optimizers = {"Pymanopt CG": ConjugateGradient}
        if self.uses_jax or self.job.hessian:
            optimizers["Pymanopt TR"] = TrustRegions
        return {name: partial(self.measure, partial(self.run_pymanopt, cls)) for name, cls in optimizers.items()}

    def list_scipy_settings(self) -> dict[str, SolveFunction]:
        return {f"SciPy L-BFGS-B {m}": partial(self.measure, partial(self.run_scipy, m)) for m in (3, 10, 30)}
