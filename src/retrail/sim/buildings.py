"""Generated multi-room buildings, roofed or open to the sky."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from retrail.sim.builder import Builder
from retrail.sim.furniture import INDOORS, OUTDOORS, PERSON, Joiner
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import generated_atlas, pick_texture

# Worlds for each purpose come from their own seeds, and so do their textures.
TRAINING_SEEDS, TUNING_SEEDS, TEST_SEEDS = range(2_000_000, 3_000_000), range(1_000_000, 2_000_000), range(1_000_000)
SEEDS_PER_ATLAS = 40
HALF_WALL_M = 0.06
Rect = tuple[float, float, float, float]  # x0, y0, x1, y1


@dataclass(frozen=True)
class Door:
    """An opening in the wall at `line` on `axis` (0 for x), from `start` to `end` along the other axis."""

    axis: int
    line: float
    start: float
    end: float

    @property
    def approach(self) -> Rect:
        low, high = (self.line - 1.0, self.start - 0.1), (self.line + 1.0, self.end + 0.1)
        return (*low, *high) if self.axis == 0 else (low[1], low[0], high[1], high[0])


def building(
    seed: int, size_m: float | None = None, open_air: bool | None = None, layout_seed: int | None = None
) -> Scene:
    """A furnished building about `size_m` across. It holds as much furniture again that is absent, and can be added.

    Another `layout_seed` gives another building with the same textures and the same kinds of furniture.
    """
    return furnished(seed, *blueprint(seed, size_m, open_air, layout_seed))


def blueprint(
    seed: int, size_m: float | None = None, open_air: bool | None = None, layout_seed: int | None = None
) -> tuple[list[Rect], list[Door], Rect, bool]:
    """That building's rooms, doors and extent, and whether it is open to the sky."""
    style = np.random.default_rng([seed, 2])
    layout = np.random.default_rng([seed if layout_seed is None else layout_seed, 3])
    open_air = bool(style.random() < 0.25) if open_air is None else open_air
    side = style.uniform(12, 19) * (1.4 if open_air else 1) if size_m is None else size_m
    extent = (0.0, 0.0, side * 1.15, side / 1.15)
    rooms = _divide(layout, extent, style.uniform(8, 16) if open_air else style.choice([5.0, 6.0, 7.0, 10.0]))
    return rooms, _doors(layout, rooms), extent, open_air


def corridor_loop(seed: int, length_m: float = 150.0) -> tuple[Scene, np.ndarray]:
    """A ring of look-alike corridors, and the corners (4, 2) of its centre line."""
    rng = np.random.default_rng([seed, 4])
    wide, long = rng.uniform(2.0, 2.8), length_m * rng.uniform(0.25, 0.33)
    x, y = long + wide, length_m / 2 - long + wide
    rooms = [(0, 0, x, wide), (0, y - wide, x, y), (0, wide, wide, y - wide), (x - wide, wide, x, y - wide)]
    doors = [Door(1, line, start, start + wide) for line in (wide, y - wide) for start in (0, x - wide)]
    centre_line = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (x - wide, y - wide) + wide / 2
    return furnished(seed, rooms, doors, (0, 0, x, y), open_air=False, alike=True), centre_line


def furnished(
    seed: int, rooms: list[Rect], doors: list[Door], extent: Rect, open_air: bool, alike: bool = False
) -> Scene:
    """Build and fill `rooms`. `alike` gives them all the same finishes, and only a few pictures between them."""
    rng = np.random.default_rng([seed, 5])
    joiner = Joiner(Builder(generated_atlas(seed // SEEDS_PER_ATLAS)), rng)
    decorator = Decorator(joiner, open_air, pictures=3 if alike else 12)
    keep_free = [door.approach for door in doors]
    for room in rooms:
        if not alike and rng.random() < 0.6:
            decorator.choose_finishes()
        decorator.room(room, doors)
        _furnish(joiner, room, keep_free, open_air)
    if open_air:
        _surroundings(joiner, extent)
    return joiner.build.scene(extent)


def _divide(rng: np.random.Generator, area: Rect, largest_m: float) -> list[Rect]:
    low, high = np.array(area[:2]), np.array(area[2:])
    axis = int(np.argmax(high - low))
    length, breadth = np.sort(high - low)[::-1]
    if length < largest_m * rng.uniform(0.9, 1.4) or length < 5.6:
        return [area]
    corridor = rng.uniform(1.4, 2.4) if length > 9 and breadth > 6 and rng.random() < 0.45 else 0.0
    cut = low[axis] + 2.7 + (length - 5.4 - corridor) * rng.uniform(0.2, 0.8)

    def part(start: float, end: float) -> Rect:
        return (start, area[1], end, area[3]) if axis == 0 else (area[0], start, area[2], end)

    rooms = _divide(rng, part(low[axis], cut), largest_m) + _divide(rng, part(cut + corridor, high[axis]), largest_m)
    return [*rooms, part(cut, cut + corridor)] if corridor else rooms


def _doors(rng: np.random.Generator, rooms: list[Rect]) -> list[Door]:
    """Enough doors to join every room, and more, so that there are loops."""
    shared = []
    for (i, a), (j, b) in combinations(enumerate(rooms), 2):
        for axis in (0, 1):
            start, end = max(a[1 - axis], b[1 - axis]), min(a[3 - axis], b[3 - axis])
            line = max(a[axis], b[axis])
            if abs(line - min(a[2 + axis], b[2 + axis])) < 1e-6 and end - start > 1.35:
                shared.append((i, j, axis, line, start + 0.15, end - 0.15))
    group, doors = np.arange(len(rooms)), []
    for index in rng.permutation(len(shared)):
        i, j, axis, line, start, end = shared[index]
        if group[i] != group[j] or rng.random() < 0.5:
            group[group == group[j]] = group[i]
            width = min(rng.uniform(0.95, 1.5) if rng.random() < 0.7 else rng.uniform(1.5, 4), end - start)
            start += rng.random() * (end - start - width)
            doors.append(Door(axis, line, start, start + width))
    return doors


class Decorator:
    """Builds floors, ceilings and walls, with what hangs on them."""

    def __init__(self, joiner: Joiner, open_air: bool, pictures: int = 12) -> None:
        self.joiner, self.build, self.rng, self.open_air = joiner, joiner.build, joiner.rng, open_air
        self.height = self.rng.uniform(2.3, 3.0) if self.rng.random() < 0.8 else self.rng.uniform(3, 6)
        self.pictures = [joiner.finish("shapes", "shapes", "noise", "stripes", "tiles") for _ in range(pictures)]
        self.glow = self.build.material(pick_texture(self.rng, "paint", "tiles", "noise"), (2.5, 2.5, 2.5))
        self.gap_m = self.rng.uniform(0.8, 3.5)
        self.choose_finishes()

    def choose_finishes(self) -> None:
        finish, plain = self.joiner.finish, self.rng.random() < 0.5
        self.wall = finish("paint", tinted=0.1) if plain else finish(repeat_m=(0.8, 4), tinted=0.2)
        self.floor = finish(
            "planks", "planks", "tiles", "noise", "noise", "paint", "shapes", repeat_m=(0.8, 3.5), tinted=0.3
        )
        self.ceiling = finish("paint", "paint", "tiles", repeat_m=(2, 4), tinted=0.1)
        self.trim, self.skirting_m = finish("paint", "planks"), self.rng.choice([0, 0, 0.07, 0.12, 0.9])

    def room(self, room: Rect, doors: list[Door]) -> None:
        rng, (x0, y0, x1, y1) = self.rng, room
        self.build.begin()
        self.build.sheet(*room, 0.0, self.floor)
        for layer in range(rng.poisson(0.7)):  # rugs and paving, which must not be taken for obstacles
            (xa, xb), (ya, yb) = np.sort(rng.uniform((x0, y0), (x1, y1), (2, 2)), axis=0).T
            self.build.sheet(xa, ya, xb, yb, 0.003 * (layer + 1), self.joiner.finish())
        if not self.open_air:
            self.build.sheet(*room, self.height, self.ceiling)
            for x, y in rng.uniform((x0, y0), (x1 - 0.6, y1 - 0.6), (int((x1 - x0) * (y1 - y0) / 14), 2)):
                self.build.sheet(x, y, x + 0.6, y + 0.6, self.height - 0.01, self.glow)
        for axis, line, inward in ((0, x0, 1), (0, x1, -1), (1, y0, 1), (1, y1, -1)):
            start, end = room[1 - axis], room[3 - axis]
            gaps = [
                (d.start, d.end)
                for d in doors
                if d.axis == axis and abs(d.line - line) < 1e-6 and start <= d.start < end
            ]
            self._side(axis, line + inward * HALF_WALL_M / 2, [start, *np.ravel(sorted(gaps)), end])

    def _side(self, axis: int, line: float, stops: list[float]) -> None:
        """One room's half of a wall, which alternates between solid and open at `stops`."""
        height = self.rng.choice([0.15, 0.6, 1.2, 2.0, 3.0, 7.0]) if self.open_air else self.height
        for index, (start, end) in enumerate(pairwise(stops)):
            middle, length = (start + end) / 2, end - start
            self.build.begin(pose=(line, middle, np.pi / 2) if axis == 0 else (middle, line, 0))
            if index % 2 == 0:
                self.wall_piece(length, height)
            elif not self.open_air and length < 2:
                self.build.box((0, 0, 2.05), (length, HALF_WALL_M, height - 2.05), self.wall)
                for x in (-length / 2, length / 2):
                    self.build.box((x + np.sign(x) * 0.035, 0, 0), (0.08, HALF_WALL_M + 0.02, 2.05), self.trim)

    def wall_piece(self, length: float, height: float) -> None:
        """A wall along the current object's x axis, with skirting, pictures, windows and closed doors."""
        rng = self.rng
        if length < 0.01:
            return
        self.build.box((0, 0, 0), (length, HALF_WALL_M, height), self.wall)
        if 0 < self.skirting_m < height:
            self.build.box((0, 0, 0), (length, HALF_WALL_M + 0.012, self.skirting_m), self.trim)
        x = -length / 2 + rng.exponential(self.gap_m / 2)
        while height > 1.9 and x + (width := rng.uniform(0.3, 1.5)) < length / 2:
            material, kind = self.pictures[rng.integers(len(self.pictures))], rng.random()
            low, tall = rng.uniform(0.5, 1.3), rng.uniform(0.3, 1.0)
            if kind < 0.2:
                low, tall, material = 0.0, 1.9, self.trim if kind < 0.1 else material
            elif kind < 0.3:
                material = self.glow
            elif kind < 0.4:
                low, tall, width = rng.uniform(0.2, 1.2), 0.1, 0.12
            self.build.box((x + width / 2, 0, low), (width, HALF_WALL_M + 0.03, tall), material)
            x += width + 0.05 + rng.exponential(self.gap_m)


def _furnish(joiner: Joiner, room: Rect, keep_free: list[Rect], open_air: bool) -> None:
    rng, low, high = joiner.rng, np.array(room[:2]) + HALF_WALL_M, np.array(room[2:]) - HALF_WALL_M
    pieces, taken = OUTDOORS if open_air else INDOORS, [np.array(keep_free).reshape(-1, 4)]
    narrow, aisles = min(high - low) < 2.8, not open_air and min(high - low) > 5.5 and rng.random() < 0.3
    for _ in range(round(np.prod(high - low) * rng.uniform(0.45, 1.1) * (0.35 if open_air or narrow else 1))):
        make, depths, widths, by_wall = (
            PERSON if rng.random() < 0.02 and not narrow else pieces[rng.integers(len(pieces))]
        )
        if aisles and rng.random() < 0.4:
            make, depths, widths, by_wall = Joiner.shelf, (0.5, 0.8), (1.5, 3.5), False
        size, side = (rng.uniform(*depths), rng.uniform(*widths)), int(rng.integers(4))
        by_wall = narrow or rng.random() < (0.9 if by_wall else 0.3)
        yaw = side * np.pi / 2 + (0 if by_wall or aisles else rng.uniform(-0.8, 0.8))
        half = np.abs([[np.cos(yaw), np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]) @ size / 2
        if np.any(high - low - 2 * half < 1.3):
            continue
        centre = rng.uniform(low + half, high - half)
        if by_wall:
            centre[side % 2] = (low + half if side < 2 else high - half)[side % 2]
        others = np.vstack(taken)
        if not np.any(np.all((others[:, :2] < centre + half) & (others[:, 2:] > centre - half), axis=1)):
            taken.append(np.concatenate([centre - half, centre + half])[None])
            joiner.build.begin(Kind.FURNITURE, (*centre, yaw), present=bool(rng.random() < 0.5))
            make(joiner, size)


def _surroundings(joiner: Joiner, extent: Rect) -> None:
    """Ground, trees and blocks beyond the outer wall, so that there is something to see far away."""
    rng, centre = joiner.rng, np.array(extent[2:]) / 2
    joiner.build.begin()
    joiner.build.sheet(-150, -150, 200, 200, -0.06, joiner.finish("noise", repeat_m=(2, 6)))
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(15, 70)):
        block = rng.random() < 0.35
        away = np.linalg.norm(centre) + (rng.uniform(9, 45) if block else rng.uniform(0, 15))
        joiner.build.begin(pose=(*centre + away * np.array([np.cos(angle), np.sin(angle)]), rng.uniform(0, np.pi)))
        if block:
            joiner.build.box(
                (0, 0, -0.1),
                rng.uniform(4, (12, 12, 20)),
                joiner.finish("tiles", "shapes", "stripes", repeat_m=(4, 12)),
            )
        else:
            joiner.tree((1.0, 1.0))
