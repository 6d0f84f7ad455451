"""Launches Python programs under MPI."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(shutil.which("mpiexec") is None, reason="requires MPI")


def run_on_ranks(rank_count, *arguments):
    command = [ROOT / "tests/mpi/launch.sh", str(rank_count), sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("rank_count", [2, 3])
def test_cases_pass_on_every_rank(rank_count):
    process = run_on_ranks(
        rank_count, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/python/mpi_cases.py"
    )
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize(("action", "message"), [("open('absent')", "with FileNotFoundError"), ("exit()", "")])
def test_rank_that_exits_before_the_solve_ends_the_others(action, message):
    program = f"""
import ridable
ranks = ridable.RankGroup()
if ranks.rank == 1:
    {action}
ridable.solve(ridable.distribute(ridable.Problem(ridable.Sphere(3), sum), ranks))
"""
    process = run_on_ranks(2, "-c", program)
    assert process.returncode != 0 and f"RankError: rank 1 has exited {message}".strip() in process.stderr


@pytest.mark.parametrize("rank_count", [1, 2])
def test_manual_code_block_runs(rank_count):
    [block] = re.findall(r"```python mpi\n(.*?)```", (ROOT / "docs/mpi.md").read_text(), re.DOTALL)
    process = run_on_ranks(rank_count, "-c", block)
    assert process.returncode == 0, process.stderr
