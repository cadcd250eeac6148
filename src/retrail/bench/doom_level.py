"""Laying out a Doom level from a seed, with Freedoom's own textures and props, and writing it as a WAD file.

Doom's art is drawn for pixels 1.2 times as tall as they are wide, so a unit of height is 1.2 times a unit on the floor.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

UNITS_PER_M = 40.0  # makes Doom's marine 1.68 m tall
HEIGHT_UNITS_PER_M = UNITS_PER_M / 1.2
CELL = 16  # units; four cells make one tile of floor
VOID = -1
PROP_RADIUS = 16
_PROPS = (2028, 48, 30, 31, 35, 47)  # lamp, machine column, two pillars, candelabra, stump: those that do not animate
_THEMES = (  # wall, floor, ceiling
    ("STARTAN3", "FLOOR4_8", "CEIL3_5"),
    ("STARG3", "FLOOR5_1", "FLAT20"),
    ("BROWN1", "FLOOR0_1", "CEIL5_2"),
    ("BROWNGRN", "FLOOR5_2", "CEIL3_5"),
    ("GRAY5", "FLAT14", "FLAT18"),
    ("STONE2", "FLAT1", "CEIL5_1"),
    ("TEKGREN2", "FLOOR0_5", "FLAT19"),
    ("BRICK7", "RROCK14", "FLAT5_4"),
    ("BIGBRIK1", "FLAT5_4", "FLAT10"),
    ("PANEL6", "FLAT5_1", "CEIL1_1"),
    ("WOOD1", "FLOOR3_3", "FLAT5_2"),
    ("MARBLE1", "DEM1_6", "FLOOR7_2"),
)
_PANELS = ("COMPTALL", "TEKWALL4", "PIPE2", "SILVER3", "SPACEW3", "PANBOOK", "BIGDOOR2", "LITE3")


@dataclass(frozen=True)
class Sector:
    """`wall` covers the walls round it, and `side` its own edges where it is a raised floor or a lowered ceiling."""

    wall: str
    floor: str
    ceiling: str
    light: int = 176
    floor_z: int = 0
    ceiling_z: int = 128
    side: str = "SUPPORT2"


@dataclass(frozen=True, eq=False)
class Level:
    cells: np.ndarray  # [x, y]: an index into `sectors`, or VOID, which the whole border must be
    sectors: list[Sector]
    props: list[tuple[int, int, int]]  # x, y and Doom's number for the thing

    def wad(self, lumps: dict[str, bytes], behaviour: bytes) -> bytes:
        """The level as MAP01 with its compiled scripts, after other `lumps`."""
        lumps = {**lumps, "MAP01": b"", "TEXTMAP": self._text().encode(), "BEHAVIOR": behaviour, "ENDMAP": b""}
        directory, offset = b"", 12
        for name, content in lumps.items():
            directory += struct.pack("<ii8s", offset, len(content), name.encode())
            offset += len(content)
        return struct.pack("<4sii", b"PWAD", len(lumps), offset) + b"".join(lumps.values()) + directory

    def _text(self) -> str:
        """The Universal Doom Map Format."""
        start = (np.argwhere(self.cells != VOID)[0] + 0.5) * CELL
        blocks = ['namespace="zdoom";']
        for x, y, kind in [(*start, 1), *self.props]:
            blocks.append(f"thing{{x={x:.1f};y={y:.1f};type={kind};single=true;skill3=true;}}")
        for s in self.sectors:
            blocks.append(
                f'sector{{texturefloor="{s.floor}";textureceiling="{s.ceiling}";lightlevel={s.light};'
                f"heightfloor={s.floor_z};heightceiling={s.ceiling_z};}}"
            )
        vertices: dict[tuple[int, int], int] = {}
        sides = 0
        for a, b, right, left in self._lines():
            v1, v2 = (vertices.setdefault(point, len(vertices)) for point in (a, b))
            rest = "dontpegbottom=true;" if left == VOID else f"sideback={sides + 1};twosided=true;"
            blocks.append(f"linedef{{v1={v1};v2={v2};sidefront={sides};{rest}}}")
            for own, other, first, last in [(right, left, a, b), (left, right, b, a)][: 1 if left == VOID else 2]:
                wall, offset = self.sectors[own].wall, int(np.sign(np.subtract(last, first)) @ first) % 256
                face = f'texturemiddle="{wall}";'
                if other != VOID:
                    face = f'texturetop="{wall}";texturebottom="{self.sectors[other].side}";'
                blocks.append(f"sidedef{{sector={own};offsetx={offset};{face}}}")
                sides += 1
        return "\n".join(blocks + [f"vertex{{x={x}.0;y={y}.0;}}" for x, y in vertices])

    def _lines(self) -> Iterator[tuple[tuple[int, int], tuple[int, int], int, int]]:
        """Each straight border between two sectors: its ends, and what lies to its right and left."""
        for cells, order in ((self.cells, 1), (self.cells.T, -1)):
            for line in range(1, len(cells)):
                end = 0
                for (low, high), run in groupby(zip(cells[line - 1].tolist(), cells[line].tolist(), strict=True)):
                    start, end = end, end + len(list(run))
                    if low != high:
                        a, b = (
                            (line * CELL, along * CELL) if order == 1 else (along * CELL, line * CELL)
                            for along in (start, end)
                        )
                        right, left = (high, low)[::order]
                        yield (b, a, left, right) if right == VOID else (a, b, right, left)


class _Designer:
    def __init__(self, rng: np.random.Generator, shape: np.ndarray) -> None:
        self.rng, self.cells, self.taken = rng, np.full(shape, VOID), np.zeros(shape, bool)
        self.sectors: list[Sector] = []
        self.props: list[tuple[int, int, int]] = []

    def theme(self, ceiling_z: int) -> Sector:
        wall, floor, ceiling = _THEMES[self.rng.integers(len(_THEMES))]
        return Sector(wall, floor, ceiling, int(self.rng.choice([160, 176, 192, 208])), ceiling_z=ceiling_z)

    def paint(self, low: np.ndarray, high: np.ndarray, sector: Sector) -> None:
        self.cells[_area(low, high)] = len(self.sectors)
        self.sectors.append(sector)

    def passage(self, first: np.ndarray, second: np.ndarray, axis: int) -> None:
        """Join two rooms, each given as (low, high), the second further along `axis`."""
        width, across = int(self.rng.choice([4, 4, 6])), 1 - axis
        start, end = max(first[0, across], second[0, across]), min(first[1, across], second[1, across])
        at = 2 * self.rng.integers(start // 2, (end - width) // 2 + 1)
        low, high = np.roll([[first[1, axis], at], [second[0, axis], at + width]], axis, axis=1)
        self.paint(low, high, self.theme(int(self.rng.choice([72, 80]))))
        self.taken[_area(low - 4, high + 4)] = True

    def furnish(self, room: np.ndarray, style: Sector) -> None:
        rng, tiles = self.rng, np.prod(room[1] - room[0]) // 16
        for _ in range(tiles // 6):
            low = 4 * rng.integers(room[0] // 4, room[1] // 4)
            self.paint(low, low + 4, replace(style, ceiling="TLITE6_5", light=style.light + 24))
        for _ in range(tiles // 3):  # a panel, set into the wall
            axis, side = rng.integers(2, size=2)
            low = 4 * rng.integers(room[0] // 4, room[1] // 4)
            low[axis] = room[side, axis] - 1 + side
            high = low + np.roll([1, 4], axis)
            if (self.cells[_area(low, high)] == VOID).all() and not self.taken[_area(low, high)].all():
                self.paint(
                    low, high, replace(style, wall=str(rng.choice(_PANELS)), floor_z=8, ceiling_z=72, side="STEP4")
                )
        for _ in range(tiles // 2):
            kind = rng.choice(["crate", "box", "console", "pillar", "prop", "prop"])
            size = 4 if kind == "crate" else 2
            low = size * rng.integers(room[0] // size, room[1] // size)
            if self.taken[_area(low, low + size)].any():
                continue
            self.taken[_area(low - 4, low + size + 4)] = True
            if kind == "prop":
                x, y = ((low + 1) * CELL).tolist()
                self.props.append((x, y, int(rng.choice(_PROPS))))
                continue
            top, height, face = {
                "crate": ("CRATOP2", 64, "CRATE1"),
                "box": ("CRATOP1", 16, "CRATINY"),
                "console": ("FLAT23", 32, "COMPWERD"),
                "pillar": (style.floor, style.ceiling_z, "SUPPORT3"),
            }[kind]
            self.paint(low, low + size, replace(style, floor=top, floor_z=height, side=face))


def _area(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    return slice(max(low[0], 0), high[0]), slice(max(low[1], 0), high[1])


def design_level(seed: int) -> Level:
    """Nine rooms, 4.8 to 9.6 m a side, joined by passages with some loops."""
    rng, plot = np.random.default_rng([seed, 7]), 28
    designer, places = _Designer(rng, np.array([3 * plot + 4] * 2)), np.array(list(product(range(3), repeat=2)))
    low = 4 + plot * places + 4 * rng.integers(2, size=places.shape)
    high = plot * (places + 1) - 4 * rng.integers(3, size=places.shape)
    rooms, styles = np.stack([low, high], axis=1), [designer.theme(int(rng.choice([96, 112, 128]))) for _ in places]
    for room, style in zip(rooms, styles, strict=True):
        designer.paint(room[0], room[1], style)
    neighbours = np.triu(np.abs(places[:, None] - places).sum(axis=2) == 1)
    tree = minimum_spanning_tree(neighbours * rng.uniform(1, 2, neighbours.shape)).toarray()
    for i, j in np.argwhere(neighbours & ((tree + tree.T > 0) | (rng.random(tree.shape) < 0.5))):
        designer.passage(rooms[i], rooms[j], int(np.argmax(places[j] - places[i])))
    for room, style in zip(rooms, styles, strict=True):
        designer.furnish(room, style)
    used, cells = np.unique(designer.cells, return_inverse=True)  # Doom has no use for a sector that was painted over
    return Level(cells.reshape(designer.cells.shape) - 1, [designer.sectors[k] for k in used[1:]], designer.props)
