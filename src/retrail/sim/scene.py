"""The one form that every world takes: textured triangles in clusters, with a floor plan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from retrail.sim.floor_plan import FloorPlan
from retrail.sim.textures import Atlas

CLUSTER_TRIANGLES = 96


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
    _derived: dict[str, tuple[np.ndarray, ...]] = field(default_factory=dict, repr=False)

    @property
    def clusters(self) -> tuple[np.ndarray, ...]:
        """Triangle indices in cluster order; each cluster's (first, last + 1, object); and its box (2, 3)."""
        if "clusters" not in self._derived:  # shared by every scene that `replace` makes from this one
            self._derived["clusters"] = _cluster(self.corners[:, :, :3], self.owners)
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
        order, spans, _ = self.clusters
        own = spans[spans[:, 2] == owner]
        return self.corners[order[own[0, 0] : own[-1, 1]], :, :2].reshape(-1, 2)

    def with_triangles(self, corners: np.ndarray, materials: np.ndarray, owners: np.ndarray) -> "Scene":
        """The same objects and materials with other geometry."""
        return replace(self, corners=corners, materials=materials, owners=owners, _derived={})


def _cluster(triangles: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, ...]:
    centres = triangles.mean(axis=1)
    by_owner = np.argsort(owners, kind="stable")
    pending = np.split(by_owner, np.flatnonzero(np.diff(owners[by_owner])) + 1)
    groups = []
    while pending:
        group = pending.pop()
        if len(group) <= CLUSTER_TRIANGLES:
            groups.append(group)
            continue
        longest = np.ptp(centres[group], axis=0).argmax()
        pending += np.array_split(group[np.argsort(centres[group, longest])], 2)
    order = np.concatenate(groups)
    ends = np.cumsum([len(group) for group in groups])
    starts = np.concatenate([[0], ends[:-1]])
    low = np.minimum.reduceat(triangles.min(axis=1)[order], starts)
    high = np.maximum.reduceat(triangles.max(axis=1)[order], starts)
    spans = np.stack([starts, ends, owners[order[starts]]], axis=1)
    return order.astype(np.int32), spans.astype(np.int32), np.stack([low, high], axis=1)
