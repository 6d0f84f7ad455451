"""Times the whole default call of each built-in problem on several thread counts, and prints a Markdown table.

The serial fraction is that of Karp and Flatt ("Measuring Parallel Processor Performance", 1990): (p / s - 1) / (p - 1)
for the speedup s on p threads. It includes synchronization, limited bandwidth and any change of the iteration count.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

SPECS = [
    "eigenvector:n=3000",
    "subspace:n=1500,k=20",
    "sparse-pca:variable_count=2000,component_count=10",
    "spd-mean:n=80,count=120",
    "relu:units=150",
    "tensor:n=56",
    "ica:sources=40,samples=300000",
    "dictionary:n=60",
    "feasibility:n=70,m=6000",
    "phase-retrieval:n=900",
    "ordinal:items=2000,dimension=4,triplets=400000",
    "completion:rows=6000,columns=6000,rank=8",
    "maxcut:n=150000,gap=1e-2",
    "z2-sync:n=3000",
    "phase-sync:n=3000",
    "community:n=200000,within=24,across=4",
    "rotation-sync:n=50000",
    "pose-graph:n=20000",
]


def time_call(command: Path, spec: str, seed: int, thread_count: int) -> float:
    """Returns the seconds of set-up, solve and verification. Generating the instance is not part of the call."""
    arguments = [str(command), "solve", spec, "--json", f"--seed={seed}", f"--threads={thread_count}"]
    seconds = json.loads(subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout)["seconds"]
    return seconds["solve"] + seconds["verify"]


def format_row(spec: str, options: argparse.Namespace) -> str:
    """Each speedup is the median over the seeds, from the best of the interleaved repetitions."""
    thread_counts = [1, *options.threads]
    timings = []
    for seed in options.seeds:
        repetitions = [
            [time_call(options.command, spec, seed, count) for count in thread_counts] for _ in range(options.repeat)
        ]
        timings.append([min(times) for times in zip(*repetitions, strict=True)])
    cells = [f"`{spec}`", f"{1000 * statistics.median(times[0] for times in timings):.0f}"]
    for column, count in enumerate(options.threads, start=1):
        speedup = statistics.median(times[0] / times[column] for times in timings)
        cells += [f"{speedup:.2f}", f"{(count / speedup - 1) / (count - 1):.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=SPECS, help="problem specs, or names that select default specs")
    parser.add_argument("--command", type=Path, default=Path(__file__).parents[1] / "build/bin/ridable")
    parser.add_argument("--threads", type=int, nargs="+", default=[2], help="the thread counts to compare with 1")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    if min(options.threads) < 2:
        parser.error(f"--threads must be >= 2, got {min(options.threads)}")

    columns = "".join(f" speedup on {count} | serial fraction |" for count in options.threads)
    print(f"| instance | one thread, ms |{columns}\n|{'---|' * (2 + 2 * len(options.threads))}")
    default_specs = {spec.partition(":")[0]: spec for spec in SPECS}
    for spec in options.specs:
        print(format_row(default_specs.get(spec, spec), options), flush=True)


if __name__ == "__main__":
    main()
