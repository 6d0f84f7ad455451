"""Solves one problem, counts the calls of its functions, and polishes the result with SciPy."""

import contextlib
import math
import time
import warnings
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from optiprofiler.problem_libs.s2mpj import s2mpj_load
from scipy import optimize

import ridable

Array: TypeAlias = NDArray[np.float64]

SCIPY_BASELINES = {"trust-region": "trust-krylov", "lbfgs": "L-BFGS-B"}
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-10  # for exact fits, whose minimum cost is 0
MAX_ITERATIONS = 100_000  # ridable's default
POLISH_ITERATIONS = 200
# SciPy's trust-exact raises UnboundLocalError if its subproblem never converges.
SOLVER_ERRORS = (UnboundLocalError, TimeoutError, ValueError, ArithmeticError)


@dataclass(frozen=True)
class Record:
    problem: str
    solver: str
    succeeded: bool
    status: str
    message: str
    cost: float
    polished_cost: float
    calls: dict[str, int]
    seconds: float

    def classify(self) -> str:
        if not self.succeeded:
            return "failure"
        return "correct" if self.cost - self.polished_cost <= compute_tolerance(self.cost) else "false success"


def compute_tolerance(cost: float) -> float:
    return max(RELATIVE_TOLERANCE * abs(cost), ABSOLUTE_TOLERANCE)


class Objective:
    """Wraps a problem to count calls, track the lowest cost, cache the Hessian and enforce a timeout."""

    def __init__(self, problem: Any, timeout: float) -> None:
        self.problem = problem
        self.deadline = time.process_time() + timeout
        self.calls = {"cost": 0, "gradient": 0, "hessian": 0}
        self.best_cost, self.best_point = math.inf, problem.x0
        self.hessian_key, self.hessian = b"", np.empty(0)

    def count_call(self, function_name: str) -> None:
        if time.process_time() > self.deadline:
            raise TimeoutError("exceeded --timeout")
        self.calls[function_name] += 1

    def compute_cost(self, x: Array) -> float:
        self.count_call("cost")
        cost = float(self.problem.fun(x))
        if cost < self.best_cost:
            self.best_cost, self.best_point = cost, x.copy()
        return cost

    def compute_gradient(self, x: Array) -> Array:
        self.count_call("gradient")
        return self.problem.grad(x)

    def apply_hessian(self, x: Array, v: Array) -> Array:
        self.count_call("hessian")
        if (key := x.tobytes()) != self.hessian_key:
            self.hessian_key, self.hessian = key, self.problem.hess(x)
        return self.hessian @ v


def run_solver(solver: str, objective: Objective) -> tuple[Array, bool, str, str]:
    """Returns the point, whether the solver reports success, its status and its message."""
    start, cost, gradient = objective.problem.x0, objective.compute_cost, objective.compute_gradient
    hessian = objective.apply_hessian if solver.startswith("trust") else None
    if solver in SCIPY_BASELINES:
        result = ridable.minimize(ridable.Euclidean(start.size), cost, gradient, hessian, solver=solver, start=start)
        return result.point, result.succeeded, str(result.status), result.message
    options = {"maxiter": MAX_ITERATIONS} | ({} if hessian else {"maxfun": 10 * MAX_ITERATIONS})
    found = optimize.minimize(cost, start, method=solver, jac=gradient, hessp=hessian, options=options)
    return found.x, bool(found.success), str(found.status), found.message


def scan_eigenvectors(objective: Objective) -> None:
    """Samples the 3 directions of least curvature until the cost rises; derivatives cannot detect a plateau's end."""
    origin, cost = objective.best_point, objective.best_cost
    directions = np.linalg.eigh(objective.problem.hess(origin)).eigenvectors.T[:3]
    for direction in (*directions, *-directions):
        for step in np.geomspace(1e-6, 10, 60) * max(1, math.hypot(*origin)):
            if not objective.compute_cost(origin + step * direction) <= cost + 1e-3 * compute_tolerance(cost):
                break


def polish_point(problem: Any, point: Array, timeout: float) -> float:
    """Returns the lowest cost found by local searches from point."""
    objective = Objective(problem, timeout)

    def run_stage(method: str, is_scaled: bool) -> None:
        origin = objective.best_point
        diagonal = np.abs(problem.hess(origin).diagonal()) if is_scaled else np.ones(origin.size)
        scale = np.where(diagonal > 0, diagonal, 1) ** -0.5
        arguments: dict[str, Any] = {"options": {"gtol": 1e-30, "maxiter": POLISH_ITERATIONS}}
        if method == "trust-exact":
            # A small initial radius keeps the first steps in the basin of point.
            radius = math.sqrt(compute_tolerance(objective.best_cost)) if is_scaled else 1e-4
            arguments["options"] |= {"initial_trust_radius": radius, "max_trust_radius": math.inf}
            arguments["hess"] = lambda y: scale[:, None] * problem.hess(origin + scale * y) * scale
        optimize.minimize(
            lambda y: objective.compute_cost(origin + scale * y),
            np.zeros(origin.size),
            method=method,
            jac=lambda y: scale * objective.compute_gradient(origin + scale * y),
            **arguments,
        )

    objective.best_cost, objective.best_point = float(problem.fun(point)), point
    # Non-finite derivatives raise an exception; the lowest cost so far remains valid.
    with contextlib.suppress(*SOLVER_ERRORS):
        scan_eigenvectors(objective)
    for method, is_scaled in (("trust-exact", True), ("trust-exact", False), ("BFGS", True)):
        with contextlib.suppress(*SOLVER_ERRORS):
            run_stage(method, is_scaled)
    return objective.best_cost


def measure_problem(name: str, solvers: list[str], timeout: float) -> list[Record]:
    warnings.simplefilter("ignore")  # trial points overflow on many problems
    problem = s2mpj_load(name)
    records = []
    for solver in solvers:
        start_time = time.process_time()
        objective = Objective(problem, timeout)
        try:
            point, succeeded, status, message = run_solver(solver, objective)
        except SOLVER_ERRORS as error:
            point, succeeded, status, message = objective.best_point, False, type(error).__name__, str(error)
        seconds = time.process_time() - start_time
        cost, polished_cost = float(problem.fun(point)), polish_point(problem, point, timeout)
        records.append(Record(name, solver, succeeded, status, message, cost, polished_cost, objective.calls, seconds))
    return records
