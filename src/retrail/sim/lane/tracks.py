"""Closed lanes in a cluttered hall: painted road maps for even seeds, and taped floors for odd ones."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from retrail.core.geometry import distances_along, points_at, to_body, to_world
from retrail.sim.builder import Builder
from retrail.sim.furniture import INDOORS, Joiner
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import colour, generated_atlas, pick_texture

_POINTS, _POINTS_PER_QUAD = 1200, 10
_TIGHTEST_BEND_M = 0.55  # at scale 1
_PAINT_M = 0.002  # between layers of paint, so that the upper one shows
_TAPES = ((0.95, 0.95, 0.95), (0.95, 0.8, 0.1), (0.1, 0.25, 0.8), (0.06, 0.06, 0.06))


@dataclass(frozen=True, eq=False)
class Track:
    """`centre` (N, 3) holds evenly spaced poses round the lane, in the direction of driving."""

    scene: Scene
    centre: np.ndarray
    length_m: float
    half_width_m: float

    @cached_property
    def _nearest(self) -> KDTree:
        return KDTree(self.centre[:, :2])

    def locate(self, pose: ArrayLike) -> tuple[float, float]:
        """How far round the lap a pose is, and how far to the left of the centre line."""
        point = np.asarray(pose, float)[:2]
        place = int(self._nearest.query(point)[1])
        ahead_m, left_m = to_body(self.centre[place], point)
        return float(place * self.length_m / _POINTS + ahead_m), float(left_m)

    def pose_at(self, along_m: float, left_m: float = 0.0, turned: float = 0.0) -> np.ndarray:
        centre = self.centre[round(along_m / self.length_m * _POINTS) % _POINTS]
        return np.array([*to_world(centre, np.array([0.0, left_m])), centre[2] + turned])


@lru_cache(maxsize=8)
def lane_track(seed: int, scale: float = 1.0) -> Track:
    """At scale 1 the lane is about 0.5 m wide and 11 m round, which suits a small robot; a racing car needs 3.5."""
    rng = np.random.default_rng([seed, 20])
    centre, length_m = _circuit(rng, scale)
    half_width_m = rng.uniform(0.22, 0.28) * scale**0.85
    hall = _Hall(Builder(generated_atlas(seed // 40), None), rng, centre, half_width_m)
    reach_m = float(np.abs(centre[:, :2]).max()) + half_width_m
    hall.walls(reach_m + 2.2)
    if seed % 2 == 0:
        hall.road_map(reach_m + 0.3)
    else:
        hall.tape()
    hall.scatter(reach_m + 2.0, round(22 * scale**0.5))
    return Track(hall.build.scene(), centre, length_m, half_width_m)


def with_crowd(track: Track, rng: np.random.Generator, spectators: int = 30, cars: int = 8) -> Track:
    """The same track on race day, with people and parked cars close beside the lane."""
    hall = _Hall(Builder(track.scene.atlas, track.scene), rng, track.centre, track.half_width_m)
    for is_car in [False] * spectators + [True] * cars:
        gap_m = rng.uniform(0.35, 0.8) if is_car else rng.uniform(0.5, 1.6)
        beside_m = rng.choice([-1, 1]) * (track.half_width_m + gap_m)
        pose = track.pose_at(rng.uniform(0, track.length_m), beside_m, rng.uniform(-np.pi, np.pi))
        if hall.gap_m(pose) > 0.9 * gap_m:
            hall.build.begin(Kind.FURNITURE, pose)
            if is_car:
                hall.model_car()
            else:
                hall.person((0.4, 0.5))
    return replace(track, scene=hall.build.scene())


def _circuit(rng: np.random.Generator, scale: float) -> tuple[np.ndarray, float]:
    """A wavy ring with tight bends both ways."""
    angles, orders = np.linspace(0, 2 * np.pi, 721), np.arange(2, 6)[:, None]
    while True:
        waves = rng.uniform(0, 0.6, (4, 1)) / orders * np.cos(orders * angles + rng.uniform(0, 2 * np.pi, (4, 1)))
        ring = 1.6 * (1 + waves.sum(axis=0))[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        along = distances_along(ring)
        bends = np.diff(np.unwrap(np.arctan2(*np.diff(ring, axis=0).T[::-1]))) / np.diff(along)[1:]
        if 0.75 < np.abs(bends).max() * _TIGHTEST_BEND_M < 1 and bends.min() * _TIGHTEST_BEND_M < -0.5:
            break
    points = points_at(ring, along, np.arange(_POINTS) * along[-1] / _POINTS) * (scale, scale * rng.choice([-1, 1]))
    heading = np.arctan2(*(np.roll(points, -2, axis=0) - np.roll(points, 2, axis=0)).T[::-1])
    return np.column_stack([points, heading]), float(along[-1] * scale)


class _Hall(Joiner):
    def __init__(self, builder: Builder, rng: np.random.Generator, centre: np.ndarray, half_width_m: float) -> None:
        super().__init__(builder, rng)
        self.centre, self.half_width_m = centre, half_width_m
        self.line_m = rng.uniform(0.1, 0.16) * half_width_m
        self.floor_shade = rng.uniform(0.25, 0.75)

    def gap_m(self, pose: np.ndarray) -> float:
        return float(np.hypot(*(self.centre[:, :2] - pose[:2]).T).min() - self.half_width_m)

    def coloured(self, rgb: ArrayLike, *families: str) -> int:
        """A material of one of the texture `families` whose mean colour is `rgb`."""
        atlas, texture = self.build.atlas, pick_texture(self.rng, *families or ("paint",))
        mean = atlas.texels[atlas.starts[texture, atlas.bits[texture]], None].view(np.uint8)[:3] / 255
        return self.build.material(texture, np.asarray(rgb) / mean, self.rng.uniform(1.0, 2.5))

    def walls(self, reach_m: float) -> None:
        self.build.begin()
        floor = self.coloured(self.floor_shade * np.exp(self.rng.normal(0, 0.1, 3)), "planks", "tiles", "noise")
        self.build.sheet(-reach_m, -reach_m, reach_m, reach_m, 0, floor)
        corners = reach_m * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        for a, b in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            self.build.quad([(*a, 0), (*b, 0), (*b, 3), (*a, 3)], self.finish("paint", "tiles", "stripes", "shapes"))

    def road_map(self, reach_m: float) -> None:
        ground = self.coloured(colour(self.rng, 0.5) * (0.6, 0.85, 0.55), "paint", "noise", "shapes")
        self.build.sheet(-reach_m, -reach_m, reach_m, reach_m, _PAINT_M, ground)
        self._band(0, 2 * self.half_width_m, 2, self.coloured(np.full(3, self.rng.uniform(0.12, 0.35))))
        self._edges(self.coloured(_TAPES[0]))
        self._band(0, 0.8 * self.line_m, 3, self.coloured(_TAPES[self.rng.integers(2)]), dashed=True)

    def tape(self) -> None:
        self._edges(self.coloured(_TAPES[self.rng.integers(2) + 2 * (self.floor_shade > 0.5)]))

    def scatter(self, reach_m: float, count: int) -> None:
        """Furniture and small litter, anywhere but where a robot might need to drive."""
        for piece in range(2 * count):
            make, depth, width, _ = INDOORS[self.rng.integers(len(INDOORS))]
            size = self.rng.uniform(*depth), self.rng.uniform(*width)
            if piece % 2:
                make, size = Joiner.kerb, (self.rng.uniform(0.05, 0.25), self.rng.uniform(0.05, 0.25))
            pose = self.rng.uniform(-1, 1, 3) * (reach_m, reach_m, np.pi)
            if self.gap_m(pose) > self.half_width_m + 0.2 + np.hypot(*size) / 2:
                self.build.begin(Kind.FURNITURE, pose)
                make(self, size)

    def model_car(self) -> None:
        body, tyre = self.coloured(self.rng.random(3)), self.coloured(_TAPES[3])
        self.build.box((0, 0, 0.04), (0.42, 0.17, 0.08), body)
        self.build.box((-0.04, 0, 0.12), (0.2, 0.14, 0.09), body)
        for x in (-0.14, 0.14):
            self.build.box((x, 0, 0), (0.09, 0.24, 0.09), tyre)

    def _edges(self, material: int) -> None:
        for side in (-1, 1):
            self._band(side * self.half_width_m, self.line_m, 3, material)

    def _band(self, left_m: float, width_m: float, layer: int, material: int, dashed: bool = False) -> None:
        x, y, heading = self.centre[::_POINTS_PER_QUAD].T
        right, left = (
            np.column_stack([x - side * np.sin(heading), y + side * np.cos(heading), 0 * x + layer * _PAINT_M])
            for side in (left_m - width_m / 2, left_m + width_m / 2)
        )
        quads = np.stack([right, np.roll(right, -1, axis=0), np.roll(left, -1, axis=0), left], axis=1)
        self.build.triangles(quads[:: 1 + dashed, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3), material)
