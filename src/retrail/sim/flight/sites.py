"""Places to fly: generated buildings with things that hang into the way, and any other scene."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retrail.core.errors import BadInput
from retrail.sim.builder import Builder
from retrail.sim.buildings import Door, blueprint, building
from retrail.sim.flight.airspace import Airspace
from retrail.sim.furniture import Joiner
from retrail.sim.scene import Kind, Scene

SQUARE_METRES_PER_HANGING = 25
ROOM_TO_START_M = 0.5


@dataclass(frozen=True, eq=False)
class Site:
    scene: Scene
    doors: tuple[Door, ...] = ()

    @cached_property
    def airspace(self) -> Airspace:
        return Airspace.of(self.scene)

    def start(self, rng: np.random.Generator, height_m: float) -> np.ndarray:
        """A pose (x, y, z, yaw) with room to hover, facing any way."""
        spots = self.scene.plan.open_points
        for x, y in spots[rng.integers(len(spots), size=300)]:
            if not self.airspace.touches((x, y, height_m), ROOM_TO_START_M, min(0.25, height_m / 2)):
                return np.array([x, y, height_m, rng.uniform(-math.pi, math.pi)])
        raise BadInput(f"This world has no room to hover at {height_m:g} m. Choose another height, or check its scale.")


def flight_building(seed: int, open_air: bool = False, cluttered: bool = False) -> Site:
    """The generated building of that number, with lamps, signs and beams hung in it.

    A `cluttered` one has twice the furniture, more that hangs, and pillars.
    """
    scene, rng = building(seed, open_air=open_air), np.random.default_rng([seed, 40])
    _, doors, extent, _ = blueprint(seed, open_air=open_air)
    scene, area = scene.showing(scene.furniture) if cluttered else scene, extent[2] * extent[3]
    joiner = Joiner(Builder(scene.atlas, scene), rng)
    places = rng.uniform(extent[:2], extent[2:], (round((1 + 4 * cluttered) * area / SQUARE_METRES_PER_HANGING), 2))
    approaches = np.array([door.approach for door in doors]).reshape(-1, 2, 2) + [[-0.5], [0.5]]
    places = places[~((approaches[:, :1] < places) & (places < approaches[:, 1:])).all(axis=2).any(axis=0)]
    for place in places:
        joiner.build.begin(Kind.FURNITURE, (*place, rng.uniform(0, math.pi)))
        (_pillar if cluttered and rng.random() < 0.5 else _hang)(joiner)
    return Site(joiner.build.scene() if len(places) else scene, tuple(doors))


def _pillar(joiner: Joiner) -> None:
    rng, material = joiner.rng, joiner.finish("paint", tinted=0.8) if joiner.rng.random() < 0.3 else joiner.finish()
    height_m, (depth_m, width_m) = rng.uniform(1.2, 3.5), rng.uniform(0.15, 0.8, 2)
    if rng.random() < 0.7:
        joiner.build.box((0, 0, 0), (depth_m, width_m, height_m), material)
    else:
        joiner.build.lathe((0, 0, 0), [(width_m / 2, 0), (width_m / 2, height_m), (0, height_m)], material, 10)


def _hang(joiner: Joiner) -> None:
    rng, build = joiner.rng, joiner.build
    low_m, tall_m, kind = rng.uniform(0.9, 1.9), rng.uniform(0.15, 0.5), rng.random()
    if kind < 0.5:
        radius_m = rng.uniform(0.12, 0.3)
        build.lathe(
            (0, 0, low_m), [(radius_m, 0), (radius_m * rng.uniform(0.3, 1), tall_m), (0, tall_m)], joiner.finish()
        )
    else:
        build.box((0, 0, low_m), (rng.uniform(0.05, 0.35), rng.uniform(0.4, 1.4), tall_m), joiner.finish())
    build.box((0, 0, low_m + tall_m), (0.03, 0.03, 3.5 - low_m), joiner.finish("paint"))
