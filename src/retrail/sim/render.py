"""Pictures of a scene from any 6-DoF pinhole camera: colour, depth and segmentation."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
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
    return _render(scene, [eye], size, light, moved)[0]


def render_many(
    scene: Scene, eyes: Sequence[Eye], size: tuple[int, int], light: Light = DAYLIGHT, threads: int | None = None
) -> list[Picture]:
    """Threads take a few pictures at a time; the kernel releases the interpreter lock."""
    threads = threads or os.cpu_count() or 1
    share = min(64, len(eyes) // (8 * threads) + 1)
    scene.clusters  # noqa: B018 (built once, not by every thread)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(lambda i: _render(scene, eyes[i : i + share], size, light), range(0, len(eyes), share))
        return [picture for part in parts for picture in part]


def _render(
    scene: Scene, eyes: Sequence[Eye], size: tuple[int, int], light: Light, moved: Mapping[int, ArrayLike] | None = None
) -> list[Picture]:
    width, height = size
    shape = len(eyes), height + -height % TILE, width + -width % TILE
    layers: list[np.ndarray] = [np.empty((*shape, 3), np.uint8), np.empty(shape, np.float32), np.empty(shape, np.int32)]
    movers = np.array([(owner, *np.asarray(pose)) for owner, pose in moved.items()], float) if moved else _NO_MOVERS
    if moved and not 0 <= min(moved) <= max(moved) < len(scene.present):
        raise BadInput(f"The scene has objects 0 to {len(scene.present) - 1}, so {sorted(moved)} cannot all be moved.")
    surfaces = scene.corners, scene.materials, scene.owners, scene.textures, scene.tints
    atlas = scene.atlas.texels, scene.atlas.starts, scene.atlas.bits
    drawing.draw(*scene.clusters, *surfaces, *atlas, scene.present, movers, *light.packed, _poses(eyes), *size, *layers)
    if shape[1:] != (height, width):
        layers = [layer[:, :height, :width].copy() for layer in layers]
    return [Picture(layers[0][i], layers[1][i], layers[2][i], scene) for i in range(len(eyes))]


def _poses(eyes: Sequence[Eye]) -> np.ndarray:
    poses = [(e.x, e.y, e.z, e.yaw, e.pitch, e.roll, e.fov_deg) for e in eyes]
    for pose in poses:
        if not (math.isfinite(sum(pose)) and 0 < pose[6] < 180):
            raise BadInput(f"{Eye(*pose)} cannot be drawn. Give finite numbers, and a field of view under 180 degrees.")
    return np.array(poses, float)
