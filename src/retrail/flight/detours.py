"""The cheapest way along an intended line, round what has been seen on it."""

from functools import cache

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

PIXEL_M, PIXELS_PER_NODE, SIDE = 0.04, 3, 39  # a square of nodes, with the drone a little behind its middle
NODE_M, BEHIND = PIXEL_M * PIXELS_PER_NODE, 11
WARINESS, STRAYING = 4.0, 4.0
_NODES = NODE_M * (np.arange(SIDE)[:, None] - BEHIND + 1j * (np.arange(SIDE) - SIDE // 2)).ravel()
_START = BEHIND * SIDE + SIDE // 2
_CORNER = _NODES[0] - PIXEL_M * (1 + 1j)


@cache
def _lattice() -> csr_array:
    """Each node joined to its eight neighbours."""
    tree = KDTree(np.column_stack([_NODES.real, _NODES.imag]))
    return csr_array(tree.sparse_distance_matrix(tree, 1.5 * NODE_M, output_type="coo_matrix"))


def detour(
    line: np.ndarray, obstacles: np.ndarray, suspects: np.ndarray, radius_m: float, before: np.ndarray
) -> np.ndarray:
    """Points of the way, which keeps to the one `before` where it can. All are x + iy in the body's frame.

    Nothing is forbidden, only dear, since a doorway may look narrower than it is. The way leads to the likeliest gap,
    and whether that can be flown is judged from close to.
    """
    axis = np.exp(1j * np.angle(line[-1]))
    line, clearance_m = line / axis, _distances_m(obstacles / axis)
    costs = 1 + STRAYING * _distances_m(line).clip(0, 2) + 12 * np.maximum(1 - clearance_m / (radius_m + 0.6), 0) ** 2
    costs += 40 * np.maximum(1 - clearance_m / (radius_m + 0.06), 0)
    costs += WARINESS * np.maximum(1 - _distances_m(suspects / axis) / (radius_m + 0.25), 0)
    costs *= np.where(_distances_m(before / axis) < 0.2, 0.7, 1)
    lattice = _lattice()
    graph = csr_array((lattice.data * costs[lattice.indices], lattice.indices, lattice.indptr), lattice.shape)
    spent, previous = dijkstra(graph, indices=_START, return_predecessors=True)
    # Something may stand on the line's end, so any node near it will do, at a price.
    short_m = np.abs(_NODES - line[-1])
    node = int((spent + 3 * short_m + 1e3 * (short_m > short_m.min() + min(0.25 * abs(line[-1]), 0.6))).argmin())
    way = []
    while node >= 0:
        way.append(node)
        node = previous[node]
    return (_NODES[way[-2::-1]] if len(way) > 4 else line[-1:]) * axis


def _distances_m(points: np.ndarray) -> np.ndarray:
    """From each node to the nearest of `points`."""
    side, places = SIDE * PIXELS_PER_NODE, (points - _CORNER) / PIXEL_M
    rows, columns = np.rint([places.real, places.imag]).astype(int)
    inside, empty = (rows >= 0) & (rows < side) & (columns >= 0) & (columns < side), np.ones((side, side), np.uint8)
    empty[rows[inside], columns[inside]] = 0
    pixels = cv2.distanceTransform(empty, cv2.DIST_L2, 3)[1::PIXELS_PER_NODE, 1::PIXELS_PER_NODE]
    return PIXEL_M * np.minimum(pixels, 1e3).ravel()
