"""A user's pose graph with full information matrices, to a relative cost gap of 1e-6.

All solvers start from GTSAM's linear estimate, which is not timed. The baselines are given the cost at which to stop.
ridable runs its default call.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import gtsam
import numpy as np
from scipy.spatial.transform import RigidTransform

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement, SolveFunction
from ..least_squares.pose_graphs import (
    PoseGraph,
    corrupt_loop_closures,
    generate_walk,
    read_g2o,
    to_poses,
    to_transforms,
)
from ..least_squares.runners import make_program_solver, run_gtsam, set_gtsam_target

TOLERANCE = 1e-6
CAUCHY_SCALE = 3
CERES_SETTINGS = [
    f"library={library} ordering={ordering} radius={radius}"
    for library, ordering, radius in [
        ("SUITE_SPARSE", "AMD", "1e16"),
        ("SUITE_SPARSE", "AMD", "1e8 nonmonotonic"),
        ("SUITE_SPARSE", "NESDIS", "1e16"),
        ("EIGEN_SPARSE", "AMD", "1e16"),
    ]
]
GTSAM_SETTINGS = [
    ("MULTIFRONTAL_CHOLESKY", "COLAMD"),
    ("MULTIFRONTAL_CHOLESKY", "METIS"),
    ("MULTIFRONTAL_SOLVER", "COLAMD"),
]


def to_gtsam_poses(poses: Array) -> list[Any]:
    if poses.shape[1] == 3:
        return [gtsam.Pose2(*pose) for pose in poses]
    return [gtsam.Pose3(matrix) for matrix in to_transforms(poses).as_matrix()]


def from_gtsam_values(dimension: int, values: Any) -> Array:
    if dimension == 2:
        return np.ascontiguousarray(gtsam.utilities.extractPose2(values))
    return to_poses(RigidTransform.from_matrix([values.atPose3(k).matrix() for k in range(values.size())]), 3)


def make_gtsam_graph(graph: PoseGraph) -> Any:
    is_planar = graph.dimension == 2
    # GTSAM's tangent vectors in 3-D have the rotation first.
    matrices = graph.information if is_planar else np.roll(graph.information, (3, 3), axis=(1, 2))
    make_factor = gtsam.BetweenFactorPose2 if is_planar else gtsam.BetweenFactorPose3
    factors = gtsam.NonlinearFactorGraph()
    for i, j, z, information in zip(graph.i, graph.j, to_gtsam_poses(graph.measurements), matrices, strict=True):
        noise = gtsam.noiseModel.Gaussian.Information(information)
        if graph.loss_scale:
            noise = gtsam.noiseModel.Robust(gtsam.noiseModel.mEstimator.Cauchy(graph.loss_scale), noise)
        factors.add(make_factor(i, j, z, noise))
    return factors


def compute_linear_start(graph: PoseGraph) -> Array:
    """fastSync accepts only isotropic noise."""
    weights = np.trace(graph.information, axis1=1, axis2=2)[:, None, None]
    factors = make_gtsam_graph(replace(graph, information=weights * np.eye(graph.information.shape[1])))
    synchronize = gtsam.fastSyncPose2 if graph.dimension == 2 else gtsam.fastSyncPose3
    return from_gtsam_values(graph.dimension, synchronize(factors))


def make_gtsam_baseline(context: BenchmarkContext, graph: PoseGraph, poses: Array, target: float) -> Baseline:
    factors, start = make_gtsam_graph(graph), gtsam.Values()
    for k, pose in enumerate(to_gtsam_poses(poses)):
        start.insert(k, pose)
    if graph.dimension == 2:
        factors.addPriorPose2(0, start.atPose2(0), gtsam.noiseModel.Unit.Create(3))
    else:
        factors.addPriorPose3(0, start.atPose3(0), gtsam.noiseModel.Unit.Create(6))

    def solve(solver: str, ordering: str, _: int) -> Measurement:
        parameters = gtsam.LevenbergMarquardtParams()
        parameters.setLinearSolverType(solver)
        parameters.setOrderingType(ordering)
        parameters.setlambdaInitial(1e-10)  # the start is close, and the default of 1e-5 costs iterations
        set_gtsam_target(parameters, target)
        make_optimizer = partial(gtsam.LevenbergMarquardtOptimizer, factors, start, parameters)
        return run_gtsam(context, make_optimizer, partial(from_gtsam_values, graph.dimension))

    settings: dict[str, SolveFunction] = {
        f"{solver} {ordering}": partial(solve, solver, ordering) for solver, ordering in GTSAM_SETTINGS
    }
    return Baseline("GTSAM", 2, settings)


def make_case(name: str, has_loss: bool, context: BenchmarkContext) -> BenchmarkCase:
    graph = GENERATORS[name]() if name in GENERATORS else read_g2o(context.find_data_file(f"poses/{name}.g2o"))
    start = compute_linear_start(graph)

    def make_ceres_solver(setting: str, stop: str, target: float = 0) -> SolveFunction:
        method = f"solver=SPARSE_NORMAL_CHOLESKY {setting} stop={stop}"
        return make_program_solver(context, "pose_graph_ceres", method, start, target)

    def write_and_optimize(graph: PoseGraph) -> Array:
        graph.write(context.directory / "a")
        return make_ceres_solver(CERES_SETTINGS[0], "converged")(0).solution

    if has_loss and name in GENERATORS:
        # Outliers create local minima, and from a more distant start the solvers reach different ones.
        start = write_and_optimize(graph)
        graph = corrupt_loop_closures(graph, 0.05)
    graph = replace(graph, loss_scale=CAUCHY_SCALE if has_loss else 0)
    optimum = graph.compute_cost(write_and_optimize(graph))
    target = optimum * (1 + TOLERANCE)
    return BenchmarkCase(
        make_program_solver(context, "pose_graph_ridable", "default", start, target),
        [
            Baseline("Ceres", 2, {setting: make_ceres_solver(setting, "target", target) for setting in CERES_SETTINGS}),
            make_gtsam_baseline(context, graph, start, target),
        ],
        lambda poses: graph.compute_cost(poses) / optimum - 1,
        TOLERANCE,
    )


GENERATORS: dict[str, Callable[[], PoseGraph]] = {
    "walk-2d": partial(generate_walk, 8000, (60, 60)),
    "walk-3d": partial(generate_walk, 4000, (40, 40, 3)),
}
# cubicle.g2o is omitted because 5021 of its 16869 information matrices are indefinite.
NAMES = ("intel", "city10000", "parking-garage", "sphere2500", *GENERATORS)
CASES = {
    f"{name}-{loss}": partial(make_case, name, loss == "cauchy") for name in NAMES for loss in ("squared", "cauchy")
}
