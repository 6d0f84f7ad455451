"""One automatic gradient of the Coulomb energy of points on a sphere (Thomson's problem), against a written loop."""

import numpy as np

from ..harness import Baseline, BenchmarkCase, BenchmarkContext
from ..least_squares.runners import make_program_solver
from ..methods import sample_unit_columns


def make_case(context: BenchmarkContext, point_count: int = 500) -> BenchmarkCase:
    x = sample_unit_columns(0, 3, point_count).T
    x.tofile(context.directory / "a")
    differences = x[:, None] - x
    distances = np.linalg.norm(differences, axis=2, keepdims=True) + np.eye(point_count)[:, :, None]
    euclidean = -np.sum(differences / distances**3, axis=1)
    expected = euclidean - x * np.sum(x * euclidean, axis=1, keepdims=True)
    return BenchmarkCase(
        make_program_solver(context, "pair_energy", "automatic", x),
        [Baseline("hand-written", 1 / 3, {"loop": make_program_solver(context, "pair_energy", "written", x)})],
        lambda gradient: float(np.linalg.norm(gradient - expected) / np.linalg.norm(expected)),
        1e-10,
    )


CASES = {"thomson": make_case}
