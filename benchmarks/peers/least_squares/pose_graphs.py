"""Pose graphs with full information matrices, in the layout of programs/pose_graph.hpp."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from ..harness import Array

# For each dimension, the indices of (translation, rotation) among SciPy's exponential coordinates.
TANGENT_INDICES = {2: [3, 4, 2], 3: [3, 4, 5, 0, 1, 2]}


def to_transforms(poses: Array) -> RigidTransform:
    if poses.shape[1] == 3:
        return RigidTransform.from_components(poses * [1, 1, 0], Rotation.from_rotvec(poses * [0, 0, 1]))
    return RigidTransform.from_components(poses[:, :3], Rotation.from_quat(poses[:, 3:]))


def to_poses(transforms: RigidTransform, dimension: int) -> Array:
    translations, rotations = transforms.as_components()
    if dimension == 2:
        return np.column_stack([translations[:, :2], rotations.as_rotvec()[:, 2]])
    return np.hstack([translations, rotations.as_quat()])


def compute_exponentials(tangents: Array, dimension: int) -> RigidTransform:
    coordinates = np.zeros((len(tangents), 6))
    coordinates[:, TANGENT_INDICES[dimension]] = tangents
    return RigidTransform.from_exp_coords(coordinates)


@dataclass(frozen=True)
class PoseGraph:
    dimension: int
    i: Array
    j: Array
    measurements: Array
    information: Array
    loss_scale: float = 0  # of the Cauchy loss; 0 for no loss

    def compute_cost(self, poses: Array) -> float:
        x = to_transforms(poses)
        errors = to_transforms(self.measurements).inv() * x[self.i].inv() * x[self.j]
        residuals = errors.as_exp_coords()[:, TANGENT_INDICES[self.dimension]]
        s = np.einsum("ka,kab,kb->k", residuals, self.information, residuals)
        return float(np.sum(self.loss_scale**2 * np.log1p(s / self.loss_scale**2) if self.loss_scale else s) / 2)

    def write(self, path: Path) -> None:
        edges = np.column_stack([self.i, self.j, self.measurements, self.information.reshape(len(self.i), -1)])
        np.append([self.dimension, self.loss_scale], edges).tofile(path)


def read_g2o(path: Path) -> PoseGraph:
    edges = np.array([line.split()[1:] for line in path.read_text().splitlines() if line.startswith("EDGE")], float)
    dimension, size = (2, 3) if edges.shape[1] == 11 else (3, 6)
    rows, columns = np.triu_indices(size)
    information = np.empty((len(edges), size, size))
    information[:, rows, columns] = information[:, columns, rows] = edges[:, -len(rows) :]
    measurements = to_poses(to_transforms(edges[:, 2 : -len(rows)]), dimension)  # normalizes the quaternions
    return PoseGraph(dimension, edges[:, 0].astype(int), edges[:, 1].astype(int), measurements, information)


def generate_walk(pose_count: int, shape: tuple[int, ...]) -> PoseGraph:
    """A random walk on a grid of `shape`, with a loop closure to the previous visit of each cell."""
    random, dimension = np.random.default_rng(pose_count), len(shape)
    size = len(TANGENT_INDICES[dimension])
    # Each direction is kept for four steps, as in a corridor.
    directions = random.choice(np.vstack([np.eye(dimension), -np.eye(dimension)]), pose_count // 4)
    extents = np.array(shape) - 1
    cells = np.abs((directions.repeat(4, axis=0).cumsum(axis=0) + extents) % (2 * extents) - extents)
    pairs = [(k - 1, k) for k in range(1, len(cells))]
    last_visits: dict[tuple[float, ...], int] = {}
    for k, cell in enumerate(map(tuple, cells)):
        if cell in last_visits:
            pairs.append((last_visits[cell], k))
        last_visits[cell] = k
    i, j = np.array(pairs).T
    orientations = random.standard_normal((len(cells), 1 if dimension == 2 else 4))
    truth = to_transforms(np.hstack([cells, orientations]))
    deviations = np.where(np.arange(size) < dimension, 0.05, 0.02)
    factors = deviations[:, None] * (np.eye(size) + 0.15 * random.uniform(-1, 1, (len(i), size, size)))
    noise = compute_exponentials(np.matvec(factors, random.standard_normal((len(i), size))), dimension)
    information = np.linalg.inv(factors @ factors.mT)
    measurements = to_poses(truth[i].inv() * truth[j] * noise, dimension)
    return PoseGraph(dimension, i, j, measurements, (information + information.mT) / 2)


def corrupt_loop_closures(graph: PoseGraph, fraction: float) -> PoseGraph:
    random = np.random.default_rng(0)
    is_corrupted = (graph.j - graph.i != 1) & (random.random(len(graph.i)) < fraction)
    errors = is_corrupted[:, None] * random.uniform(-1, 1, graph.information.shape[:2])
    measurements = to_transforms(graph.measurements) * compute_exponentials(errors, graph.dimension)
    return replace(graph, measurements=to_poses(measurements, graph.dimension))
