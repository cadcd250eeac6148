"""Finding which way is up in a heap of triangles, and where its floor lies."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from retrail.core.errors import BadInput

UP_AXES = ("x", "y", "z", "-x", "-y", "-z")
BIN_M = 0.02
THICKEST_SLAB_M = 0.4


def upright(up: str) -> np.ndarray:
    """The rotation that turns the axis `up` on to z. A glTF point (x, y, z) becomes (x, -z, y)."""
    if up not in UP_AXES:
        raise BadInput(f"The up axis is {up!r}. Give one of {', '.join(UP_AXES)}.")
    z = np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
    x = np.eye(3)[int(up[-1] == "x")]
    return np.array([x, np.cross(z, x), z])


def guess_up(triangles: np.ndarray, usual: str | None) -> str | None:
    """The one of y and z that has clearly the larger floor; failing that, the `usual` one."""
    y, z = (_level_areas(triangles @ upright(up).T)[1].max() for up in "yz")
    margin = 1.3 if usual is None else 2.0
    return "y" if y > margin * z else "z" if z > margin * y else usual


def find_floor(triangles: np.ndarray) -> tuple[np.ndarray, float]:
    """The small rotation that levels a tilted scan, and the floor's height after it."""
    areas = _area_vectors(triangles)
    normal = np.array([0.0, 0.0, 1.0])
    for cone in (0.8, 0.9):  # a sum of area vectors hardly depends on bumps
        normal = normal * 1e-12 + areas[areas @ normal > cone * np.linalg.norm(areas, axis=1)].sum(axis=0)
        normal /= np.linalg.norm(normal)
    # Sloping roofs and ramps can mislead that sum, so a tilt must earn its place with a larger floor.
    turn = max(np.eye(3), _levelled(normal), key=lambda turn: _level_areas(triangles @ turn.T)[1].max())
    turned = triangles @ turn.T
    height = _lowest_floor(*_level_areas(turned))

    # Fit a plane to what lies near that height, by least absolute distance so that rugs do not tip it.
    points, weights = turned.reshape(-1, 3), np.repeat(_level_weights(turned), 3)
    near = (np.abs(points[:, 2] - height) < 0.1) & (weights > 0)
    terms, heights, weights = np.column_stack([points[near, :2], np.ones(near.sum())]), points[near, 2], weights[near]
    plane = np.array([0.0, 0.0, height])
    for _ in range(12):
        weighted = terms.T * (weights / np.maximum(np.abs(heights - terms @ plane), 1e-5))
        plane = np.linalg.lstsq(weighted @ terms, weighted @ heights, rcond=None)[0]
    fine = _levelled(np.array([-plane[0], -plane[1], 1.0]))
    return fine @ turn, float(plane[2] * fine[2, 2])


def _levelled(normal: np.ndarray) -> np.ndarray:
    z = normal / np.linalg.norm(normal)
    y = np.cross(z, (1, 0, 0))
    y /= np.linalg.norm(y)
    return np.array([np.cross(y, z), y, z])


def _area_vectors(triangles: np.ndarray) -> np.ndarray:
    """Each one points upwards, since files do not agree on winding."""
    areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    return np.where(areas[:, 2:] < 0, -areas, areas)


def _level_weights(triangles: np.ndarray) -> np.ndarray:
    """The area from above of each triangle that is roughly level and could be part of a floor."""
    areas = _area_vectors(triangles)
    level = (areas[:, 2] > 0.7 * np.linalg.norm(areas, axis=1)) & (np.ptp(triangles[..., 2], axis=1) < 0.2)
    return areas[:, 2] * level


def _level_areas(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Heights, and the level area within 5 cm of each."""
    heights = triangles[..., 2].mean(axis=1)
    areas = np.bincount(np.rint((heights - heights.min()) / BIN_M).astype(int), _level_weights(triangles))
    return heights.min() + BIN_M * np.arange(len(areas)), 5 * uniform_filter1d(areas, 5, mode="constant")


def _lowest_floor(heights: np.ndarray, areas: np.ndarray) -> float:
    """The lowest large level; or the top of it, where it is the underside of a slab."""
    peaks = np.flatnonzero((areas == maximum_filter1d(areas, 9)) & (areas >= 0.3 * areas.max()))
    slab = (heights[peaks] < heights[peaks[0]] + THICKEST_SLAB_M) & (areas[peaks] >= 0.7 * areas[peaks[0]])
    return float(heights[peaks[slab][-1]])
