"""Compares the least-squares examples, which are built in $EXAMPLES_DIRECTORY, with SciPy on the same input."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import RigidTransform, Rotation


def run_example(name: str, *arguments: Path, text: str = "") -> subprocess.CompletedProcess[str]:
    program = Path(os.environ["EXAMPLES_DIRECTORY"]) / name
    return subprocess.run([program, *arguments], input=text, capture_output=True, text=True)


def format_line(*fields: object) -> str:
    return " ".join(map(str, fields)) + "\n"


def test_pose_graph_matches_scipy_with_a_false_loop_closure() -> None:
    random = np.random.default_rng(1)
    i, j = np.triu_indices(5, 1)
    start = random.normal(0, 0.7, (5, 6)) * (np.arange(5) > 0)[:, None]
    poses = RigidTransform.from_exp_coords(start)
    noise = random.normal(0, 0.05, (len(i), 6))
    noise[2] += 0.7
    measurements = poses[i].inv() * poses[j] * RigidTransform.from_exp_coords(noise)
    roots = 10 * np.eye(6) + random.standard_normal((len(i), 6, 6))

    def to_poses(x: NDArray) -> RigidTransform:
        return RigidTransform.from_exp_coords(np.append(np.zeros(6), x).reshape(5, 6))

    def compute_residuals(x: NDArray) -> NDArray:
        """Scales each edge's residual so that its squared norm is the Cauchy loss."""
        errors = (measurements.inv() * to_poses(x)[i].inv() * to_poses(x)[j]).as_exp_coords()
        residuals = np.einsum("kab,kb->ka", roots, np.roll(errors, 3, axis=1))  # SciPy has the rotation first
        s = np.square(residuals).sum(axis=1, keepdims=True)
        return (residuals * np.sqrt(9 * np.log1p(s / 9) / s)).ravel()

    def list_fields(pose: RigidTransform) -> list[float]:
        return [*pose.translation, *pose.rotation.as_quat()]

    lines = [format_line("VERTEX_SE3:QUAT", k, *list_fields(poses[k])) for k in range(5)]
    for k, root in enumerate(roots):
        information = (root.T @ root)[np.triu_indices(6)]
        lines.append(format_line("EDGE_SE3:QUAT", i[k], j[k], *list_fields(measurements[k]), *information))
    process = run_example("pose_graph", text="".join(lines))

    assert process.returncode == 0, process.stderr
    expected = to_poses(least_squares(compute_residuals, start[1:].ravel(), ftol=1e-14).x).translation
    np.testing.assert_allclose(np.loadtxt(process.stdout.splitlines())[:, 1:], expected, atol=1e-4)


class Scene:
    """Four cameras that each observe the same 20 points."""

    def __init__(self) -> None:
        random = np.random.default_rng(1)
        self.camera_indices, self.point_indices = np.indices((4, 20)).reshape(2, -1)
        cameras = random.normal([0, 0, 0, 0, 0, -4, 500, -0.1, 0.05], [0.6] * 3 + [0.3] * 3 + [20, 0, 0], (4, 9))
        self.start = np.append(cameras, random.uniform(-1.5, 1.5, (20, 3)))
        self.pixels = random.normal(self.project_points(self.start), 0.3)

    def project_points(self, x: NDArray) -> NDArray:
        cameras, points = x[:36].reshape(4, 9)[self.camera_indices], x[36:].reshape(20, 3)[self.point_indices]
        p = Rotation.from_rotvec(cameras[:, :3]).apply(points) + cameras[:, 3:6]
        projections = -p[:, :2] / p[:, 2:]
        s = np.square(projections).sum(axis=1, keepdims=True)
        return cameras[:, [6]] * (1 + cameras[:, [7]] * s + cameras[:, [8]] * s**2) * projections

    def format_lines(self) -> list[str]:
        observations = map(format_line, self.camera_indices, self.point_indices, *self.pixels.T)
        return [format_line(4, 20, 80), *observations, *map(format_line, self.start)]


def compute_final_cost(path: Path) -> float:
    process = run_example("bundle_adjustment", path)
    assert process.returncode == 0, process.stdout + process.stderr
    return float(process.stdout.split()[-1])


def test_bundle_adjustment_matches_scipy(tmp_path: Path) -> None:
    scene, path = Scene(), tmp_path / "scene.txt"
    path.write_text("".join(scene.format_lines()))
    fit = least_squares(lambda x: (scene.project_points(x) - scene.pixels).ravel(), scene.start, x_scale="jac")
    assert compute_final_cost(path) == pytest.approx(fit.cost, rel=1e-6)


@pytest.mark.parametrize(
    ("line_count", "last_line", "message"),
    [
        (0, "", "unexpected end of file in line 1"),
        (8, "0 7 1.5", "unexpected end of file in observation 7"),
        (8, "0 7 1.5 x\n", "invalid number in observation 7"),
        (8, "4 7 1.5 2\n", "camera 4 or point 7 of observation 7 is out of range"),
        (100, "", "unexpected end of file in camera 2"),
        (-1, "", "unexpected end of file in point 19"),
    ],
)
def test_bundle_adjustment_rejects_invalid_file(tmp_path: Path, line_count: int, last_line: str, message: str) -> None:
    path = tmp_path / "scene.txt"
    path.write_text("".join(Scene().format_lines()[:line_count]) + last_line)
    process = run_example("bundle_adjustment", path)
    assert (process.returncode, process.stderr) == (2, f"{path}: {message}\n")


@pytest.mark.skipif("RIDABLE_DATA" not in os.environ, reason="RIDABLE_DATA is not set")
def test_bundle_adjustment_reaches_reference_cost_of_ladybug() -> None:
    path = Path(os.environ["RIDABLE_DATA"]) / "bal/ladybug-49-7776.txt"
    assert compute_final_cost(path) == pytest.approx(13344.24, rel=1e-4)
