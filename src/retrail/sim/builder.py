"""Putting a scene together from simple solids."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from retrail.core.geometry import attitude
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import Atlas

_QUAD = np.array([[0, 1, 2], [0, 2, 3]])
_CUBE = np.array([[k & 1, k >> 1 & 1, k >> 2] for k in range(8)]) - (0.5, 0.5, 0.0)
_BOX = _CUBE[np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]])[:, _QUAD]]
_WHOLE_PICTURE = np.array([[0.0, 1], [1, 1], [1, 0], [0, 0]])[_QUAD]


class Builder:
    """Call `begin` for each object, add its parts in its own frame, and finish with `scene`."""

    def __init__(self, atlas: Atlas, base: Scene | None = None) -> None:
        """With `base`, whose atlas `atlas` must be, the new objects are added to that scene."""
        self.atlas, self._base = atlas, base
        self._first_material, self._first_owner = (len(base.tints), len(base.kinds)) if base else (0, 0)
        self._materials: list[tuple[int, ArrayLike, float]] = []
        self._objects: list[tuple[Kind, bool]] = []
        self._parts: list[tuple[np.ndarray, np.ndarray, int, int]] = []
        self._turn, self._origin = np.eye(3), np.zeros(3)

    def material(self, texture: int, tint: ArrayLike = (1.0, 1.0, 1.0), repeat_m: float = 1.0) -> int:
        """`repeat_m` is the size of the texture on parts that bring no coordinates of their own."""
        self._materials.append((texture, tint, repeat_m))
        return self._first_material + len(self._materials) - 1

    def begin(self, kind: Kind = Kind.STRUCTURE, pose: ArrayLike = (0, 0, 0), present: bool = True) -> int:
        """Start an object at (x, y, yaw), and return its number."""
        x, y, yaw = np.asarray(pose, float)
        self._turn, self._origin = attitude(yaw, 0, 0).T, np.array([x, y, 0.0])
        self._objects.append((kind, present))
        return self._first_owner + len(self._objects) - 1

    def triangles(
        self, points: np.ndarray, material: int, uv: np.ndarray | None = None, tints: np.ndarray | None = None
    ) -> None:
        """Add triangles (N, 3, 3), optionally with texture coordinates (N, 3, 2) and RGB tints (N, 3, 3)."""
        corners = np.ones((len(points), 3, 8), np.float32)
        corners[..., :3], corners[..., 3:5] = points @ self._turn + self._origin, np.nan if uv is None else uv
        if tints is not None:
            corners[..., 5:] = tints
        self._parts.append((corners, points, material, self._first_owner + len(self._objects) - 1))

    def quad(self, corners: ArrayLike, material: int, fitted: bool = False) -> None:
        """Four corners, anticlockwise from the bottom left. `fitted` stretches the texture over it once."""
        self.triangles(np.asarray(corners, float)[_QUAD], material, _WHOLE_PICTURE if fitted else None)

    def sheet(self, x0: float, y0: float, x1: float, y1: float, z: float, material: int) -> None:
        self.quad([(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)], material)

    def box(self, foot: ArrayLike, size: ArrayLike, material: int) -> None:
        """`foot` is the middle of its underside."""
        self.triangles(_BOX.reshape(-1, 3, 3) * size + foot, material)

    def lathe(self, foot: ArrayLike, outline: ArrayLike, material: int, sides: int = 8) -> None:
        """A solid of revolution from its outline, a list of (radius, height)."""
        radius, height = np.asarray(outline, float).T
        circle, faces = _lathe_pattern(len(radius), sides)
        rings = radius[:, None, None] * circle + height[:, None, None] * (0, 0, 1)
        self.triangles(rings.reshape(-1, 3)[faces] + foot, material)

    def scene(self, extent: tuple[float, float, float, float] | None = None) -> Scene:
        corners, local, materials, owners = zip(*self._parts, strict=True)
        counts = [len(part) for part in corners]
        textures, tints, repeats_m = zip(*self._materials, strict=True)
        kinds, present = zip(*self._objects, strict=True)
        arrays = {
            "corners": np.concatenate(corners),
            "materials": np.repeat(materials, counts).astype(np.int32),
            "owners": np.repeat(owners, counts).astype(np.int32),
            "textures": np.array(textures, np.int32),
            "tints": np.array(tints, np.float32),
            "kinds": np.array(kinds),
            "present": np.array(present),
        }
        repeat_m = np.array(repeats_m)[arrays["materials"] - self._first_material, None, None]
        uv = arrays["corners"][..., 3:5]
        np.copyto(uv, _planar_uv(np.concatenate(local)) / repeat_m, where=np.isnan(uv), casting="same_kind")
        if self._base is None:
            return Scene(**arrays, atlas=self.atlas, extent=extent, _derived={})
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self._base, name), added]) for name, added in arrays.items()
        }
        return replace(self._base, **joined, _derived={})


@cache
def _lathe_pattern(rings: int, sides: int) -> tuple[np.ndarray, np.ndarray]:
    angles, side = np.arange(sides) * 2 * np.pi / sides, np.arange(sides)
    band = np.stack([side, (side + 1) % sides, (side + 1) % sides + sides, side + sides], axis=1)[:, _QUAD]
    faces = band + sides * np.arange(rings - 1)[:, None, None, None]
    return np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1), faces.reshape(-1, 3)


def _planar_uv(points: np.ndarray) -> np.ndarray:
    """Project each triangle along the axis that it faces most."""
    facing = np.abs(np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])).argmax(axis=1)
    axes = np.array([[1, 2], [0, 2], [0, 1]])[facing]
    return np.take_along_axis(points, axes[:, None, :], axis=2) * (1, -1)
