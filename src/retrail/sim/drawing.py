"""The compiled way from cameras to pictures."""

import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from retrail.sim import clusters, lanes, rasteriser, shading
from retrail.sim.lanes import TILE, WIDTH, kernel


@kernel
def aim(pose: np.ndarray, width: int, height: int, movers: np.ndarray, views: np.ndarray) -> None:
    """Fill `views` with that of the standing scene, and then that of each mover."""
    x, y, z, yaw, pitch, roll, fov_deg = pose
    focal = width / 2 / math.tan(math.radians(fov_deg) / 2)
    forward = math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), -math.sin(pitch)
    level = -math.sin(yaw), math.cos(yaw), 0.0
    above = rasteriser.cross(forward, level, 1.0)
    for k in range(3):
        left = level[k] * math.cos(roll) + above[k] * math.sin(roll)
        up = above[k] * math.cos(roll) - level[k] * math.sin(roll)
        views[0, 0, k] = (width - 1) / 2 * forward[k] - focal * left
        views[0, 1, k] = (height - 1) / 2 * forward[k] - focal * up
        views[0, 2, k] = forward[k]
    for k in range(3):
        a, b, c = views[0, k, 0], views[0, k, 1], views[0, k, 2]
        views[0, k, 3] = -(a * x + b * y + c * z)
        for i in range(len(movers)):
            cos, sin, view = math.cos(movers[i, 3]), math.sin(movers[i, 3]), views[i + 1, k]
            view[0], view[1], view[2] = a * cos + b * sin, b * cos - a * sin, c
            view[3] = a * movers[i, 1] + b * movers[i, 2] + views[0, k, 3]


def _drawer(sources: int) -> Any:
    """Numba's cache notices changes only to a kernel's own file and closure, so this one holds a sum of the others."""

    @kernel
    def draw(*arguments: Any) -> None:
        """The arguments come flat, because Numba takes a tuple from Python more slowly."""
        assert sources
        tree, surfaces = clusters.Clusters(*arguments[:5]), shading.Surfaces(*arguments[5:13])
        present, movers, light, patches, poses, width, height, colour, nearness, triangles = arguments[13:]
        rows, columns = colour.shape[1] // TILE, colour.shape[2] // TILE
        canvas = rasteriser.Canvas(
            np.empty((rows, columns, WIDTH), np.float32),
            np.empty((rows, columns, WIDTH), np.int32),
            np.empty((rows, columns + WIDTH), np.float32),
        )
        views, view_of = np.empty((1 + len(movers), 3, 4)), np.empty(len(present), np.int32)
        for owner in range(len(present)):
            view_of[owner] = 0 if present[owner] else rasteriser.ABSENT
        for i in range(len(movers)):
            if present[int(movers[i, 0])]:
                view_of[int(movers[i, 0])] = i + 1
        for i in range(len(poses)):
            aim(poses[i], width, height, movers, views)
            rasteriser.rasterise(canvas, tree, views, view_of)
            shading.shade(canvas, surfaces, views, view_of, light, patches, colour[i], nearness[i], triangles[i])
            if light[shading.REST, 2]:
                shading.reflect(surfaces.corners, triangles[i], height, light[shading.REST, 2], colour[i])

    return draw


draw = _drawer(sum(zlib.crc32(Path(str(m.__file__)).read_bytes()) for m in (clusters, lanes, rasteriser, shading)))
