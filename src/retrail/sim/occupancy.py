"""A building raised from an occupancy map. Only its free cells get a floor, and walls stand all round them."""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from retrail.core.errors import BadInput
from retrail.core.geometry import to_world
from retrail.sim.builder import Builder
from retrail.sim.buildings import HALF_WALL_M, SEEDS_PER_ATLAS, Decorator
from retrail.sim.floor_plan import CELL_M, MAX_CELLS
from retrail.sim.furniture import INDOORS, Joiner
from retrail.sim.map_files import Grid, read_map
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import generated_atlas

MAX_WALLS = 100_000
MAX_AREA_M2 = MAX_CELLS * CELL_M**2
SMALLEST_ROOM_M2 = 1.0
LARGEST_CLUTTER_M = 1.0
SHORTEST_DECORATED_M = 0.9
DISTRICT_M = 12.0  # walls within one such square share their finishes


def load_map(path: str | Path, seed: int = 0) -> Scene:
    """The building in the map's own frame, finished from `seed`. Its furniture is absent, and can be added."""
    grid = read_map(path)
    across_m, up_m = np.multiply(cv2.boundingRect(grid.free.astype(np.uint8))[2:], grid.resolution_m)
    if across_m * up_m > MAX_AREA_M2:
        raise BadInput(
            f"{path} spans {across_m:.0f} x {up_m:.0f} m, past the limit of {MAX_AREA_M2:,.0f} m². "
            "Check its resolution, or crop it."
        )
    outlines = _outlines(grid, path)
    if not outlines:
        raise BadInput(f"{path} has no free area of {SMALLEST_ROOM_M2:g} m². Check its negate, mode and resolution.")
    joiner = Joiner(Builder(generated_atlas(seed // SEEDS_PER_ATLAS)), np.random.default_rng([seed, 6]))
    decorator = Decorator(joiner, open_air=False)
    decorator.height = min(decorator.height, 3.2)
    _floor_and_ceiling(decorator, grid, outlines)
    walls = []
    for outline in outlines:
        if np.ptp(outline, axis=0).max() < LARGEST_CLUTTER_M:
            _clutter(joiner, grid, outline)
        else:
            walls.append(to_world(grid.origin, _edges(outline)))
    _walls(decorator, np.concatenate(walls))
    points = to_world(grid.origin, np.concatenate(outlines))
    extent = (*points.min(axis=0), *points.max(axis=0))
    return _with_spare_furniture(joiner.build.scene(extent), joiner.rng, np.concatenate(walls))


def _outlines(grid: Grid, path: str | Path) -> list[np.ndarray]:
    """Polygons in metres from the map's corner, with the free space on their left, true to within a cell."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(grid.free.astype(np.uint8), connectivity=4)
    roomy = statistics[:, cv2.CC_STAT_AREA] * grid.resolution_m**2 >= SMALLEST_ROOM_M2
    solid = np.pad(~(grid.free & roomy[labels.astype(int)]), 1, constant_values=True)
    # On a lattice of cell centres, sides and corners, contours follow the cells' sides and so keep thin walls.
    lattice = np.zeros(2 * np.array(solid.shape) + 1, np.uint8)
    lattice[1::2, 1::2] = solid
    contours, _ = cv2.findContours(cv2.dilate(lattice, np.ones((3, 3))), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    tolerance, outlines, walls = 2 * max(0.95, 0.045 / grid.resolution_m), [], 0
    for contour in contours:
        if contour.min() > 0:  # all but the border of the padding
            simple = cv2.approxPolyDP(contour, tolerance, closed=True)
            outlines.append(((simple if len(simple) > 3 else contour)[:, 0] / 2 - 1) * grid.resolution_m)
            if (walls := walls + len(outlines[-1])) > MAX_WALLS:
                raise BadInput(f"{path} needs over {MAX_WALLS:,} walls, the limit. Crop it, or clean its noise.")
    return outlines


def _edges(outline: np.ndarray) -> np.ndarray:
    return np.stack([outline, np.roll(outline, -1, axis=0)], axis=1)


def _fill(outlines: list[np.ndarray]) -> np.ndarray:
    """Triangles (N, 3, 2) over what the outlines enclose: a sweep up the map, which pairs edges into trapezia."""
    edges = np.concatenate([_edges(outline) for outline in outlines])
    edges = edges[edges[:, 0, 1] != edges[:, 1, 1]]
    (x0, y0), (x1, y1) = edges.transpose(1, 2, 0)
    slope, bottom, top = (x1 - x0) / (y1 - y0), np.minimum(y0, y1), np.maximum(y0, y1)
    spans: dict[tuple[int, int], list[list[float]]] = {}
    for low, high in pairwise(np.unique(edges[..., 1])):
        crossing = np.flatnonzero((bottom <= low) & (top >= high))
        crossing = crossing[np.argsort(x0[crossing] + slope[crossing] * ((low + high) / 2 - y0[crossing]))]
        for left, right in crossing.reshape(-1, 2).tolist():
            runs = spans.setdefault((left, right), [[low, low]])
            if runs[-1][1] != low:
                runs.append([low, low])
            runs[-1][1] = high
    sides = np.array([(left, right, right, left) for (left, right), runs in spans.items() for _ in runs])
    y = np.array([run for runs in spans.values() for run in runs])[:, [0, 0, 1, 1]]
    triangles = np.stack([x0[sides] + slope[sides] * (y - y0[sides]), y], axis=-1)[:, [[0, 1, 2], [0, 2, 3]]]
    widths = np.stack([triangles[:, 0, 1, 0] - triangles[:, 0, 0, 0], triangles[:, 1, 1, 0] - triangles[:, 1, 2, 0]], 1)
    return triangles[np.abs(widths) > 1e-9]


def _at_height(points: np.ndarray, z: float) -> np.ndarray:
    return np.insert(points, 2, z, axis=-1)


def _upright(edges: np.ndarray, height: float) -> np.ndarray:
    quads = np.concatenate([_at_height(edges, 0), _at_height(edges[:, ::-1], height)], axis=1)
    return quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)


def _floor_and_ceiling(decorator: Decorator, grid: Grid, outlines: list[np.ndarray]) -> None:
    build, (across, up) = decorator.build, np.array(grid.free.shape[::-1]) * grid.resolution_m
    build.begin(pose=grid.origin)
    rooms = [outline for outline in outlines if np.ptp(outline, axis=0).max() >= LARGEST_CLUTTER_M]
    build.triangles(_at_height(_fill(rooms), 0), decorator.floor)
    build.begin(pose=grid.origin)
    build.sheet(0, 0, across, up, -0.06, decorator.floor)  # too deep to drive on; it hides hairline gaps
    build.sheet(0, 0, across, up, decorator.height, decorator.ceiling)
    build.begin(pose=grid.origin)
    cells = np.argwhere(grid.free)[:, ::-1] * grid.resolution_m
    for x, y in decorator.rng.choice(cells, int(len(cells) * grid.resolution_m**2 / 14)):
        build.sheet(x - 0.3, y - 0.3, x + 0.3, y + 0.3, decorator.height - 0.01, decorator.glow)


def _clutter(joiner: Joiner, grid: Grid, outline: np.ndarray) -> None:
    """A small island is a block. One that the laser never hit is low, and is not driven over either."""
    (x0, y0), (x1, y1) = np.rint(np.sort(outline, axis=0)[[0, -1]] / grid.resolution_m).astype(int)
    height = joiner.rng.uniform(0.4, 1.2) if grid.occupied[y0:y1, x0:x1].any() else 0.15
    joiner.build.begin(pose=grid.origin)
    joiner.build.triangles(
        np.concatenate([_upright(_edges(outline), height), _at_height(_fill([outline]), height)]), joiner.finish()
    )


def _wall_poses(walls: np.ndarray, inset_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Poses along each wall, at its middle and `inset_m` inside it; and the walls' lengths."""
    along = walls[:, 1] - walls[:, 0]
    lengths = np.hypot(*along.T)
    inward = along[:, ::-1] * (1, -1) / lengths[:, None]
    return np.column_stack([walls.mean(axis=1) + inset_m * inward, np.arctan2(along[:, 1], along[:, 0])]), lengths


def _walls(decorator: Decorator, walls: np.ndarray) -> None:
    poses, lengths = _wall_poses(walls, HALF_WALL_M / 2)
    districts = np.unique(poses[:, :2] // DISTRICT_M, axis=0, return_inverse=True)[1].ravel()
    short = lengths < SHORTEST_DECORATED_M
    for district in range(districts.max() + 1):
        decorator.choose_finishes()
        if (plain := short & (districts == district)).any():
            decorator.build.begin()
            decorator.build.triangles(_upright(walls[plain], decorator.height), decorator.wall)
        for index in np.flatnonzero(~short & (districts == district)):
            decorator.build.begin(pose=poses[index])
            decorator.wall_piece(lengths[index], decorator.height)


def _with_spare_furniture(scene: Scene, rng: np.random.Generator, walls: np.ndarray) -> Scene:
    """Absent pieces along the walls, each with at least a metre of free floor before it."""
    joiner, pieces = Joiner(Builder(scene.atlas, scene), rng), [piece for piece in INDOORS if piece[1][1] <= 0.8]
    added = False
    for pose, length in zip(*_wall_poses(walls, 0), strict=True):
        for along in np.arange(0.6 - length / 2, length / 2 - 0.6, 3.0):
            make, depths, widths, _ = pieces[rng.integers(len(pieces))]
            depth, width = rng.uniform(*depths), min(rng.uniform(*widths), length - 2 * abs(along))
            ahead, centre = to_world(pose, np.array([[along, depth + 0.8], [along, depth / 2 + 0.03]]))
            if scene.plan.clearance_at(ahead) > 0.7:
                joiner.build.begin(Kind.FURNITURE, (*centre, pose[2] + np.pi / 2), present=False)
                make(joiner, (depth, width))
                added = True
    return joiner.build.scene() if added else scene
