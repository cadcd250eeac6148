"""Where a ground robot may go: a clearance field made from a scene's triangles."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from retrail.core.errors import BadInput

CELL_M = 0.05
STEP_M = 0.05  # anything lower is driven over, and anything deeper is a drop
HEADROOM_M = 1.6
MAX_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """`clearance[row, column]` is the distance to the nearest obstacle or drop; rows run along y from `origin`."""

    clearance: np.ndarray
    origin: np.ndarray

    @classmethod
    def of(cls, triangles: np.ndarray, extent: tuple[float, float, float, float] | None) -> "FloorPlan":
        points = triangles.reshape(-1, 3)[:, :2]
        low, high = (points.min(axis=0), points.max(axis=0)) if extent is None else np.reshape(extent, (2, 2))
        origin = np.asarray(low, float) - 2 * CELL_M
        columns, rows = np.ceil((high - origin) / CELL_M).astype(int) + 3
        if rows * columns > MAX_CELLS:
            raise BadInput(
                f"The scene is {columns * CELL_M:.0f} x {rows * CELL_M:.0f} m, past the limit of "
                f"{MAX_CELLS * CELL_M**2:.0f} square metres. If it is not in metres, give its scale."
            )
        in_cells = (triangles - (*origin, 0.0)) / (CELL_M, CELL_M, 1.0)
        floor, obstacle = np.zeros((2, rows, columns), np.bool_)
        _mark_slab(in_cells, -STEP_M, STEP_M, floor)
        _mark_slab(in_cells, STEP_M, HEADROOM_M, obstacle)
        free = np.pad((floor & ~obstacle)[1:-1, 1:-1], 1).astype(np.uint8)
        # OpenCV's last bit differs from call to call, which would flip ties between equally good paths.
        cells = np.sqrt(np.rint(cv2.distanceTransform(free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) ** 2))
        return cls(cells * np.float32(CELL_M), origin)

    def clearance_at(self, points: ArrayLike) -> np.ndarray:
        """Clearance at points (..., 2), which is 0 off the plan."""
        cells = (np.asarray(points) - self.origin) / CELL_M
        return _sampled(self.clearance, cells.reshape(-1, 2)).reshape(cells.shape[:-1])

    def ranges(self, point: ArrayLike, directions: np.ndarray, limit_m: float) -> np.ndarray:
        """How far the floor is free from `point` along each world direction."""
        column, row = (np.asarray(point) - self.origin) / CELL_M
        return _march(self.clearance, column, row, directions, limit_m)

    @cached_property
    def open_points(self) -> np.ndarray:
        """Points (N, 2), 0.1 m apart, of the largest region that a small robot can drive all over."""
        roomy = (self.clearance[::2, ::2] > 0.27).astype(np.uint8)
        count, labels, statistics, _ = cv2.connectedComponentsWithStats(roomy)
        if count < 2:
            raise BadInput("The scene has no free floor at height 0. Check its up axis and scale.")
        largest = 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
        return np.argwhere(labels == largest)[:, ::-1] * 2 * CELL_M + self.origin


@njit(cache=True)
def _sampled(grid: np.ndarray, cells: np.ndarray) -> np.ndarray:
    values = np.zeros(len(cells), np.float32)
    for index, (x, y) in enumerate(cells):
        if 0 <= x < grid.shape[1] - 1 and 0 <= y < grid.shape[0] - 1:
            column, row = int(x), int(y)
            for down, share in enumerate((1 - (y - row), y - row)):
                left, right = grid[row + down, column], grid[row + down, column + 1]
                values[index] += share * (left + (x - column) * (right - left))
    return values


@njit(cache=True)
def clip_polygon(polygon: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The part of a convex polygon (corners, attributes) where `heights`, given per corner, is not negative."""
    kept, count = np.empty((len(polygon) + 1, polygon.shape[1])), 0
    for here in range(len(polygon)):
        before = here - 1
        if (heights[here] >= 0) != (heights[before] >= 0):
            share = heights[before] / (heights[before] - heights[here])
            for k in range(polygon.shape[1]):
                kept[count, k] = polygon[before, k] + share * (polygon[here, k] - polygon[before, k])
            count += 1
        if heights[here] >= 0:
            for k in range(polygon.shape[1]):
                kept[count, k] = polygon[here, k]
            count += 1
    return kept[:count]


@njit(cache=True)
def _mark_slab(triangles: np.ndarray, low: float, high: float, grid: np.ndarray) -> None:
    """Mark each cell that a triangle touches between two heights."""
    for triangle in triangles:
        part = clip_polygon(triangle, triangle[:, 2] - low)
        part = clip_polygon(part, high - part[:, 2])
        if len(part) == 0:
            continue
        for row in range(max(round(part[:, 1].min()), 0), min(round(part[:, 1].max()) + 1, grid.shape[0])):
            strip = clip_polygon(part, part[:, 1] - (row - 0.5))
            strip = clip_polygon(strip, (row + 0.5) - strip[:, 1])
            if len(strip):
                grid[row, max(round(strip[:, 0].min()), 0) : max(round(strip[:, 0].max()) + 1, 0)] = True


@njit(cache=True)
def _march(clearance: np.ndarray, column: float, row: float, directions: np.ndarray, limit_m: float) -> np.ndarray:
    ranges = np.empty(len(directions))
    for ray in range(len(directions)):
        across, up, reach = np.cos(directions[ray]) / CELL_M, np.sin(directions[ray]) / CELL_M, 0.0
        while reach < limit_m:
            i, j = round(row + reach * up), round(column + reach * across)
            if not (0 <= i < clearance.shape[0] and 0 <= j < clearance.shape[1]) or clearance[i, j] == 0:
                break
            reach += max(clearance[i, j] - 1.5 * CELL_M, 0.3 * CELL_M)
        ranges[ray] = min(reach + 0.4 * CELL_M, limit_m)
    return ranges
