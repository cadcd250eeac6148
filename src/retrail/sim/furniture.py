"""Things that stand in generated worlds. Each maker builds one about the origin, within `size` = (x, y) metres."""

from collections.abc import Callable

import numpy as np

from retrail.sim.builder import Builder
from retrail.sim.textures import colour, pick_texture

Size = tuple[float, float]
Maker = Callable[["Joiner", Size], None]
_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


class Joiner:
    """A builder with a source of chance, and the pieces that it can make."""

    def __init__(self, builder: Builder, rng: np.random.Generator) -> None:
        self.build, self.rng = builder, rng

    def finish(self, *families: str, repeat_m: tuple[float, float] = (0.5, 2.5), tinted: float = 0.5) -> int:
        """A new material from one of the texture `families`."""
        rng = self.rng
        tint = colour(rng, 0.15) * 1.3 if rng.random() < tinted else np.ones(3)
        return self.build.material(pick_texture(rng, *families), tint, rng.uniform(*repeat_m))

    def crate(self, size: Size, height: tuple[float, float] = (0.3, 1.1)) -> None:
        self.build.box((0, 0, 0), (*size, self.rng.uniform(*height)), self.finish())

    def kerb(self, size: Size) -> None:
        self.crate(size, (0.08, 0.3))

    def cabinet(self, size: Size) -> None:
        height, front, doors = self.rng.uniform(0.6, 2.1), self.finish(), int(self.rng.integers(1, 4))
        self.build.box((0, 0, 0), (size[0] - 0.04, size[1], height), self.finish("paint", "planks"))
        for door in range(doors):
            y = size[1] * ((door + 0.5) / doors - 0.5)
            self.build.box((0, y, 0.08), (size[0], size[1] / doors - 0.04, height - 0.12), front)
        self._clutter(size, height, 2)

    def table(self, size: Size, height: tuple[float, float] = (0.4, 0.9)) -> None:
        top = self._legs(size, self.rng.uniform(*height), self.finish("paint", "planks", "noise"))
        self._clutter(size, top, 4)

    def chair(self, size: Size) -> None:
        material = self.finish()
        seat, gap = self._legs(size, self.rng.uniform(0.38, 0.5), material), self.rng.choice([0, 0.2])
        self.build.box(
            (0.02 - size[0] / 2, 0, seat + gap), (0.04, size[1], self.rng.uniform(0.35, 0.55) - gap), material
        )

    def sofa(self, size: Size) -> None:
        cloth, (depth, width), lift = self.finish(), size, self.rng.choice([0, 0.1])
        self.build.box((0, 0, lift), (depth - 0.02, width - 0.02, self.rng.uniform(0.3, 0.5)), cloth)
        self.build.box((0.1 - depth / 2, 0, 0), (0.2, width - 0.01, self.rng.uniform(0.7, 1.1)), cloth)
        for side in (-1, 1) if self.rng.random() < 0.6 else ():
            self.build.box((0, side * (width / 2 - 0.08), 0), (depth - 0.01, 0.16, 0.62), cloth)
        self._clutter((depth * 0.6, width * 0.7), 0.4, 3)

    def shelf(self, size: Size) -> None:
        frame, height = self.finish("paint", "planks"), self.rng.uniform(0.9, 2.3)
        goods = [self.finish("shapes", "stripes", "paint", repeat_m=(0.3, 1.0)) for _ in range(3)]
        for side in (-1, 1):
            self.build.box((0, side * (size[1] / 2 - 0.02), 0), (size[0], 0.04, height), frame)
        for z in np.arange(0.06, height - 0.1, self.rng.uniform(0.35, 0.6)):
            self.build.box((0, 0, z), (size[0] - 0.01, size[1] - 0.01, 0.03), frame)
            for material in goods[: self.rng.integers(4)]:
                width = self.rng.uniform(0.15, 0.5) * size[1]
                y = self.rng.uniform(-0.45, 0.45) * (size[1] - width)
                self.build.box(
                    (0, y, z), (size[0] * self.rng.uniform(0.5, 0.9), width, self.rng.uniform(0.15, 0.33)), material
                )

    def barrel(self, size: Size) -> None:
        radius, height, (low, middle, top) = min(size) / 2, self.rng.uniform(0.25, 1.1), self.rng.uniform(0.6, 1, 3)
        outline = [(radius * low, 0), (radius * middle, height / 2), (radius * top, height), (0, height)]
        self.build.lathe((0, 0, 0), outline, self.finish(), 10)

    def lamp(self, size: Size) -> None:
        radius, height, metal = min(size) / 2, self.rng.uniform(1.0, 2.0), self.finish("paint")
        self.build.lathe((0, 0, 0), [(radius * 0.7, 0), (0.03, 0.08), (0.02, height)], metal, 6)
        self.build.lathe((0, 0, height), [(radius, -0.15), (radius / 2, 0.15)], self.finish(), 6)

    def plant(self, size: Size) -> None:
        radius, height = min(size) / 2, self.rng.uniform(0.5, 1.6)
        self.build.lathe((0, 0, 0), [(radius * 0.5, 0), (radius * 0.7, 0.3), (0, 0.3)], self.finish(), 6)
        self.foliage((radius, radius, height / 2), 0.25 + height / 2, 40)

    def bush(self, size: Size) -> None:
        height = self.rng.uniform(0.3, 0.8)
        self.foliage((size[0] / 2, size[1] / 2, height), height * 0.7, 70)

    def tree(self, size: Size) -> None:
        radius, height, crown = (
            min(size) * self.rng.uniform(0.15, 0.4),
            self.rng.uniform(3.5, 8),
            self.rng.uniform(0.8, 2.5),
        )
        bark = self.finish("noise", "planks", tinted=1)
        self.build.lathe((0, 0, 0), [(radius, 0), (radius * 0.75, 1), (radius * 0.4, height)], bark, 6)
        self.foliage((crown, crown, min(crown, height - 2.2)), height, 60)

    def person(self, size: Size) -> None:
        height, trousers, coat = self.rng.uniform(1.5, 1.9), self.finish(tinted=1), self.finish()
        for side in (-1, 1):
            self.build.lathe((side * 0.06, side * 0.1, 0), [(0.09, 0), (0.06, 0.12), (0.1, height * 0.5)], trousers, 6)
            self.build.box((0, side * (size[1] / 2 - 0.04), height * 0.45), (0.08, 0.08, height * 0.36), coat)
        self.build.lathe((0, 0, height * 0.47), [(0.18, 0), (0.19, height * 0.33), (0.05, height * 0.38)], coat)
        self.build.lathe(
            (0, 0, height - 0.26), [(0.04, 0), (0.1, 0.1), (0.09, 0.2), (0, 0.26)], self.finish("paint"), 6
        )

    def _legs(self, size: Size, height: float, material: int) -> float:
        leg = self.rng.uniform(0.025, 0.08)
        self.build.box((0, 0, height - 0.05), (*size, 0.05), material)
        for x, y in _CORNERS * (np.array(size) / 2 - leg):
            self.build.box((x, y, 0), (leg, leg, height - 0.05), material)
        return height

    def _clutter(self, size: Size, z: float, most: int) -> None:
        for _ in range(self.rng.integers(most + 1)):
            x, y = self.rng.uniform(-0.3, 0.3, 2) * size
            self.build.box(
                (x, y, z), (*self.rng.uniform(0.1, 0.4, 2) * min(size), self.rng.uniform(0.05, 0.45)), self.finish()
            )

    def foliage(self, radii: tuple[float, float, float], z: float, leaves: int) -> None:
        rng = self.rng
        tint = np.array([0.5, 0.9, 0.4]) * rng.uniform(0.5, 1.2, 3)
        centres = rng.normal(size=(leaves, 1, 3))
        centres *= rng.uniform(0.3, 0.65, (leaves, 1, 1)) / np.linalg.norm(centres, axis=2, keepdims=True)
        points = (centres + rng.uniform(-0.35, 0.35, (leaves, 3, 3))) * radii + (0, 0, z)
        self.build.triangles(
            points, self.build.material(pick_texture(rng, "noise", "shapes"), tint, rng.uniform(0.4, 1.5))
        )


# maker, depth range, width range, whether it usually stands against a wall
Piece = tuple[Maker, Size, Size, bool]
INDOORS: list[Piece] = [
    (Joiner.cabinet, (0.35, 0.7), (0.5, 2.2), True),
    (Joiner.shelf, (0.3, 0.5), (0.6, 2.0), True),
    (Joiner.sofa, (0.7, 1.6), (0.9, 2.2), True),
    (Joiner.table, (0.5, 1.0), (0.6, 1.8), False),
    (Joiner.table, (0.4, 0.8), (0.6, 1.6), True),
    (Joiner.chair, (0.4, 0.55), (0.4, 0.55), False),
    (Joiner.crate, (0.25, 0.8), (0.25, 0.8), False),
    (Joiner.kerb, (0.2, 0.6), (0.3, 1.0), False),
    (Joiner.barrel, (0.3, 0.6), (0.3, 0.6), True),
    (Joiner.lamp, (0.3, 0.5), (0.3, 0.5), True),
    (Joiner.plant, (0.4, 0.8), (0.4, 0.8), True),
]
OUTDOORS: list[Piece] = [
    (Joiner.tree, (0.5, 1.0), (0.5, 1.0), False),
    (Joiner.tree, (0.4, 0.8), (0.4, 0.8), True),
    (Joiner.bush, (0.6, 1.4), (0.7, 2.5), True),
    (Joiner.kerb, (0.15, 1.2), (0.8, 2.5), False),
    (Joiner.chair, (0.45, 0.6), (1.0, 1.8), True),
    (Joiner.crate, (0.3, 1.5), (0.3, 2.0), False),
    (Joiner.barrel, (0.3, 0.6), (0.3, 0.6), False),
    (Joiner.lamp, (0.3, 0.4), (0.3, 0.4), False),
]
PERSON: Piece = (Joiner.person, (0.4, 0.4), (0.5, 0.5), False)
