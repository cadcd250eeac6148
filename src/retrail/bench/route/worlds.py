"""The worlds that route trials run in."""

from functools import lru_cache
from pathlib import Path

from retrail.core.errors import BadInput
from retrail.sim.buildings import building
from retrail.sim.paths import Roadmap
from retrail.sim.robot import OtherWorld
from retrail.sim.scene import Scene
from retrail.sim.worlds import open_world

IMPORTED = {
    "house": "scenes/aws_small_house/small_house.glb",
    "willow": "maps/willow-2010-02-18-0.10.yaml",
    "stata": "maps/stata_basement.yaml",
}
TRIALS_PER_OUTSIDE_WORLD = 10


def world(name: str, seed: int, length_m: float, data: Path | None) -> tuple[Scene | OtherWorld, Roadmap]:
    """`name` is "generated", "outside", or one of IMPORTED, which lie under `data`."""
    if name == "generated":
        return _generated(seed, size_for(length_m))
    if name == "outside":
        return _outside(seed // TRIALS_PER_OUTSIDE_WORLD * TRIALS_PER_OUTSIDE_WORLD)
    if data is None:
        raise BadInput(f"This row needs {IMPORTED[name]}. Give the folder that holds it with --data.")
    return _imported(data / IMPORTED[name])


def size_for(length_m: float) -> float | None:
    """Longer routes get larger buildings."""
    return None if length_m <= 30 else min(2.6 * length_m**0.5, 60.0)


@lru_cache(maxsize=1)
def _generated(seed: int, size_m: float | None) -> tuple[Scene, Roadmap]:
    scene = building(seed, size_m)
    return scene, Roadmap(scene.plan)


@lru_cache(maxsize=3)
def _imported(path: Path) -> tuple[Scene, Roadmap]:
    scene = open_world(path)
    return scene, Roadmap(scene.plan)


@lru_cache(maxsize=1)
def _outside(seed: int) -> tuple[OtherWorld, Roadmap]:
    from retrail.bench.outside import outside_world

    level = outside_world(seed)
    return level, Roadmap(level.plan)
