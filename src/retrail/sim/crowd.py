"""People who walk to and fro along a path, and step aside for the robot."""

import numpy as np

from retrail.core.geometry import distances_along, points_at
from retrail.sim.scene import Kind, Scene

PERSON_RADIUS_M, BERTH_M = 0.22, 0.62


class Crowd:
    """Moves the movers of `scene`."""

    def __init__(self, scene: Scene, path: np.ndarray, rng: np.random.Generator) -> None:
        self._owners = np.flatnonzero(scene.kinds == Kind.MOVER).tolist()
        count, self._along = len(self._owners), distances_along(path)
        self._line = np.column_stack([path, np.unwrap(np.arctan2(*np.gradient(path, axis=0).T[::-1]))])
        self._places, self._lanes = rng.uniform(4, self._along[-1] - 4, count), rng.uniform(-0.6, 0.6, count)
        self._speeds, self._offsets = rng.uniform(0.7, 1.3, count) * rng.choice([-1, 1], count), self._lanes.copy()
        self.points = np.full((count, 2), np.inf)

    def advance(self, dt_s: float, robot_pose: np.ndarray) -> dict[int, np.ndarray]:
        """Each person's pose."""
        self._places = self._places + self._speeds * dt_s
        self._speeds[(self._places < 3) | (self._places > self._along[-1] - 3)] *= -1
        x, y, heading = points_at(self._line, self._along, self._places).T
        centres, normals = np.column_stack([x, y]), np.column_stack([-np.sin(heading), np.cos(heading)])
        to_robot = robot_pose[:2] - centres
        robot_offset = (to_robot * normals).sum(axis=1)
        side = np.where(self._offsets > robot_offset, 1, -1)
        aside = robot_offset + side * np.maximum(BERTH_M, side * (self._lanes - robot_offset))
        wanted = np.where(np.hypot(*to_robot.T) < 2.2, aside, self._lanes)
        self._offsets = self._offsets + np.clip(wanted - self._offsets, -0.9 * dt_s, 0.9 * dt_s)
        self.points = centres + self._offsets[:, None] * normals
        return dict(zip(self._owners, np.column_stack([self.points, heading]), strict=True))
