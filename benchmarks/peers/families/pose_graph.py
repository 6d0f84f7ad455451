"""Pose graphs and their rotations alone, against GTSAM from its own linear start.

The time of ridable includes its proof. Both sides use the isotropic weights of the `pose-graph`
cost. GTSAM's fastest factors measure geodesic instead of chordal errors, so the tolerance on the
chordal cost is loose.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import gtsam
import numpy as np
from gtsam.symbol_shorthand import R, T

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement
from ..least_squares.pose_graphs import generate_walk, read_g2o, to_transforms
from ..least_squares.runners import limit_cores

FILES = ("smallGrid3D", "CSAIL", "intel", "parking-garage", "sphere2500", "city10000", "cubicle")
WALKS = {"walk-2d": (12000, (70, 70)), "walk-3d": (4000, (40, 40, 3))}
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Edges:
    sources: Array
    targets: Array
    rotations: Array
    translations: Array
    rotation_weights: Array
    translation_weights: Array

    @property
    def dimension(self) -> int:
        return int(self.translations.shape[1])

    @property
    def pose_count(self) -> int:
        return int(max(self.sources.max(), self.targets.max())) + 1

    def compute_cost(self, x: Array) -> float:
        """`x` has the blocks [R t], or R for the rotations' cost."""
        r, i, j = x[:, :, : self.dimension], self.sources, self.targets
        cost = self.rotation_weights @ np.square(r[j] - r[i] @ self.rotations).sum(axis=(1, 2))
        if x.shape != r.shape:
            residuals = x[j, :, -1] - x[i, :, -1] - np.matvec(r[i], self.translations)
            cost += self.translation_weights @ np.square(residuals).sum(axis=1)
        return float(cost)


def read_edges(file: Path) -> Edges:
    graph = read_g2o(file)
    d, matrices = graph.dimension, to_transforms(graph.measurements).as_matrix()
    rotation_weights = (1 if d == 2 else 1.5) / np.linalg.trace(np.linalg.inv(graph.information[:, d:, d:]))
    translation_weights = d / np.linalg.trace(np.linalg.inv(graph.information[:, :d, :d]))
    return Edges(graph.i, graph.j, matrices[:, :d, :d], matrices[:, :d, 3], rotation_weights, translation_weights)


def make_rotation(matrix: Array) -> Any:
    return gtsam.Rot3(matrix) if len(matrix) == 3 else gtsam.Rot2.fromCosSin(*matrix[:, 0])


def make_between_graph(edges: Edges, group: str, is_isotropic: bool = False) -> Any:
    """`group` is GTSAM's name of the variables' type, such as Pose3. A prior fixes the gauge.
    fastSync requires `is_isotropic`, which gives the translations the precision of the rotations.
    """
    graph, d = gtsam.NonlinearFactorGraph(), edges.dimension
    for k, (i, j) in enumerate(zip(edges.sources, edges.targets, strict=True)):
        measurement, precisions = make_rotation(edges.rotations[k]), [2 * edges.rotation_weights[k]] * (2 * d - 3)
        if group.startswith("Pose"):
            measurement = getattr(gtsam, group)(measurement, edges.translations[k])
            translation_precisions = [precisions[0] if is_isotropic else edges.translation_weights[k]] * d
            precisions = translation_precisions + precisions if d == 2 else precisions + translation_precisions
        noise = gtsam.noiseModel.Diagonal.Precisions(np.array(precisions))
        graph.add(getattr(gtsam, f"BetweenFactor{group}")(i, j, measurement, noise))
    graph.add(
        getattr(gtsam, f"PriorFactor{group}")(0, getattr(gtsam, group)(), gtsam.noiseModel.Unit.Create(len(precisions)))
    )
    return graph


def solve_levenberg_marquardt(
    edges: Edges, group: str, graphs: tuple[Any, Any], ordering: str, _seed: int
) -> Measurement:
    start_graph, graph = graphs
    parameters = gtsam.LevenbergMarquardtParams()
    parameters.setOrderingType(ordering)
    parameters.setAbsoluteErrorTol(0)
    parameters.setlambdaInitial(1e-10)  # the start is close, and the default of 1e-5 costs iterations
    start_time = perf_counter()
    start = getattr(gtsam, f"fastSync{group}")(start_graph, getattr(gtsam.Ordering.OrderingType, ordering))
    optimizer = gtsam.LevenbergMarquardtOptimizer(graph, start, parameters)
    values = optimizer.optimize()
    seconds = perf_counter() - start_time
    blocks = [getattr(values, f"at{group}")(i).matrix()[: edges.dimension] for i in range(edges.pose_count)]
    return Measurement(np.array(blocks), seconds, optimizer.iterations())


def solve_staircase(edges: Edges, start_graph: Any, _seed: int) -> Measurement:
    """The solution is NaN unless it is certified. Building its inputs is not timed."""
    graph, d = gtsam.NonlinearFactorGraph(), edges.dimension
    for k, (i, j) in enumerate(zip(edges.sources, edges.targets, strict=True)):
        noise = gtsam.noiseModel.Isotropic.Precision(2 * d - 3, edges.rotation_weights[k])
        graph.add(getattr(gtsam, f"FrobeniusBetweenFactorRot{d}")(R(i), R(j), make_rotation(edges.rotations[k]), noise))
        make_factor = getattr(gtsam, f"RelativeTranslationFactor{d}")
        graph.add(make_factor(R(i), T(i), T(j), edges.translations[k], edges.translation_weights[k]))
    start_time = perf_counter()
    poses = getattr(gtsam, f"fastSyncPose{d}")(start_graph, gtsam.Ordering.OrderingType.COLAMD)
    start_seconds = perf_counter() - start_time
    start = gtsam.Values()
    for i in range(edges.pose_count):
        pose = getattr(poses, f"atPose{d}")(i)
        start.insert(R(i), pose.rotation().matrix().T)
        start.insert(T(i), pose.translation().reshape(1, d))
    parameters = gtsam.RiemannianStaircaseParams()
    parameters.pMin = d
    start_time = perf_counter()
    result = gtsam.RiemannianStaircaseOptimizer(graph, start, parameters).optimize()
    seconds = start_seconds + perf_counter() - start_time
    if not (result.certified and result.hasRoundedSolution()):
        return Measurement(np.full((edges.pose_count, d, d + 1), np.nan), seconds, 0)
    values = result.roundedValues()
    blocks = [np.vstack([values.atMatrix(R(i)), values.atMatrix(T(i))]).T for i in range(edges.pose_count)]
    solution = np.array(blocks)
    u, _, vt = np.linalg.svd(solution[:, :, :d])  # its rotations are only nearly orthogonal
    solution[:, :, :d] = u @ vt
    return Measurement(solution, seconds, 0)


def solve_and_prove(context: BenchmarkContext, problem: str, file: Path, seed: int) -> Measurement:
    run, record = context.solve([problem, str(file)], seed, "output")
    solution = run.solution if record["metrics"]["proved"] else np.full_like(run.solution, np.nan)
    return replace(run, solution=solution, seconds=run.seconds + run.verify_seconds, verify_seconds=0)


def find_graph_file(name: str, context: BenchmarkContext) -> Path:
    if name in FILES:
        return context.find_data_file(f"poses/{name}.g2o").resolve()
    graph = generate_walk(*WALKS[name])
    rows, columns = np.triu_indices(graph.information.shape[1])
    table = np.column_stack([graph.i, graph.j, graph.measurements, graph.information[:, rows, columns]])
    tag = "EDGE_SE2" if graph.dimension == 2 else "EDGE_SE3:QUAT"
    np.savetxt(context.directory / "walk.g2o", table, fmt=tag + " %.17g" * table.shape[1])
    return context.directory / "walk.g2o"


def make_case(name: str, kind: str, context: BenchmarkContext) -> BenchmarkCase:
    file = find_graph_file(name, context)
    edges = read_edges(file)
    problem, group = ("rotation-sync", "Rot") if kind == "rotations" else ("pose-graph", "Pose")
    group += str(edges.dimension)
    start_graph = make_between_graph(edges, group, is_isotropic=True)
    if kind == "staircase":
        baseline = Baseline(
            "GTSAM", 3, {"staircase": limit_cores(context)(partial(solve_staircase, edges, start_graph))}
        )
    else:
        solve = partial(solve_levenberg_marquardt, edges, group, (start_graph, make_between_graph(edges, group)))
        baseline = Baseline(
            "GTSAM", 2, {ordering: limit_cores(context)(partial(solve, ordering)) for ordering in ("COLAMD", "METIS")}
        )
    solve_ridable = partial(solve_and_prove, context, problem, file)
    proved_cost = edges.compute_cost(solve_ridable(1).solution)
    return BenchmarkCase(solve_ridable, [baseline], lambda x: abs(edges.compute_cost(x) / proved_cost - 1), TOLERANCE)


CASES: dict[str, Callable[[BenchmarkContext], BenchmarkCase]] = {
    f"{kind}/{name}": partial(make_case, name, kind)
    for kind in ("poses", "rotations", "staircase")
    for name in (*FILES, *WALKS)
}
