"""How a world changes between teaching and driving."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from retrail.core.geometry import to_body
from retrail.sim.builder import Builder
from retrail.sim.floor_plan import clip_polygon
from retrail.sim.furniture import Joiner
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import FAMILIES, PER_FAMILY, colour


def refurnished(scene: Scene, rng: np.random.Generator, share: float, path: np.ndarray | None = None) -> Scene:
    """Take out `share` of the furniture and bring in as much, none of it within 0.45 m of the points of `path`."""
    changing = [owner for owner in scene.furniture if rng.random() < share]
    if path is not None:
        changing = [owner for owner in changing if scene.present[owner] or _gap(scene.footprint(owner), path) > 0.45]
    return scene.showing(changing, ~scene.present[changing])


def _gap(footprint: np.ndarray, path: np.ndarray) -> float:
    """A lower bound on the distance from a path to a footprint's convex hull."""
    sides = ConvexHull(footprint, qhull_options="QJ").equations
    return float((path[:, :2] @ sides[:, :2].T + sides[:, 2]).max(axis=1).min())


def repainted(scene: Scene, rng: np.random.Generator, share: float) -> Scene:
    """Give `share` of the materials another texture."""
    others = rng.integers(len(scene.atlas.bits), size=len(scene.textures), dtype=np.int32)
    return replace(scene, textures=np.where(rng.random(len(others)) < share, others, scene.textures))


def with_box(scene: Scene, rng: np.random.Generator, pose: ArrayLike, size: ArrayLike) -> Scene:
    """Stand a box, whose object number is the last, at `pose`."""
    builder = Builder(scene.atlas, scene)
    builder.begin(Kind.FURNITURE, pose)
    builder.box((0, 0, 0), size, builder.material(int(rng.integers(len(scene.atlas.bits))), colour(rng, 0.4) * 1.2))
    return builder.scene()


def with_mat(scene: Scene, rng: np.random.Generator, pose: ArrayLike, length_m: float, width_m: float) -> Scene:
    """Lay something flat, which can be driven over, on the floor ahead of `pose`."""
    builder = Builder(scene.atlas, scene)
    builder.begin(pose=pose)
    material = builder.material(int(rng.integers(len(scene.atlas.bits))), colour(rng, 0.4), rng.uniform(0.6, 2))
    builder.sheet(0, -width_m / 2, length_m, width_m / 2, rng.uniform(0.01, 0.014), material)
    return builder.scene()


def with_people(scene: Scene, rng: np.random.Generator, count: int) -> Scene:
    """Add people, as movers at the origin, to a scene with generated textures."""
    assert len(scene.atlas.bits) == len(FAMILIES) * PER_FAMILY, "people are dressed from the generated textures"
    joiner = Joiner(Builder(scene.atlas, scene), rng)
    for _ in range(count):
        joiner.build.begin(Kind.MOVER)
        joiner.person((0.4, 0.5))
    return joiner.build.scene()


def with_drop(
    scene: Scene, rng: np.random.Generator, pose: ArrayLike, length_m: float, width_m: float, plain: bool = False
) -> Scene:
    """Open the floor ahead of `pose` on to stairs that go down, or a single step. `plain` ones look like the floor."""
    floor = np.abs(scene.corners[:, :, 2]).max(axis=1) < 0.08
    local = to_body(pose, scene.corners[:, :, :2])
    near = (local.max(axis=1) > (0, -width_m / 2)) & (local.min(axis=1) < (length_m, width_m / 2))
    cut = np.flatnonzero(floor & near.all(axis=1))
    pieces = [(piece, index) for index in cut for piece in _outside(scene.corners[index], pose, length_m, width_m)]
    kept = np.delete(np.arange(len(floor)), cut)
    sources = np.concatenate([kept, [index for _, index in pieces]]).astype(int)
    corners = np.concatenate(
        [scene.corners[kept], np.array([piece for piece, _ in pieces], np.float32).reshape(-1, 3, 8)]
    )
    builder = Builder(scene.atlas, scene.with_triangles(corners, scene.materials[sources], scene.owners[sources]))

    builder.begin(pose=pose)
    tread, side = (builder.material(int(t), colour(rng, 0.4)) for t in rng.integers(len(scene.atlas.bits), size=2))
    if plain and len(cut):
        floor_material = scene.materials[cut[0]]
        tread = builder.material(scene.textures[floor_material], scene.tints[floor_material] * rng.uniform(0.6, 1))
    steps, rise = (1, rng.uniform(0.15, 0.6)) if rng.random() < 0.4 else (max(1, int(length_m / 0.28)), 0.17)
    bottom = -rise * steps - 0.1
    for step in range(steps):
        top = -rise * (step + 1)
        builder.box((length_m * (step + 0.5) / steps, 0, bottom), (length_m / steps, width_m, top - bottom), tread)
    rim = np.array([(0, -0.5), (1, -0.5), (1, 0.5), (0, 0.5)]) * (length_m, width_m)
    for a, b in zip(rim, np.roll(rim, 1, axis=0), strict=True):
        builder.quad([(*a, bottom), (*b, bottom), (*b, 0), (*a, 0)], side)
    return builder.scene()


def _outside(triangle: np.ndarray, pose: ArrayLike, length_m: float, width_m: float) -> list[np.ndarray]:
    """Triangles that cover what lies outside the opening."""
    rest, triangles = triangle.astype(float), []
    for normal, offset in (((-1, 0), 0), ((1, 0), length_m), ((0, 1), width_m / 2), ((0, -1), width_m / 2)):
        beyond = to_body(pose, rest[:, :2]) @ normal - offset
        piece, rest = clip_polygon(rest, beyond), clip_polygon(rest, -beyond)
        triangles += [piece[[0, corner, corner + 1]] for corner in range(1, len(piece) - 1)]
    return triangles
