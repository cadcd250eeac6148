"""Poses in the plane, as arrays (..., 3) of x, y and yaw."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Angle = TypeVar("Angle", float, np.ndarray)


def wrap(angle: Angle) -> Angle:
    """The same direction, from -pi to pi."""
    return (angle + math.pi) % math.tau - math.pi


def compose(pose: ArrayLike, move: ArrayLike) -> np.ndarray:
    """Where a body at `pose` ends after `move`, which is given in its own frame."""
    (x, y, yaw), (forward, left, turn) = _parts(pose), _parts(move)
    cos, sin = _cos_sin(yaw)
    return np.array([x + cos * forward - sin * left, y + sin * forward + cos * left, wrap(yaw + turn)]).T


def between(origin: ArrayLike, pose: ArrayLike) -> np.ndarray:
    """`pose` as seen from `origin`."""
    (x0, y0, yaw0), (x, y, yaw) = _parts(origin), _parts(pose)
    (cos, sin), dx, dy = _cos_sin(yaw0), x - x0, y - y0
    return np.array([cos * dx + sin * dy, cos * dy - sin * dx, wrap(yaw - yaw0)]).T


def _parts(poses: ArrayLike) -> Any:
    """x, y and yaw. Those of a single pose are Python's floats, which are several times faster than NumPy's."""
    array = np.asarray(poses, float)
    return array.tolist() if array.ndim == 1 else array.T


def _cos_sin(angle: Angle) -> tuple[Angle, Angle]:
    return (math.cos(angle), math.sin(angle)) if isinstance(angle, float) else (np.cos(angle), np.sin(angle))


def to_body(pose: ArrayLike, points: np.ndarray) -> np.ndarray:
    """World points (..., 2) in the frame of a body at `pose`."""
    x, y, yaw = _parts(pose)
    return (points - (x, y)) @ rotation(yaw)


def to_world(pose: ArrayLike, points: np.ndarray) -> np.ndarray:
    """Points (..., 2) in the frame of a body at `pose`, in the world."""
    x, y, yaw = _parts(pose)
    return points @ rotation(-yaw) + (x, y)


def rotation(yaw: float) -> np.ndarray:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin], [sin, cos]])


def arc(distance_m: float, turn: float) -> np.ndarray:
    """The move made by driving `distance_m` while turning steadily through `turn`."""
    chord = distance_m * (math.sin(turn / 2) / (turn / 2) if turn / 2 else 1.0)
    return np.array([chord * math.cos(turn / 2), chord * math.sin(turn / 2), turn])


def attitude(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """The 3x3 rotation whose columns are a body's forward, left and up axes. Positive pitch looks down."""
    cy, cp, cr = math.cos(yaw), math.cos(pitch), math.cos(roll)
    sy, sp, sr = math.sin(yaw), math.sin(pitch), math.sin(roll)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def distances_along(points: np.ndarray) -> np.ndarray:
    """Length of the polyline (N, 2 or more) up to each of its points; columns past the second are ignored."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(points[:, :2], axis=0).T))])


def points_at(points: np.ndarray, along: np.ndarray, distances_m: ArrayLike) -> np.ndarray:
    """Interpolate each column of `points`, which lie at `along`, at `distances_m`."""
    return np.stack([np.interp(np.asarray(distances_m), along, column) for column in points.T], axis=-1)
