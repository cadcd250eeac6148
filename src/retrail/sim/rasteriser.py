"""Finding the triangle that each pixel sees.

Edge functions are taken in homogeneous coordinates, so nothing is clipped: for the ray through a pixel, each corner's
weight is affine in the pixel's position, and the weights sum to the inverse depth, or nearness. Clusters are drawn
nearest first, into tiles of 4x4 pixels. Each tile remembers its farthest pixel, so most hidden things are skipped.

A view is a 3x4 matrix, as a tuple of rows, that takes a point to (column, row, 1) * depth.
"""

from typing import Any, NamedTuple

import numpy as np

from retrail.sim.clusters import Clusters
from retrail.sim.lanes import (
    TILE,
    WIDTH,
    Lanes,
    called,
    chosen,
    floats,
    floor,
    in_lane,
    inlined,
    ints,
    least,
    load,
    lowest,
    numbered,
    spread,
    store,
    where,
)

NEAR_M = 0.02
SKY = -1
ABSENT = -1
OVERLAP_PX = 2e-4  # triangles grow by this, so that rounding opens no cracks between them
SHELLS = 256  # of distance, into which clusters are sorted
Triple = tuple[Any, Any, Any]
f32 = np.float32


class Canvas(NamedTuple):
    nearness: np.ndarray  # float32 (tile rows, tile columns, 16)
    triangles: np.ndarray  # int32, likewise
    farthest: np.ndarray  # float32 (tile rows, tile columns + 16): the least nearness of each tile


@inlined
def view_at(views: np.ndarray, index: int) -> Any:
    return (
        (views[index, 0, 0], views[index, 0, 1], views[index, 0, 2], views[index, 0, 3]),
        (views[index, 1, 0], views[index, 1, 1], views[index, 1, 2], views[index, 1, 3]),
        (views[index, 2, 0], views[index, 2, 1], views[index, 2, 2], views[index, 2, 3]),
    )


@inlined
def _project(view: Any, x: Any, y: Any, z: Any) -> Triple:
    a, b, c = view
    return (
        a[3] + a[0] * x + a[1] * y + a[2] * z,
        b[3] + b[0] * x + b[1] * y + b[2] * z,
        c[3] + c[0] * x + c[1] * y + c[2] * z,
    )


@inlined
def cross(a: Triple, b: Triple, scale: float) -> Triple:
    return scale * (a[1] * b[2] - a[2] * b[1]), scale * (a[2] * b[0] - a[0] * b[2]), scale * (a[0] * b[1] - a[1] * b[0])


@inlined
def dot(a: Triple, b: Triple) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def weights_of(view: Any, first: Triple, second: Triple, third: Triple) -> Triple:
    """Each corner's weight as (per column, per row, constant); all zero for a triangle that is seen edge on."""
    a, b, c = _project(view, *first), _project(view, *second), _project(view, *third)
    volume = dot(a, cross(b, c, 1.0))
    scale = 1.0 / volume if abs(volume) > 1e-9 else 0.0
    return cross(b, c, scale), cross(c, a, scale), cross(a, b, scale)


@inlined
def blend(weights: Triple, a: float, b: float, c: float) -> Triple:
    """The plane over the picture of a value given at each corner, times the nearness."""
    p, q, r = weights
    return f32(p[0] * a + q[0] * b + r[0] * c), f32(p[1] * a + q[1] * b + r[1] * c), f32(p[2] * a + q[2] * b + r[2] * c)


@inlined
def at(plane: Triple, x: Any, y: Any) -> Any:
    return plane[2] + plane[1] * y + plane[0] * x


@inlined
def pixels_of(row: int, column: int) -> tuple[Lanes, Lanes]:
    return floats(numbered() & 3) + TILE * column, floats(numbered() >> 2) + TILE * row


@inlined
def _bounds(canvas: Canvas, view: Any, array: np.ndarray, index: int, is_box: bool) -> Any:
    """For sixteen boxes or triangles: which may cover a pixel, and their first and last tiles and greatest nearness.

    Margins are measured inwards from each side of the picture, which keeps them true for corners behind the eye.
    """
    last_x, last_y = f32(TILE * canvas.nearness.shape[1] - 1), f32(TILE * canvas.nearness.shape[0] - 1)
    start = index * array.shape[1] * WIDTH
    left = right = top = bottom = reach = spread(1e6)
    far = spread(0.0)
    for k in range(8 if is_box else 3):
        i, j, m = (3 * (k & 1), 3 * (k >> 1 & 1), 3 * (k >> 2)) if is_box else (3 * k, 3 * k, 3 * k)
        x, y, w = _project(
            view,
            load(array, start + WIDTH * i),
            load(array, start + WIDTH * (j + 1)),
            load(array, start + WIDTH * (m + 2)),
        )
        scale = 1.0 / max(w, 1e-6)
        left, right = min(left, x * scale), min(right, (last_x * w - x) * scale)
        top, bottom = min(top, y * scale), min(bottom, (last_y * w - y) * scale)
        reach, far = min(reach, w), max(far, w)
    left, right = floor(max(left + 0.98, 0.0)), last_x - floor(max(right + 0.98, 0.0))
    top, bottom = floor(max(top + 0.98, 0.0)), last_y - floor(max(bottom + 0.98, 0.0))
    seen = chosen((left <= right) & (top <= bottom) & (far > NEAR_M))
    return seen, (ints(left) >> 2, ints(right) >> 2, ints(top) >> 2, ints(bottom) >> 2, 1.0 / max(reach, 1e-6))


@inlined
def _one(bounds: Any, lane: int) -> Any:
    left, right, top, bottom, reach = bounds
    return in_lane(left, lane), in_lane(right, lane), in_lane(top, lane), in_lane(bottom, lane), in_lane(reach, lane)


@inlined
def _first(count: int) -> int:
    return (1 << min(count, WIDTH)) - 1


@inlined
def _hidden(farthest: np.ndarray, bounds: Any) -> bool:
    left, right, top, bottom, reach = bounds
    for column in range(left, right + 1, WIDTH):
        behind = spread(1e9)
        for row in range(top, bottom + 1):
            behind = min(behind, load(farthest, row * farthest.shape[1] + column))
        if chosen(behind <= reach) & _first(right + 1 - column):
            return False
    return True


@inlined
def _edge(weight: Triple) -> Triple:
    return f32(weight[0]), f32(weight[1]), f32(weight[2] + OVERLAP_PX * (abs(weight[0]) + abs(weight[1])))


@inlined
def _highest(plane: Triple) -> Triple:
    """The plane that gives, at a tile's first pixel, this plane's highest value in that tile."""
    return plane[0], plane[1], plane[2] + f32(TILE - 1) * (max(plane[0], f32(0)) + max(plane[1], f32(0)))


@inlined
def _fill(canvas: Canvas, weights: Triple, bounds: Any, triangle: int) -> None:
    nearness, triangles, farthest = canvas
    left, right, top, bottom, _ = bounds
    a, b, c, plane = _edge(weights[0]), _edge(weights[1]), _edge(weights[2]), blend(weights, 1.0, 1.0, 1.0)
    for first in range(left, right + 1, WIDTH):
        across, wanted = floats(numbered() + first) * TILE, _first(right + 1 - first)
        for row in range(top, bottom + 1):
            down = f32(TILE * row)
            touched = min(
                min(at(_highest(a), across, down), at(_highest(b), across, down)), at(_highest(c), across, down)
            )
            in_front = at(_highest(plane), across, down) > load(farthest, row * farthest.shape[1] + first)
            tiles = chosen((touched >= 0.0) & in_front) & wanted
            while tiles:
                column, tiles = first + lowest(tiles), tiles & tiles - 1
                (x, y), tile = pixels_of(row, column), (row * nearness.shape[1] + column) * WIDTH
                new, old = at(plane, x, y), load(nearness, tile)
                wins = (min(min(at(a, x, y), at(b, x, y)), at(c, x, y)) >= 0.0) & (new > old)
                new = where(wins, new, old)
                store(nearness, tile, new)
                store(triangles, tile, where(wins, triangle, load(triangles, tile)))
                farthest[np.uint64(row), np.uint64(column)] = least(new)


@inlined
def _corner(points: np.ndarray, packet: int, k: int, lane: int) -> Triple:
    return points[packet, 3 * k, lane], points[packet, 3 * k + 1, lane], points[packet, 3 * k + 2, lane]


@inlined
def _draw_cluster(canvas: Canvas, clusters: Clusters, cluster: int, view: Any) -> None:
    first_packet, count, points = clusters.spans[cluster, 0], clusters.spans[cluster, 1], clusters.points
    packets, packet_bounds = _bounds(canvas, view, clusters.packet_boxes, cluster, True)
    packets &= _first((count + WIDTH - 1) // WIDTH)
    while packets:
        place, packets = lowest(packets), packets & packets - 1
        if _hidden(canvas.farthest, _one(packet_bounds, place)):
            continue
        packet = np.uint64(first_packet + place)
        lanes, all_bounds = _bounds(canvas, view, points, np.int64(packet), False)
        lanes &= _first(count - WIDTH * place)
        while lanes:
            lane, lanes = np.uint64(lowest(lanes)), lanes & lanes - 1
            bounds = _one(all_bounds, lane)
            if not _hidden(canvas.farthest, bounds):
                a, b, c = (
                    _corner(points, packet, 0, lane),
                    _corner(points, packet, 1, lane),
                    _corner(points, packet, 2, lane),
                )
                _fill(canvas, weights_of(view, a, b, c), bounds, clusters.triangles[packet, lane])


@called
def rasterise(canvas: Canvas, clusters: Clusters, views: np.ndarray, view_of: np.ndarray) -> None:
    """`view_of[object]` is its place in `views`, or ABSENT."""
    for tile in range(0, canvas.nearness.size, WIDTH):
        store(canvas.nearness, tile, spread(0.0))
        store(canvas.triangles, tile, spread(SKY))
    canvas.farthest.fill(0)
    spans, heads = clusters.spans, np.full(SHELLS, -1, np.int32)
    queue, reaches = np.empty((len(spans), 5), np.int32), np.empty(len(spans), f32)
    for group in range(len(clusters.boxes)):
        current, (seen, bounds) = 0, _bounds(canvas, view_at(views, 0), clusters.boxes, group, True)
        lanes = _first(len(spans) - group * WIDTH) & (seen if len(views) == 1 else -1)
        while lanes:
            lane, lanes = lowest(lanes), lanes & lanes - 1
            cluster = group * WIDTH + lane
            view = view_of[spans[cluster, 2]]
            if view != ABSENT and view != current:
                current, (seen, bounds) = view, _bounds(canvas, view_at(views, view), clusters.boxes, group, True)
            if view != ABSENT and seen >> lane & 1:
                queue[cluster, 0], queue[cluster, 1], queue[cluster, 2], queue[cluster, 3], reach = _one(bounds, lane)
                shell = int((SHELLS - 1) / (1 + 6 * reach))
                queue[cluster, 4], heads[shell], reaches[cluster] = heads[shell], cluster, reach
    for cluster in heads:
        while cluster >= 0:
            tiles = queue[cluster, 0], queue[cluster, 1], queue[cluster, 2], queue[cluster, 3], reaches[cluster]
            if not _hidden(canvas.farthest, tiles):
                _draw_cluster(canvas, clusters, cluster, view_at(views, view_of[spans[cluster, 2]]))
            cluster = queue[cluster, 4]
