"""How far the floor is free, judged against other views of it.

One view cannot tell a drop from a rug. A taught view shows whether the floor there has changed, and the view from a
moment ago shows whether it moves as floor does.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from retrail.core.geometry import attitude
from retrail.route.pose_solver import Relation
from retrail.route.sighting import Sighting
from retrail.route.view import CELL, COLUMNS, HEIGHT, ROWS, WIDTH

GUIDE_CHANNELS = 11
FARTHEST_HEIGHTS = 30.0
SUNKEN = 0.4  # the chance of a drop that counts neither for one nor against


@dataclass(frozen=True, slots=True)
class FreeFloor:
    """For each of a viewer's `range_bearings`, the places (choices, bearings) where the free floor may end."""

    chances: np.ndarray
    ranges_m: np.ndarray
    errors: np.ndarray  # as shares of the ranges
    sunken: np.ndarray  # (ROWS, bearings): the chance that what is seen there lies below the floor

    def discounted(self, earlier: Relation | None) -> "FreeFloor":
        """With no taught view of it, a drop looks much like a rug, and with no parallax either, just like one.

        So halve the odds of each ending well short of the farthest likely one, and without parallax see no drop.
        """
        farthest_m = np.where(self.chances > 0.15, self.ranges_m, 0).max(axis=0)
        chances = np.where(self.ranges_m < 0.75 * farthest_m, self.chances / 2, self.chances)
        parallax = earlier is not None and earlier.plausible and math.hypot(*earlier.pose[:2]) > 0.04
        sunken = self.sunken if parallax else np.minimum(self.sunken, SUNKEN)
        return FreeFloor(chances / chances.sum(axis=0), self.ranges_m, self.errors, sunken)

    def nearest(self, chance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The range by which the floor has ended with that chance, its error, and the chance that it ends there."""
        order, bearings = self.ranges_m.argsort(axis=0), np.arange(self.ranges_m.shape[1])
        chosen = order[(self.chances[order, bearings].cumsum(axis=0) >= chance).argmax(axis=0), bearings]
        ranges_m = self.ranges_m[chosen, bearings]
        nearby = np.abs(self.ranges_m - ranges_m) < 0.2 * ranges_m
        return ranges_m, self.errors[chosen, bearings], (self.chances * nearby).sum(axis=0)


def shows_same_floor(live: Sighting, taught: Relation | None) -> bool:
    """A view from a phone's height may match well, and yet show none of the floor that a robot is about to cross."""
    if taught is None or not taught.plausible:
        return False
    return bool(taught.other.viewer.nearest_floor_m - taught.pose[0] < live.viewer.nearest_floor_m + 1.0)


def floor_inputs(live: Sighting, taught: Relation | None, earlier: Relation | None) -> dict[str, np.ndarray]:
    """What the floor head reads. Each other view is laid over the live one as if all that it showed were floor.

    A guide says where each live cell then lies in that view, how much of that is parallax, and whether it is inside;
    and then what the pair head found.
    """
    viewer, level = live.viewer, attitude(0, *live.tilt)
    pictures, others = np.stack([live.view.pixels] * 3), np.zeros((2, *live.cells.shape), np.float32)
    guides = np.zeros((2, ROWS * COLUMNS, GUIDE_CHANNELS), np.float32)
    rays = viewer.half_cell_rays @ level.T.astype(np.float32)
    nearness = np.maximum(-rays[..., 2:], 1 / FARTHEST_HEIGHTS) / np.float32(viewer.height_m)
    for k, relation in enumerate((taught, earlier)):
        if relation is None or not relation.plausible:
            continue
        other, turned = relation.other, rays @ relation.turn.T.astype(np.float32)
        places, far = other.viewer.cells(np.stack([turned + nearness * relation.shift.astype(np.float32), turned]))
        sources = cv2.resize((places + 0.5) * CELL - 0.5, (WIDTH, HEIGHT))
        cv2.remap(other.view.pixels, sources, None, cv2.INTER_LINEAR, pictures[k + 1], cv2.BORDER_TRANSPARENT)
        guide = cv2.resize(np.dstack([places, places - far]), (COLUMNS, ROWS)).reshape(-1, 4)
        inside = (np.abs(guide[:, :2] + 0.5 - (COLUMNS / 2, ROWS / 2)) < (COLUMNS / 2, ROWS / 2)).all(axis=1)
        guides[k, :, :4], guides[k, :, 4], guides[k, :, 5:], others[k] = guide, inside, relation.matches.T, other.cells
    own = {"cells": live.cells, "geometry": viewer.geometry, "estimates": live.estimates}
    return {name: x[None] for name, x in (own | {"pictures": pictures, "others": others, "guides": guides}).items()}
