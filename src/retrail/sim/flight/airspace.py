"""Where a drone may go: for each cell of the floor, one bit for each layer of air that holds something solid."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from retrail.core.errors import BadInput
from retrail.flight.view import FARTHEST_M, LAYER_EDGES_M
from retrail.sim.floor_plan import CELL_M, MAX_CELLS, clip_polygon
from retrail.sim.scene import Kind, Scene

LAYERS = 63
LAYER_M = 0.055
RAYS_PER_BEARING = 3  # so that no thin pole slips between two rays


@dataclass(frozen=True, eq=False)
class Airspace:
    """Rows of `columns` run along y from `origin`. The floor, the top layer and all beyond the edges count as solid."""

    columns: np.ndarray
    origin: np.ndarray
    layer_m: float

    @classmethod
    def of(cls, scene: Scene, layer_m: float = LAYER_M) -> "Airspace":
        triangles = scene.corners[(scene.present & (scene.kinds != Kind.MOVER))[scene.owners], :, :3]
        points = triangles.reshape(-1, 3)[:, :2]
        low, high = np.reshape(scene.extent or (points.min(axis=0), points.max(axis=0)), (2, 2))
        origin = np.asarray(low, float) - 2 * CELL_M
        across, rows = np.ceil((high - origin) / CELL_M).astype(int) + 3
        if rows * across > MAX_CELLS:
            raise BadInput("The scene is too large to fly in. If it is not in metres, give its scale.")
        columns = np.zeros((rows, across), np.int64)
        _mark((triangles - (*origin, 0.0)) / (CELL_M, CELL_M, layer_m), columns)
        return cls(columns, origin, layer_m)

    def touches(self, position: ArrayLike, radius_m: float, half_height_m: float) -> bool:
        """Whether an upright cylinder about `position` meets anything."""
        x, y, z = np.asarray(position).tolist()
        if not half_height_m < z < LAYERS * self.layer_m - half_height_m:
            return True
        layers = _bits((z - half_height_m) / self.layer_m, (z + half_height_m) / self.layer_m)
        return _touches(self.columns, *self._cell(x, y), radius_m / CELL_M, layers)

    def ranges(self, position: ArrayLike, directions: np.ndarray) -> np.ndarray:
        """The distance (3, directions) to the nearest thing below, level and above, as a flight encoder gives it.

        The world directions are evenly spaced, and each stands for its whole sector. The floor is no obstacle.
        """
        x, y, z = np.asarray(position).tolist()
        edges = np.maximum((z + LAYER_EDGES_M) / self.layer_m, 1).tolist()
        layers = np.array([_bits(edges[layer], edges[layer + 1]) for layer in range(3)])
        return _ranges(self.columns, *self._cell(x, y), directions, layers)

    def _cell(self, x: float, y: float) -> tuple[float, float]:
        return (x - self.origin[0]) / CELL_M, (y - self.origin[1]) / CELL_M


@njit(cache=True)
def _bits(low: float, high: float) -> int:
    first, last = max(math.floor(low), 0), min(math.floor(high), LAYERS - 1)
    return 0 if first > last else ((1 << last) - (1 << first)) | (1 << last)


@njit(cache=True)
def _mark(triangles: np.ndarray, columns: np.ndarray) -> None:
    for triangle in triangles:
        if not _bits(triangle[:, 2].min(), triangle[:, 2].max()):
            continue
        for row in range(max(round(triangle[:, 1].min()), 0), min(round(triangle[:, 1].max()) + 1, len(columns))):
            strip = clip_polygon(triangle, triangle[:, 1] - (row - 0.5))
            strip = clip_polygon(strip, (row + 0.5) - strip[:, 1])
            if len(strip) == 0:
                continue
            layers = _bits(strip[:, 2].min(), strip[:, 2].max())
            first, end = max(round(strip[:, 0].min()), 0), min(round(strip[:, 0].max()) + 1, columns.shape[1])
            for column in range(first, end):
                if layers & (layers - 1) == 0 or end - first == 1:  # flat, or within one cell
                    columns[row, column] |= layers
                    continue
                part = clip_polygon(strip, strip[:, 0] - (column - 0.5))
                part = clip_polygon(part, (column + 0.5) - part[:, 0])
                if len(part):
                    columns[row, column] |= _bits(part[:, 2].min(), part[:, 2].max())


@njit(cache=True)
def _column(columns: np.ndarray, i: int, j: int) -> int:
    return columns[i, j] if 0 <= i < columns.shape[0] and 0 <= j < columns.shape[1] else -1


@njit(cache=True)
def _touches(columns: np.ndarray, column: float, row: float, radius: float, layers: int) -> bool:
    for i in range(math.ceil(row - radius), math.floor(row + radius) + 1):
        for j in range(math.ceil(column - radius), math.floor(column + radius) + 1):
            if (i - row) ** 2 + (j - column) ** 2 <= radius**2 and _column(columns, i, j) & layers:
                return True
    return False


@njit(cache=True)
def _ranges(columns: np.ndarray, column: float, row: float, directions: np.ndarray, layers: np.ndarray) -> np.ndarray:
    ranges, spacing = np.full((3, len(directions)), FARTHEST_M), (directions[1] - directions[0]) / RAYS_PER_BEARING
    for ray in range(len(directions) * RAYS_PER_BEARING):
        sector = ray // RAYS_PER_BEARING
        angle = directions[sector] + spacing * (ray % RAYS_PER_BEARING - RAYS_PER_BEARING // 2)
        across, up, reach = math.cos(angle) / CELL_M, math.sin(angle) / CELL_M, 0.0
        wanted = layers[0] | layers[1] | layers[2]
        while wanted != 0 and reach < FARTHEST_M:
            reach += 0.7 * CELL_M
            met = _column(columns, int(row + reach * up + 0.5), int(column + reach * across + 0.5))
            if met & wanted == 0:
                continue
            wanted = 0
            for layer in range(3):
                if met & layers[layer] != 0:
                    ranges[layer, sector] = min(ranges[layer, sector], reach)
                if ranges[layer, sector] > reach:
                    wanted |= layers[layer]
    return ranges
