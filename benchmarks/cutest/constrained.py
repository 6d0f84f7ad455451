"""Runs ridable and SciPy's SLSQP on constrained CUTEst problems, and prints a Markdown summary.

The Hock-Schittkowski problems were used to develop the solver. The held-out set has the other problems with general
constraints, a cost, at most 30 variables and at most 60 constraints. Both solvers have default options, except that
SLSQP gets 1000 iterations. A reported success is false if a constraint is violated by more than 1e-6 of its terms, or
if SLSQP with a tight tolerance, started at the result or beside it, finds a feasible point whose cost is lower by more
than max(1e-6 |f|, 1e-8), or converges from the result to a more feasible point whose cost is that much higher.
"""

import argparse
import contextlib
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from optiprofiler.problem_libs.s2mpj import s2mpj_load, s2mpj_select
from scipy import optimize

import ridable

from .measure import RELATIVE_TOLERANCE, Array

SOLVERS = ["ridable", "SLSQP"]


@dataclass(frozen=True)
class Run:
    problem: str
    solver: str
    verdict: str
    cost: float
    message: str
    calls: Counter[str]


class Functions:
    """A problem's functions with counts of their calls. Constraints are c(x) = 0 and c(x) <= 0."""

    def __init__(self, problem: Any, timeout: float) -> None:
        self.problem = problem
        self.deadline = time.process_time() + timeout
        self.calls: Counter[str] = Counter()
        self.cost = self.count_calls("cost", problem.fun)
        self.gradient = self.count_calls("gradient", problem.grad)
        self.blocks = {
            kind: self.stack_constraints(kind, *parts)
            for kind, parts in (
                ("equalities", (problem.aeq, problem.beq, problem.m_nonlinear_eq, problem.ceq, problem.jceq)),
                ("inequalities", (problem.aub, problem.bub, problem.m_nonlinear_ub, problem.cub, problem.jcub)),
            )
            if len(parts[1]) + parts[2] > 0
        }

    def count_calls(self, name: str, function: Callable[[Array], Any]) -> Callable[[Array], Any]:
        def call(x: Array) -> Any:
            if time.process_time() > self.deadline:
                raise TimeoutError("exceeded --timeout")
            self.calls[name] += 1
            return function(x)

        return call

    def stack_constraints(self, kind: str, a: Array, b: Array, count: int, values: Any, jacobian: Any) -> Any:
        return (
            self.count_calls(kind, lambda x: np.concatenate([a @ x - b, values(x) if count else []])),
            self.count_calls(f"{kind} Jacobian", lambda x: np.vstack([a, jacobian(x)]) if count else a),
        )

    def measure_violation(self, x: Array) -> float:
        """Returns the largest violation, relative to the constraint's terms if they exceed 1."""
        violations = [self.problem.xl - x, x - self.problem.xu]
        for kind, (values, jacobian) in self.blocks.items():
            relative_values = values(x) / np.fmax(1, np.abs(jacobian(x)) @ np.abs(x))
            violations.append(np.abs(relative_values) if kind == "equalities" else relative_values)
        return float(np.concatenate(violations).max(initial=0))

    def list_violations(self, x: Array) -> Array:
        blocks = [abs(c(x)) if kind == "equalities" else c(x).clip(0) for kind, (c, _) in self.blocks.items()]
        return np.concatenate(blocks)

    def run_slsqp(self, start: Array, **options: float) -> optimize.OptimizeResult:
        constraints = [
            {"type": "eq", "fun": c, "jac": jacobian}
            if kind == "equalities"
            else {"type": "ineq", "fun": lambda x, c=c: -c(x), "jac": lambda x, jacobian=jacobian: -jacobian(x)}
            for kind, (c, jacobian) in self.blocks.items()
        ]
        bounds = optimize.Bounds(self.problem.xl, self.problem.xu)
        return optimize.minimize(
            self.cost, start, method="SLSQP", jac=self.gradient, bounds=bounds, constraints=constraints, options=options
        )


def run_solver(solver: str, functions: Functions) -> tuple[Array, bool, str]:
    problem = functions.problem
    if solver == "SLSQP":
        found = functions.run_slsqp(problem.x0, maxiter=1000)
        return found.x, bool(found.success), found.message
    blocks: dict[str, Any] = {kind: (c, ridable.Jacobian(jacobian)) for kind, (c, jacobian) in functions.blocks.items()}
    manifold, bounds = ridable.Euclidean(problem.n), (problem.xl, problem.xu)
    result = ridable.minimize(manifold, functions.cost, functions.gradient, bounds=bounds, start=problem.x0, **blocks)
    return result.point, result.succeeded, f"{result.status}: {result.message}"


def is_local_minimum(problem: Any, point: Array, timeout: float) -> bool:
    functions = Functions(problem, timeout)
    cost, violation = problem.fun(point), functions.measure_violation(point)
    if not violation <= RELATIVE_TOLERANCE:
        return False
    tolerance = max(RELATIVE_TOLERANCE * abs(cost), 1e-8)
    offset = 1e-4 * np.abs(point).clip(1e-2) * np.random.default_rng(0).standard_normal(problem.n)
    for start in (point, point + offset):
        with contextlib.suppress(TimeoutError):
            found = functions.run_slsqp(start, ftol=1e-10 * max(abs(cost), 1e-3), maxiter=30)
            found_violation = functions.measure_violation(found.x)
            if found_violation > max(violation, 1e-13):
                continue
            # Near a degenerate constraint, even so small a violation lowers the cost.
            upper_cost = found.fun + 10 * np.abs(found.multipliers) @ functions.list_violations(found.x)
            is_higher = start is point and found.success and found.fun > cost + tolerance
            if upper_cost < cost - tolerance or is_higher:
                return False
    return True


def measure_problem(name: str, timeout: float) -> list[Run]:
    warnings.simplefilter("ignore")  # trial points overflow on many problems
    problem = s2mpj_load(name)
    runs = []
    for solver in SOLVERS:
        functions = Functions(problem, timeout)
        try:
            point, succeeded, message = run_solver(solver, functions)
        except TimeoutError as error:
            point, succeeded, message = problem.x0, False, str(error)
        verdict = "failure"
        if succeeded:
            verdict = "correct" if is_local_minimum(problem, point, timeout) else "false success"
        runs.append(Run(name, solver, verdict, float(problem.fun(point)), message, functions.calls))
    return runs


def print_summary(pairs: list[list[Run]]) -> None:
    print("| solver | problems | correct | false success | failure |\n" + "|---" * 5 + "|")
    for runs in zip(*pairs, strict=True):
        counts = Counter(run.verdict for run in runs)
        cells = [runs[0].solver, len(runs), *(counts[name] for name in ("correct", "false success", "failure"))]
        print("| " + " | ".join(map(str, cells)) + " |")
    common = [pair for pair in pairs if all(run.verdict == "correct" for run in pair)]
    print(f"\nOn the {len(common)} problems where both are correct, ridable's calls over SLSQP's are:\n")
    selections: dict[str, Callable[[Counter[str]], int]] = {
        "cost and gradient": lambda calls: calls["cost"] + calls["gradient"],
        "all functions": Counter.total,
    }
    for label, count in selections.items():
        if ratios := [count(own.calls) / count(peer.calls) for own, peer in common]:
            print(f"- {label}: median {median(ratios):.2f}, geometric mean {geometric_mean(ratios):.2f}")
    print()
    for own, peer in pairs:
        is_higher = peer.verdict == "correct" and own.cost > peer.cost + 1e-5 * max(abs(peer.cost), 1)
        if own.verdict != "correct" or is_higher:
            print(
                f"- {own.problem}: {own.verdict} at cost {own.cost:.9g} ({own.message}); "
                f"SLSQP: {peer.verdict} at {peer.cost:.9g}"
            )


def list_problems(is_held_out: bool) -> list[str]:
    if not is_held_out:
        return sorted(name for name in s2mpj_select({"ptype": "ln", "maxdim": 100}) if name.startswith("HS"))
    return sorted(name for name in s2mpj_select({"ptype": "ln", "maxdim": 30, "maxcon": 60}) if name[:2] != "HS")


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks/cutest/run constrained", description=__doc__)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="default: all of the set")
    parser.add_argument("--held-out", action="store_true", help="use the held-out set")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="worker processes; default: 1")
    parser.add_argument("--timeout", type=float, default=300, help="CPU seconds per solve or polish; default: 300")
    arguments = parser.parse_args()
    pairs = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        names = arguments.problems or list_problems(arguments.held_out)
        for pair in pool.map(partial(measure_problem, timeout=arguments.timeout), names):
            pairs.append(pair)
            print(pair[0].problem, *(f"{run.verdict} in {run.calls.total()} calls;" for run in pair), file=sys.stderr)
    print_summary(pairs)


if __name__ == "__main__":
    main()
