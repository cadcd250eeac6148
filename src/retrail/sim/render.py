"""Pictures of a scene from any 6-DoF pinhole camera: colour, depth and segmentation."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.ranks import own_cores
from retrail.sim import drawing, rasteriser, shading
from retrail.sim.lanes import TILE
from retrail.sim.scene import Scene
from retrail.sim.textures import fractal

RGB = tuple[float, float, float]


@dataclass(frozen=True)
class Light:
    """`sun` is a direction scaled by its share of the light. `unevenness` sets the depth of patches of shadow."""

    colour: RGB = (1.0, 1.0, 1.0)
    sun: RGB = (0.16, 0.1, 0.2)
    horizon: RGB = (0.85, 0.88, 0.92)
    zenith: RGB = (0.45, 0.6, 0.9)
    unevenness: float = 0.0
    pattern: int = 0
    gloss: float = 0.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Light":
        def rgb(values: np.ndarray) -> RGB:
            return values[0], values[1], values[2]

        sun, overcast = rng.normal((0, 0, 0.6)), rng.random()
        return cls(
            colour=rgb(rng.uniform(0.7, 1.15) * np.exp(rng.normal(0, 0.06, 3))),
            sun=rgb(sun / np.linalg.norm(sun) * rng.uniform(0.15, 0.45)),
            horizon=rgb(rng.uniform(0.8, 1.2) * np.exp(rng.normal(0, 0.05, 3))),
            zenith=rgb(overcast * 1.1 + (1 - overcast) * np.array([0.35, 0.55, 0.95])),
            unevenness=rng.uniform(0.03, 0.3),
            pattern=int(rng.integers(1 << 30)),
        )

    @cached_property
    def packed(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that `shading` names, and the map of uneven light."""
        rest = self.unevenness, self.pattern % 251, self.gloss
        return np.array([self.colour, self.sun, self.horizon, self.zenith, rest], float), _patch_pattern(
            self.pattern % 16
        )


@lru_cache(maxsize=16)
def _patch_pattern(seed: int) -> np.ndarray:
    """From soft pools of light to hard-edged shadows, between -1.5 and 1.5."""
    noise = fractal(np.random.default_rng(seed), 2.6, shading.PATCH_SIDE)
    return 1.5 * np.tanh(noise * (0.6 if seed % 4 else 5))


@dataclass(frozen=True)
class Eye:
    """A pinhole camera in the world. Positive pitch looks down."""

    x: float
    y: float
    z: float
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    fov_deg: float = 80.0

    @classmethod
    def on(cls, pose: ArrayLike, camera: Camera) -> "Eye":
        """The camera of a ground robot at `pose`."""
        assert camera.fov_deg is not None and camera.height_m is not None, "a simulated camera must be fully known"
        x, y, yaw = np.asarray(pose, float).tolist()
        x, y = x + camera.forward_m * math.cos(yaw), y + camera.forward_m * math.sin(yaw)
        return cls(x, y, camera.height_m, yaw, math.radians(camera.pitch_deg), 0.0, camera.fov_deg)

    @property
    def position(self) -> np.ndarray:
        return np.array([self.x, self.y, self.z])

    def projection(self, width: int, height: int) -> np.ndarray:
        """The 3x3 matrix that takes a world offset from the eye to (column, row, 1) * depth."""
        views = np.empty((1, 3, 4))
        drawing.aim(_poses([self])[0], width, height, _NO_MOVERS, views)
        return views[0, :, :3]


@dataclass(frozen=True, eq=False)
class Picture:
    colour: np.ndarray  # RGB uint8
    nearness: np.ndarray  # inverse depth along the optical axis; 0 for the sky
    triangles: np.ndarray
    scene: Scene

    @property
    def depth_m(self) -> np.ndarray:
        """Depth along the optical axis; infinite for the sky."""
        with np.errstate(divide="ignore"):
            return 1 / self.nearness

    @property
    def segments(self) -> np.ndarray:
        """The object seen at each pixel; -1 for the sky."""
        return np.where(self.triangles == rasteriser.SKY, -1, self.scene.owners[self.triangles])


DAYLIGHT = Light()
_NO_MOVERS = np.empty((0, 4))


def render(
    scene: Scene,
    eye: Eye,
    size: tuple[int, int] = (160, 120),
    light: Light = DAYLIGHT,
    moved: Mapping[int, ArrayLike] | None = None,
) -> Picture:
    """Draw `size` = (width, height) pixels. `moved` gives poses (x, y, yaw) to objects built at the origin."""
    layers = _blank(1, size)
    _draw(scene, _poses([eye]), size, light, _movers(scene, moved) if moved else _NO_MOVERS, layers)
    return _pictures(scene, size, layers)[0]


def render_many(
    scene: Scene, eyes: Sequence[Eye], size: tuple[int, int], light: Light = DAYLIGHT, threads: int | None = None
) -> list[Picture]:
    """The pictures share one block of memory. Under 32 MB, at 11 bytes a pixel, Linux reuses it, which is faster."""
    threads, poses, layers = threads or own_cores(), _poses(eyes), _blank(len(eyes), size)
    scene.clusters  # noqa: B018 (built once, not by every thread)
    cuts = [0]
    while cuts[-1] < len(eyes):  # ever smaller parts, so that the threads end together
        cuts.append(cuts[-1] + (len(eyes) - cuts[-1]) // (2 * threads) + 1)
    parts = iter([slice(*ends) for ends in pairwise(cuts)])

    def work() -> None:
        for part in parts:
            _draw(scene, poses[part], size, light, _NO_MOVERS, [layer[part] for layer in layers])

    others = [_helpers(threads - 1, os.getpid()).submit(work) for _ in range(threads - 1)]
    early = None if size[0] % TILE or size[1] % TILE else _pictures(scene, size, layers)
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return early or _pictures(scene, size, layers)


@lru_cache(maxsize=1)
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """Kept, because on a busy machine a new thread starts on its parent's core. A forked process needs its own."""
    return ThreadPoolExecutor(count)


def _blank(count: int, size: tuple[int, int]) -> list[np.ndarray]:
    """Colour, nearness and triangles, in whole tiles."""
    shape = count, size[1] + -size[1] % TILE, size[0] + -size[0] % TILE
    if count == 1:  # so that keeping a picture's colour keeps nothing else
        return [np.empty((*shape, 3), np.uint8), np.empty(shape, np.float32), np.empty(shape, np.int32)]
    pixels = math.prod(shape)
    block = np.empty(11 * pixels, np.uint8)
    layouts = ((*shape, 3), np.uint8, 8), (shape, np.float32, 0), (shape, np.int32, 4)
    return [np.ndarray(sides, dtype, block, start * pixels) for sides, dtype, start in layouts]


def _draw(
    scene: Scene, poses: np.ndarray, size: tuple[int, int], light: Light, movers: np.ndarray, layers: list[np.ndarray]
) -> None:
    surfaces = scene.corners, scene.materials, scene.owners, scene.textures, scene.tints
    atlas = scene.atlas.texels, scene.atlas.starts, scene.atlas.bits
    drawing.draw(*scene.clusters, *surfaces, *atlas, scene.present, movers, *light.packed, poses, *size, *layers)


def _pictures(scene: Scene, size: tuple[int, int], layers: list[np.ndarray]) -> list[Picture]:
    """They share the layers' memory, unless tiles have to be cut."""
    if size[0] % TILE or size[1] % TILE:
        layers = [layer[:, : size[1], : size[0]].copy() for layer in layers]
    return [Picture(layers[0][i], layers[1][i], layers[2][i], scene) for i in range(len(layers[0]))]


def _movers(scene: Scene, moved: Mapping[int, ArrayLike]) -> np.ndarray:
    if not 0 <= min(moved) <= max(moved) < len(scene.present):
        raise BadInput(f"The scene has objects 0 to {len(scene.present) - 1}, so {sorted(moved)} cannot all be moved.")
    return np.array([(owner, *np.asarray(pose)) for owner, pose in moved.items()], float).reshape(len(moved), 4)


def _poses(eyes: Sequence[Eye]) -> np.ndarray:
    poses = [(e.x, e.y, e.z, e.yaw, e.pitch, e.roll, e.fov_deg) for e in eyes]
    for pose in poses:
        if not (math.isfinite(sum(pose)) and 0 < pose[6] < 180):
            raise BadInput(f"{Eye(*pose)} cannot be drawn. Give finite numbers, and a field of view under 180 degrees.")
    return np.array(poses, float)
