"""Pictures of a scene from any 6-DoF pinhole camera: colour, depth and segmentation."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from retrail.core.camera import Camera
from retrail.core.geometry import attitude
from retrail.sim import rasteriser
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
    def patches(self) -> np.ndarray:
        return 1 + np.float32(self.unevenness) * _patch_pattern(self.pattern % 16)


@lru_cache(maxsize=16)
def _patch_pattern(seed: int) -> np.ndarray:
    """From soft pools of light to hard-edged shadows, between -1.5 and 1.5."""
    noise = fractal(np.random.default_rng(seed), 2.6, rasteriser.PATCH_SIDE)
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
        focal = width / 2 / math.tan(math.radians(self.fov_deg) / 2)
        lens = np.array([[(width - 1) / 2, -focal, 0], [(height - 1) / 2, 0, -focal], [1, 0, 0]])
        return lens @ attitude(self.yaw, self.pitch, self.roll).T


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


def render(
    scene: Scene,
    eye: Eye,
    size: tuple[int, int] = (160, 120),
    light: Light = DAYLIGHT,
    moved: Mapping[int, ArrayLike] | None = None,
) -> Picture:
    """Draw `size` = (width, height) pixels. `moved` gives poses (x, y, yaw) to objects built at the origin."""
    width, height = size
    projection = eye.projection(width, height)
    view = np.column_stack([projection, -projection @ eye.position])
    views = np.tile(view, (len(scene.present), 1, 1))
    for owner, pose in (moved or {}).items():
        x, y, yaw = np.asarray(pose, float)
        views[owner] = np.column_stack([projection @ attitude(yaw, 0, 0), view @ (x, y, 0, 1)])
    nearness, triangles = np.zeros((height, width), np.float32), np.full((height, width), rasteriser.SKY, np.int32)
    order, spans, boxes = scene.clusters
    rasteriser.rasterise(scene.corners, order, spans, boxes, scene.present, views, nearness, triangles)

    rays = np.linalg.inv(projection)
    to_patches = np.array([[30.0, 0, 17], [0, 30, 11]])
    patch_plane = np.column_stack([to_patches @ rays, to_patches @ eye.position + 50_000 + light.pattern % 251])
    image = np.empty((height, width, 3), np.uint8)
    surfaces = scene.corners, scene.materials, scene.owners, scene.textures, scene.tints
    atlas = scene.atlas.texels, scene.atlas.starts, scene.atlas.bits
    lighting = np.array(light.sun), np.array([light.colour, light.horizon, light.zenith]), light.patches
    rasteriser.shade(
        *surfaces, *atlas, views, rays, *lighting, patch_plane.astype(np.float32), nearness, triangles, image
    )
    if light.gloss:
        rasteriser.reflect(scene.corners, triangles, light.gloss, image)
    return Picture(image, nearness, triangles, scene)


def render_many(
    scene: Scene, eyes: Sequence[Eye], size: tuple[int, int], light: Light = DAYLIGHT, threads: int | None = None
) -> list[Picture]:
    """One picture per thread at a time; the kernels release the interpreter lock."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda eye: render(scene, eye, size, light), eyes))
