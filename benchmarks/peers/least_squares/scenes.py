"""Bundle adjustment scenes with the camera model of Bundle Adjustment in the Large (BAL)."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..harness import Array


@dataclass(frozen=True)
class Scene:
    camera_indices: Array  # one for each observation, like the next two
    point_indices: Array
    pixels: Array
    cameras: Array  # rows of rotation vector, translation, focal length and two radial distortion coefficients
    points: Array

    def get_parameters(self) -> Array:
        return np.append(self.cameras, self.points)

    def with_parameters(self, x: Array) -> "Scene":
        cameras, points = np.split(x, [self.cameras.size])
        return replace(self, cameras=cameras.reshape(-1, 9), points=points.reshape(-1, 3))

    def transform_points(self) -> Array:
        """Returns each observed point in the frame of its camera, which looks along -z."""
        rotations = Rotation.from_rotvec(self.cameras[:, :3]).as_matrix()[self.camera_indices]
        return np.matvec(rotations, self.points[self.point_indices]) + self.cameras[self.camera_indices, 3:6]

    def project_points(self) -> Array:
        p = self.transform_points()
        projections = -p[:, :2] / p[:, 2:]
        s = np.square(projections).sum(axis=1)
        focal_length, k1, k2 = self.cameras[self.camera_indices, 6:].T
        return (focal_length * (1 + k1 * s + k2 * s**2))[:, None] * projections

    def compute_cost(self) -> float:
        return float(np.square(self.project_points() - self.pixels).sum() / 2)


def read_bal(path: Path) -> Scene:
    numbers = np.array(path.read_text().split(), dtype=float)
    camera_count, _, observation_count = numbers[:3].astype(int)
    observations, cameras, points = np.split(numbers[3:], np.cumsum([4 * observation_count, 9 * camera_count]))
    observations = observations.reshape(-1, 4)
    camera_indices, point_indices = observations[:, :2].astype(int).T
    return Scene(camera_indices, point_indices, observations[:, 2:], cameras.reshape(-1, 9), points.reshape(-1, 3))


def remove_points_behind_cameras(scene: Scene) -> Scene:
    is_kept = ~np.isin(scene.point_indices, scene.point_indices[scene.transform_points()[:, 2] >= 0])
    kept_points, point_indices = np.unique(scene.point_indices[is_kept], return_inverse=True)
    return Scene(
        scene.camera_indices[is_kept], point_indices, scene.pixels[is_kept], scene.cameras, scene.points[kept_points]
    )


def observe_points(rotations: Rotation, centers: Array, points: Array, camera_indices: Array) -> Scene:
    """Returns noisy observations and a perturbed start. Row k of `camera_indices` has the cameras of point k."""
    random = np.random.default_rng(1)

    def make_cameras(noise: float) -> Array:
        perturbed = Rotation.from_rotvec(random.normal(0, 0.01 * noise, centers.shape)) * rotations
        translations = -perturbed.apply(centers + random.normal(0, 0.05 * noise, centers.shape))
        intrinsics = random.normal([500, -0.05, 0.01], noise * np.array([5, 0.01, 0.001]), centers.shape)
        return np.hstack([perturbed.as_rotvec(), translations, intrinsics])

    point_indices = np.arange(len(points)).repeat(camera_indices.shape[1])
    truth = Scene(camera_indices.ravel(), point_indices, np.empty(0), make_cameras(0), points)
    pixels = random.normal(truth.project_points(), 0.5)
    return replace(truth, pixels=pixels, cameras=make_cameras(3), points=random.normal(points, 0.2))


def generate_object(camera_count: int, point_count: int, track_length: int) -> Scene:
    """Cameras on a sphere around an object. Each point is seen by `track_length` random cameras."""
    random = np.random.default_rng(0)
    rotations = Rotation.random(camera_count, rng=random)
    camera_indices = np.sort(random.random((point_count, camera_count)).argsort()[:, :track_length])
    points = random.uniform(-2, 2, (point_count, 3))
    return observe_points(rotations, rotations.inv().apply([0, 0, 6]), points, camera_indices)


def generate_sequence(camera_count: int, point_count: int, track_length: int) -> Scene:
    """Cameras that look outward from a closed loop. Each point is seen by `track_length` consecutive cameras."""
    random = np.random.default_rng(0)
    radius = 0.5 * camera_count / (2 * np.pi)

    def rotate_along_loop(positions: Array) -> Rotation:
        return Rotation.from_rotvec(np.outer(2 * np.pi * positions / camera_count, [0, 1, 0]))

    headings = rotate_along_loop(np.arange(camera_count))
    centers = headings.apply([0, 0, -radius]) + random.normal(0, 0.3, (camera_count, 3))
    rotations = Rotation.from_rotvec(random.normal(0, 0.15, centers.shape)) * headings.inv()
    first_cameras = np.arange(point_count) * camera_count // point_count
    offsets = random.uniform([-2, -3, -radius - 10], [2, 3, -radius - 5], (point_count, 3))
    points = rotate_along_loop(first_cameras + track_length / 2).apply(offsets)
    return observe_points(rotations, centers, points, (first_cameras[:, None] + np.arange(track_length)) % camera_count)
