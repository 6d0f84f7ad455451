"""Measures the speedup and the peak memory of one solve on several MPI ranks, at one thread for each.

The times are those of the whole command, including the start of MPI. The command's baseline runs without MPI.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

LAUNCH_SCRIPT = Path(__file__).parents[1] / "tests/mpi/launch.sh"
MEMORY_PROBE = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
os.write(2, f"peak {usage.ru_maxrss}\\n".encode())
sys.exit(status != 0)
"""
PYTHON_COST = """
import numpy as np, ridable
ranks = ridable.RankGroup()
data = np.load("rows.npy", mmap_mode="r")
A = data[ranks.partition(len(data))]
problem = ridable.Problem(
    ridable.Sphere(A.shape[1]),
    lambda x, y: -np.sqrt(1 + y * y).mean(),
    lambda x, y: A.T @ (y / np.sqrt(1 + y * y)) / -len(A),
    prepare=lambda x: A @ x,
)
assert ridable.solve(ridable.distribute(problem, ranks, len(A))).succeeded
"""


def generate_files() -> None:
    random = np.random.default_rng(1)
    np.save("rows.npy", random.standard_normal((1_000_000, 200)) * np.append(np.ones(199), 1.1))
    recording = random.laplace(size=(2_000_000, 40)) @ random.standard_normal((40, 40))
    np.save("recording.npy", recording)
    np.savetxt("recording.csv", recording[:1_000_000], fmt="%.9g", delimiter=",")
    matrix = random.standard_normal((100_000, 1600)).view(complex)
    magnitudes = abs(abs(matrix @ random.standard_normal(800)) + 0.3 * random.standard_normal(100_000))
    magnitudes[::25] = 300 * random.random(4000)
    np.save("matrix.npy", matrix)
    np.save("magnitudes.npy", magnitudes)


def measure_run(command: list[str], rank_count: int | None) -> tuple[float, float]:
    """Returns the seconds, and the largest peak resident memory of a rank in MB."""
    launcher = [] if rank_count is None else [str(LAUNCH_SCRIPT), str(rank_count)]
    start_time = time.perf_counter()
    process = subprocess.run(
        [*launcher, sys.executable, "-S", "-c", MEMORY_PROBE, *command], capture_output=True, text=True, check=True
    )
    seconds = time.perf_counter() - start_time
    peaks = [int(line.split()[1]) for line in process.stderr.splitlines() if line.startswith("peak ")]
    return seconds, max(peaks) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="receives 4 GB of generated files, which later runs reuse")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--command", type=Path, default="build/bin/ridable")
    parser.add_argument("--program", type=Path, required=True, help="an optimized build of examples/mpi")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    solve = [str(arguments.command.resolve()), "solve", "--threads", "1"]
    cases = {
        "cpp": [str(arguments.program.resolve()), "rows.npy"],
        "python": [sys.executable, "-c", PYTHON_COST],
        "ica": [*solve, "ica", "recording.npy"],
        "ica-csv": [*solve, "ica", "recording.csv"],
        "phase-retrieval": [*solve, "phase-retrieval:magnitudes=magnitudes.npy", "matrix.npy"],
    }
    os.environ["OMP_NUM_THREADS"] = "1"
    os.chdir(arguments.data_directory)
    if not Path("magnitudes.npy").exists():
        generate_files()
    for name in arguments.cases or cases:
        rank_counts = (None if cases[name][0] == solve[0] else 1, arguments.ranks)
        runs = [[measure_run(cases[name], count) for count in rank_counts] for _ in range(arguments.repeat)]
        one, many = (statistics.median_low(column) for column in zip(*runs, strict=True))
        print(f"{name}: {one[0]:.2f} s, {many[0]:.2f} s, speedup {one[0] / many[0]:.2f}", end="; ")
        print(f"{one[1]:.0f} MB, {many[1]:.0f} MB")


if __name__ == "__main__":
    main()
