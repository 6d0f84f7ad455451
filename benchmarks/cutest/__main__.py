"""Runs ridable and SciPy on the unconstrained CUTEst problems of S2MPJ, and prints a Markdown summary.

Problems have their default sizes and starting points. Solvers have their default options, except that SciPy gets
ridable's iteration limit. Calls are those of the cost, the gradient and the Hessian product, verification included.

Every result is polished by line searches along the directions of least curvature, then by SciPy's trust-exact and BFGS.
A reported success is false if polishing reduces its cost f by more than max(1e-6 |f|, 1e-10), and correct otherwise.
Any other result is a failure.

Use only the tuning half to develop a solver, so that the held-out half remains an unbiased test.
"""

import argparse
import json
import os
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from optiprofiler.problem_libs.s2mpj import s2mpj_select

from .measure import SCIPY_BASELINES, Record, measure_problem

HALVES = ["tuning", "held-out"]
SOLVERS = [*SCIPY_BASELINES, *SCIPY_BASELINES.values()]
# S2MPJ's Hessians are dense, and these families have too many elements to evaluate in Python.
MAX_DIMENSION = 1000
EXCLUDED_PREFIXES = ("DIAMON", "DMN", "FBRAIN")
# These problems motivated changes to the termination tests, so they cannot be held out.
REGRESSION_PROBLEMS = {"NELSONLS", "OSCIGRAD", "RAT43LS"}


def get_half(name: str) -> str:
    return "tuning" if name in REGRESSION_PROBLEMS else HALVES[zlib.crc32(name.encode()) % 2]


def list_problems() -> list[str]:
    names = s2mpj_select({"ptype": "u", "maxdim": MAX_DIMENSION, "oracle": 2})
    return sorted(name for name in names if not name.startswith(EXCLUDED_PREFIXES))


def format_row(half: str, solver: str, records: list[Record]) -> str:
    classes = [record.classify() for record in records if record.solver == solver]
    counts = [classes.count(name) for name in ("correct", "false success", "failure")]
    cells = [half, solver, len(classes), f"{counts[0]} ({counts[0] / len(classes):.1%})", *counts[1:]]
    own, baseline = (
        {r.problem: sum(r.calls.values()) for r in records if r.solver == name and r.classify() == "correct"}
        for name in (solver, SCIPY_BASELINES.get(solver))
    )
    common = own.keys() & baseline.keys()
    cells.append(len(common) or "")
    for average in (median, geometric_mean):
        cells.append(" / ".join(f"{average([calls[n] for n in common]):.0f}" for calls in (own, baseline) if common))
    return "| " + " | ".join(map(str, cells)) + " |"


def print_summary(records: list[Record]) -> None:
    print("Calls are ridable's / SciPy's, on the problems where both are correct.\n")
    print("| half | solver | problems | correct | false success | failure | both correct | median calls | geomean |")
    print("|---" * 9 + "|")
    for half in HALVES:
        subset = [record for record in records if get_half(record.problem) == half]
        for solver in SOLVERS:
            if any(record.solver == solver for record in subset):
                print(format_row(half, solver, subset))
    print()
    for record in sorted(records, key=lambda r: (r.solver, r.succeeded, r.problem)):
        if record.solver in SCIPY_BASELINES and record.classify() != "correct":
            print(
                f"- {record.solver} {record.problem}: {record.classify()}, cost {record.cost:.9g}, polished "
                f"{record.polished_cost:.9g}, {sum(record.calls.values())} calls; {record.status}: {record.message}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        "benchmarks/cutest/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="default: every problem of --half")
    parser.add_argument("--half", choices=[*HALVES, "both"], default="tuning", help="default: tuning")
    parser.add_argument("--solver", choices=SOLVERS, action="append", help="repeatable; default: all, unless --read")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="worker processes; default: 1")
    parser.add_argument("--timeout", type=float, default=300, help="CPU seconds per solve or polish; default: 300")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write each new run as a line of JSON")
    parser.add_argument("--read", type=Path, nargs="+", default=[], metavar="FILE", help="summarize earlier outputs")
    arguments = parser.parse_args()
    for option in ("jobs", "timeout"):
        if not (value := getattr(arguments, option)) > 0:
            parser.error(f"--{option} must be > 0, got {value}")
    names = [name for name in list_problems() if arguments.half in ("both", get_half(name))]
    if unknown := sorted(set(arguments.problems) - set(names)):
        parser.error(f"PROBLEM must be a problem of --half {arguments.half}, got {', '.join(unknown)}")
    names = arguments.problems or names
    try:
        records = [Record(**json.loads(line)) for path in arguments.read for line in path.read_text().splitlines()]
    except (OSError, TypeError, ValueError) as error:
        parser.error(f"--read must name files written by --output: {error}")

    if solvers := arguments.solver or ([] if arguments.read else SOLVERS):
        measure = partial(measure_problem, solvers=solvers, timeout=arguments.timeout)
        with ProcessPoolExecutor(arguments.jobs) as pool, Path(arguments.output or os.devnull).open("w") as output:
            for batch in pool.map(measure, names):
                records += batch
                output.writelines(json.dumps(asdict(record)) + "\n" for record in batch)
                output.flush()
                print(batch[0].problem, ", ".join(record.classify() for record in batch), file=sys.stderr)
    # A later record replaces an earlier one of the same problem and solver.
    print_summary(list({(r.problem, r.solver): r for r in records if r.problem in names}.values()))


if __name__ == "__main__":
    main()
