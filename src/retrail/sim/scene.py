"""The one form that every world takes: textured triangles in clusters, with a floor plan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from retrail.sim.clusters import Clusters
from retrail.sim.floor_plan import FloorPlan
from retrail.sim.textures import Atlas


class Kind(IntEnum):
    """What an object is. Furniture may come and go; movers move during a run and are not on the floor plan."""

    STRUCTURE = 0
    FURNITURE = 1
    MOVER = 2


@dataclass(frozen=True, eq=False)
class Scene:
    """A world with its floor at z = 0. Scenes never change; the methods that alter one return another."""

    corners: np.ndarray  # float32 (triangles, 3, 8): x, y, z, u, v and an RGB tint at each corner
    materials: np.ndarray  # int32 (triangles,): row of `textures` and `tints`
    owners: np.ndarray  # int32 (triangles,): the object that each belongs to, which is its segmentation label
    textures: np.ndarray  # int32 (materials,): texture in the atlas
    tints: np.ndarray  # float32 (materials, 3)
    kinds: np.ndarray  # (objects,) of Kind
    present: np.ndarray  # bool (objects,)
    atlas: Atlas
    extent: tuple[float, float, float, float] | None = None  # x0, y0, x1, y1 of the walkable part; None for all
    _derived: dict[str, Clusters] = field(default_factory=dict, repr=False)

    @property
    def clusters(self) -> Clusters:
        if "clusters" not in self._derived:  # shared by every scene that `replace` makes from this one
            self._derived["clusters"] = Clusters.of(self.corners[:, :, :3], self.owners)
        return self._derived["clusters"]

    @cached_property
    def plan(self) -> FloorPlan:
        standing = self.present & (self.kinds != Kind.MOVER)
        return FloorPlan.of(self.corners[standing[self.owners], :, :3], self.extent)

    @property
    def furniture(self) -> np.ndarray:
        return np.flatnonzero(self.kinds == Kind.FURNITURE)

    def showing(self, objects: Iterable[int] | np.ndarray, present: bool | np.ndarray = True) -> "Scene":
        """This scene with some objects put in or taken out."""
        chosen = self.present.copy()
        chosen[np.fromiter(objects, int)] = present
        return replace(self, present=chosen)

    def footprint(self, owner: int) -> np.ndarray:
        """The corners (N, 2) of an object, from above."""
        return self.corners[np.flatnonzero(self.owners == owner), :, :2].reshape(-1, 2)

    def with_triangles(self, corners: np.ndarray, materials: np.ndarray, owners: np.ndarray) -> "Scene":
        """The same objects and materials with other geometry."""
        return replace(self, corners=corners, materials=materials, owners=owners, _derived={})
