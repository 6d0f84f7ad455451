"""A user's costs in C++ whose functions take little time: a camera pose, and a million unit vectors."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from ..harness import PROGRAMS_PATH, Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement, SolveFunction
from ..protocol import run_external

TOLERANCE = 1e-7  # on the gradient norm, relative to that at the start

PoseBaseline: TypeAlias = tuple[str, float, Sequence[tuple[str, str]]]  # name, target speedup, (program, method) pairs


def make_pose_case(
    ridable_command: tuple[str, str], baselines: Sequence[PoseBaseline], context: BenchmarkContext
) -> BenchmarkCase:
    """`ridable_command` is a program and its method."""
    random = np.random.default_rng(20)
    rotation, translation = Rotation.random(rng=random), np.array([0.3, -0.2, 5])
    points = random.standard_normal((20, 3))
    in_camera = rotation.apply(points) + translation
    pixels = in_camera[:, :2] / in_camera[:, 2:] + 0.002 * random.standard_normal((20, 2))
    np.hstack([points, pixels]).tofile(context.directory / "a")

    def sample_start(seed: int) -> Array:
        noise = 0.2 * np.random.default_rng(seed).standard_normal((2, 3))
        return np.append((Rotation.from_rotvec(noise[0]) * rotation).as_matrix().T, translation + noise[1])

    def compute_gradient_norm(pose: Array) -> float:
        rotated = points @ pose[:9].reshape(3, 3)
        depths = rotated[:, 2:] + pose[11]
        projections = (rotated[:, :2] + pose[9:11]) / depths
        errors = projections - pixels
        forces = np.hstack([errors, -np.sum(errors * projections, axis=1, keepdims=True)]) / depths
        return float(np.linalg.norm([forces.sum(axis=0), np.cross(rotated, forces).sum(axis=0) / np.sqrt(2)]))

    def solve(program: str, method: str, tolerance: float, seed: int) -> Measurement:
        return run_external(context, PROGRAMS_PATH / program, method, "a", sample_start(seed), tolerance)

    scale = compute_gradient_norm(sample_start(0))

    def make_baseline(name: str, target_speedup: float, commands: Sequence[tuple[str, str]]) -> Baseline:
        settings: dict[str, SolveFunction] = {
            f"{method} to {factor:g}": partial(solve, program, method, factor * TOLERANCE * scale)
            for program, method in commands
            for factor in (1, 0.25)
        }
        return Baseline(name, target_speedup, settings)

    return BenchmarkCase(
        partial(solve, *ridable_command, 0),
        [make_baseline(*baseline) for baseline in baselines],
        lambda pose: compute_gradient_norm(pose) / scale,
        TOLERANCE,
    )


def make_stencil_case(method: str, context: BenchmarkContext, width: int = 1000) -> BenchmarkCase:
    """The data is a smooth field of directions with noise, and the start is the data with more noise."""
    u, v = np.meshgrid(*2 * [np.linspace(0, 2 * np.pi, width, endpoint=False)])
    field = np.stack([np.cos(3 * u) * np.sin(v), np.sin(3 * u), np.cos(2 * v) + 0.5], axis=-1).reshape(-1, 3)
    b = 0.1 * (field + 0.3 * np.random.default_rng(0).standard_normal(field.shape))
    b.tofile(context.directory / "a")

    def sample_start(seed: int) -> Array:
        x = b + 0.01 * np.random.default_rng(seed).standard_normal(b.shape)
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    def compute_mean_gradient(x: Array) -> float:
        g = b + sum(np.roll(x, shift, axis=0) for shift in (1, -1, width, -width))
        return float(np.linalg.norm(g - x * np.sum(x * g, axis=1, keepdims=True)) / width)

    scale = compute_mean_gradient(sample_start(0))

    def solve(method: str, seed: int) -> Measurement:
        return run_external(context, PROGRAMS_PATH / "stencil", method, "a", sample_start(seed), TOLERANCE * scale)

    return BenchmarkCase(
        partial(solve, method),
        [Baseline("hand-written", 1, {"Barzilai-Borwein": partial(solve, "loop")})],
        lambda x: compute_mean_gradient(x) / scale,
        TOLERANCE,
    )


def list_residual_commands(program: str, jacobian: str) -> list[tuple[str, str]]:
    return [(program, f"jacobian={jacobian} radius={radius}") for radius in ("1e4", "1e10")]


def make_pose_residuals_case(jacobian: str, ceres_speedup: float, context: BenchmarkContext) -> BenchmarkCase:
    baselines = [
        ("Ceres", ceres_speedup, list_residual_commands("pose_residuals_ceres", jacobian)),
        ("TinySolver", 1, list_residual_commands("pose_tiny_solver", jacobian)),
    ]
    return make_pose_case(("pose_residuals_ridable", jacobian), baselines, context)


POSE_COMMANDS = [
    ("pose_ceres", "LBFGS"),
    ("pose_ceres", "BFGS"),
    *list_residual_commands("pose_residuals_ceres", "automatic"),
]
CASES = {
    "pose": partial(make_pose_case, ("pose_ridable", "default"), [("Ceres", 1.5, POSE_COMMANDS)]),
    "residuals-automatic": partial(make_pose_residuals_case, "automatic", 3),
    "residuals-written": partial(make_pose_residuals_case, "written", 5),
    "stencil-gd": partial(make_stencil_case, "gd"),
    "stencil-default": partial(make_stencil_case, "default"),
}
