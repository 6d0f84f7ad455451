"""Bundle adjustment, to within 1e-4 of the final cost of Ceres's default call.

Real scenes converge slowly, so that stopping criteria dominate the time. In the cases named "target" every solver
stops at that cost. In those named "default" ridable and Ceres apply their own criteria.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import gtsam
import numpy as np
from gtsam.symbol_shorthand import P
from scipy.spatial.transform import Rotation

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement, SolveFunction
from ..least_squares.runners import make_program_solver, run_gtsam, set_gtsam_target
from ..least_squares.scenes import Scene, generate_object, generate_sequence, read_bal, remove_points_behind_cameras

TOLERANCE = 1e-4
MAX_DENSE_CAMERA_COUNT = 100
FLIP = np.diag([1.0, -1, -1])  # GTSAM's cameras look along +z, with y pointing down


def make_gtsam_problem(scene: Scene) -> tuple[Any, Any]:
    factors, values, noise = gtsam.NonlinearFactorGraph(), gtsam.Values(), gtsam.noiseModel.Unit.Create(2)
    for i, j, pixel in zip(scene.camera_indices, scene.point_indices, scene.pixels * [1, -1], strict=True):
        factors.add(gtsam.GeneralSFMFactorCal3Bundler(pixel, noise, i, P(j)))
    for i, camera in enumerate(scene.cameras):
        pose = gtsam.Pose3(gtsam.Rot3(FLIP @ Rotation.from_rotvec(camera[:3]).as_matrix()), FLIP @ camera[3:6])
        values.insert(i, gtsam.PinholeCameraCal3Bundler(pose.inverse(), gtsam.Cal3Bundler(*camera[6:], 0, 0)))
    for j, point in enumerate(scene.points):
        values.insertPoint3(P(j), point)
    return factors, values


def from_gtsam_values(scene: Scene, values: Any) -> Array:
    parts = []
    for camera in map(values.atPinholeCameraCal3Bundler, range(len(scene.cameras))):
        matrix = FLIP @ camera.pose().inverse().matrix()[:3]
        calibration = camera.calibration()
        intrinsics = [calibration.fx(), calibration.k1(), calibration.k2()]
        parts += [Rotation.from_matrix(matrix[:, :3]).as_rotvec(), matrix[:, 3], intrinsics]
    return np.concatenate([*parts, *(values.atPoint3(P(j)) for j in range(len(scene.points)))])


def make_gtsam_baseline(context: BenchmarkContext, scene: Scene, target: float) -> Baseline:
    factors, start = make_gtsam_problem(scene)
    optimizer = gtsam.SfmLevenbergMarquardtOptimizer

    def make_optimizer(damping: float) -> Any:
        parameters = gtsam.SfmLevenbergMarquardtParams.ceresDefaults()
        # The default, MULTIFRONTAL_SOLVER, takes at least twice as long in either elimination mode.
        parameters.setLinearSolverType("MULTIFRONTAL_CHOLESKY")
        parameters.setOrdering(optimizer.CreateSchurOrdering(factors, optimizer.CreateReducedOrdering(factors, start)))
        parameters.setlambdaInitial(damping)
        set_gtsam_target(parameters, target)
        return optimizer(factors, start, parameters)

    def solve(damping: float, _: int) -> Measurement:
        return run_gtsam(context, partial(make_optimizer, damping), partial(from_gtsam_values, scene))

    settings: dict[str, SolveFunction] = {f"lambda={damping:g}": partial(solve, damping) for damping in (1e-4, 1e-8)}
    return Baseline("GTSAM", 2, settings)


def list_ceres_settings(scene: Scene) -> list[str]:
    solvers = ["solver=SPARSE_SCHUR library=SUITE_SPARSE"]
    # On a long sequence these are several times slower, and tuning them would dominate the benchmark's time.
    if len(scene.cameras) <= MAX_DENSE_CAMERA_COUNT:
        solvers += ["solver=DENSE_SCHUR library=LAPACK", "solver=ITERATIVE_SCHUR library=SUITE_SPARSE"]
    return [f"{solver} radius={radius}" for solver in solvers for radius in ("1e4", "1e8")]


def make_case(name: str, stop: str, context: BenchmarkContext) -> BenchmarkCase:
    scene = SCENES[name](context)
    np.column_stack([scene.camera_indices, scene.point_indices, scene.pixels]).tofile(context.directory / "a")
    start, settings = scene.get_parameters(), list_ceres_settings(scene)

    def make_ceres_solver(setting: str, stop: str, target: float = 0) -> SolveFunction:
        method = f"{setting} ordering=AMD stop={stop}"
        return make_program_solver(context, "bundle_adjustment_ceres", method, start, target)

    reference = scene.with_parameters(make_ceres_solver(settings[0], "default")(0).solution).compute_cost()
    target = reference * (1 + TOLERANCE)
    baselines = [Baseline("Ceres", 2, {setting: make_ceres_solver(setting, stop, target) for setting in settings})]
    # GTSAM ignores an observation of a point behind its camera, and would minimize another cost.
    if stop == "target" and np.all(scene.transform_points()[:, 2] < 0):
        baselines.append(make_gtsam_baseline(context, scene, target))
    return BenchmarkCase(
        make_program_solver(context, "bundle_adjustment_ridable", stop, start, target),
        baselines,
        lambda x: scene.with_parameters(x).compute_cost() / reference - 1,
        TOLERANCE,
    )


def read_ladybug(context: BenchmarkContext) -> Scene:
    return read_bal(context.find_data_file("bal/ladybug-49-7776.txt"))


SCENES: dict[str, Callable[[BenchmarkContext], Scene]] = {
    "ladybug": read_ladybug,
    "ladybug-front": lambda context: remove_points_behind_cameras(read_ladybug(context)),
    "object": lambda _: generate_object(24, 10000, 12),
    "sequence": lambda _: generate_sequence(400, 20000, 6),
}
CASES = {f"{stop}-{name}": partial(make_case, name, stop) for stop in ("target", "default") for name in SCENES}
