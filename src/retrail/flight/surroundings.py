"""A short memory of what has been seen, and a long one of where the drone has been."""

import numpy as np

from retrail.flight.models import Scan
from retrail.flight.reckoning import Reckoner
from retrail.flight.view import ABOVE, BEARINGS, BELOW, FARTHEST_M, LEVEL, SPAN

REMEMBERED_WITHIN_M, GRAIN_M = 2.6, 0.07
SUSPECT, SURE = 0.55, 0.7  # of the cautious distance over the likely one
LIVES, FORGOTTEN = (2.6, 1.2), 0.6  # of a sure point and of any other; time and travel both wear it down
DOUBT = 4.0, 2.5  # per second, while a point is surely seen through, and while it probably is
NEAR_DOUBT = 0.25
WARY_WITHIN_M, SLIM = 1.8, 0.35  # a far gap need be only this share as wide, to deserve a closer look
PATCH_M, PATCHES = 0.75, 128
_RAYS = np.exp(1j * BEARINGS).astype(np.complex64)
_POINT = np.dtype([("place", np.complex64), ("life", np.float32), ("firm", bool)], align=True)
_STEPS_M = np.array([[1.0], [2.0], [3.2], [4.6]], np.float32)


class Surroundings:
    """`points` are the things at the drone's own level, as x + iy in the body's frame. Those that are not `firm`
    are only suspected.

    A camera sees nothing beside the drone, and judges near things worst because their feet are out of view. So what
    was seen is kept while the drone flies past it.
    """

    def __init__(self, reckoner: Reckoner, forward_m: float) -> None:
        self._reckoner, self._forward_m = reckoner, forward_m
        self.points, self.firm, self._kept = np.zeros(0, np.complex64), np.zeros(0, bool), np.zeros(0, _POINT)
        self._visits = np.zeros((PATCHES, PATCHES), np.float32)  # wraps round
        self._unsafe_until_m = {BELOW: 1.2, ABOVE: 0.0}  # it may have taken off from a table, which it cannot see

    def see(self, scan: Scan | None) -> None:
        """None is a view that shows nothing."""
        at, heading, kept = self._reckoner.at, self._reckoner.heading, self._kept
        old, fresh = (kept["place"] - at) * heading.conjugate(), np.zeros(0, _POINT)
        kept["life"] -= 0.15 * self._reckoner.elapsed_s + 0.5 * self._reckoner.moved_m
        if scan is not None:
            cautious_m, likely_m = scan.cautious_m[LEVEL], scan.likely_m[LEVEL]
            kept["life"] *= self._trust(old - self._forward_m, cautious_m * scan.seen, likely_m * scan.seen)
            fresh = _points_of(cautious_m, likely_m, scan.seen)
            fresh["place"] += self._forward_m
            self._watch_layers(scan)
        alive = (kept["life"] > FORGOTTEN) & (np.abs(old) < REMEMBERED_WITHIN_M + 0.5)
        self.points = np.concatenate([fresh["place"], old[alive]])
        self.firm = np.concatenate([fresh["firm"], kept["firm"][alive]])
        near = fresh[np.abs(fresh["place"]) < REMEMBERED_WITHIN_M]
        near["place"] = near["place"] * heading + at
        kept = np.concatenate([near, kept[alive]])
        grains = np.rint(kept["place"] / GRAIN_M).astype(complex)
        self._kept = kept[np.unique(grains.real + 4096 * grains.imag + 0.5 * kept["firm"], return_index=True)[1]]
        row, column = round(at.real / PATCH_M), round(at.imag / PATCH_M)
        around = np.arange(-1, 2)
        self._visits[(row + around[:, None]) % PATCHES, (column + around) % PATCHES] += self._reckoner.moved_m

    def _trust(self, points: np.ndarray, cautious_m: np.ndarray, likely_m: np.ndarray) -> np.ndarray:
        """The share of its life that each point keeps, now that the view may see through it."""
        sectors = np.ceil((0.5 - np.angle(points) / SPAN) * len(BEARINGS)).astype(int)
        clear_m = np.zeros((2, len(BEARINGS) + 2))
        clear_m[:, 1:-1] = _least_beside(cautious_m), _least_beside(likely_m)
        distances_m = np.abs(points)
        surely, probably = clear_m.take(sectors, axis=1, mode="clip") > distances_m + 0.06
        doubt = (DOUBT[0] * surely + DOUBT[1] * probably) * np.interp(distances_m, (0.9, 1.6), (NEAR_DOUBT, 1))
        return np.exp(-self._reckoner.elapsed_s * doubt)

    def _watch_layers(self, scan: Scan) -> None:
        ahead = slice(len(BEARINGS) // 2 - 7, len(BEARINGS) // 2 + 7)
        for layer in (BELOW, ABOVE):
            own_m = scan.likely_m[layer, ahead]  # a wall is in every layer, and is kept clear of anyway
            nearest_m = float(own_m.min(initial=9, where=own_m < 0.75 * scan.likely_m[LEVEL, ahead]))
            if nearest_m < 1.2:
                passed_m = self._reckoner.flown_m + nearest_m + 0.8
                self._unsafe_until_m[layer] = max(self._unsafe_until_m[layer], passed_m)

    def may_move(self, rise_m: float) -> bool:
        """Whether the drone has flown past all that it has seen on that side of its level."""
        return self._reckoner.flown_m >= self._unsafe_until_m[ABOVE if rise_m > 0 else BELOW]

    def free_m(self, directions: np.ndarray, radii_m: np.ndarray, wary: bool) -> np.ndarray:
        """How far (radii, directions) a disc can go along each unit vector. It may not close on what is inside it.

        Unless `wary`, the first disc passes through what is only suspected.
        """
        turned = self.points * directions.conj()[:, None]
        along = np.where(turned.real > 0, turned.real, np.float32(100))
        distances_m = np.abs(self.points)
        slimmed = np.interp(distances_m, (WARY_WITHIN_M, 2 * WARY_WITHIN_M), (1, SLIM))
        squared = np.minimum(radii_m[:, None] * slimmed, 0.93 * distances_m, dtype=np.float32) ** 2
        squared[0] *= self.firm | wary
        overlap = squared[:, None] - turned.imag**2
        stops = np.where(overlap > 0, along - np.sqrt(np.abs(overlap)), np.float32(FARTHEST_M))
        return stops.min(axis=2, initial=FARTHEST_M)

    def novelty(self, directions: np.ndarray, free_m: np.ndarray) -> np.ndarray:
        """From 0 to 1: how little flown the air along each direction is, beside the least flown in reach."""
        places = (self._reckoner.at + directions * self._reckoner.heading * _STEPS_M) / PATCH_M
        visits = self._visits[np.rint(places.real).astype(int) % PATCHES, np.rint(places.imag).astype(int) % PATCHES]
        reached = free_m + 0.1 > _STEPS_M
        least = visits.min(initial=1e9, where=reached)
        return (reached * (least + 2) / (visits + 2)).mean(axis=0)


def _points_of(cautious_m: np.ndarray, likely_m: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A firm point at each likely distance, and a suspected one where the cautious distance is much less."""
    least_m, before_m, after_m = _least_beside(likely_m), likely_m[:-2], likely_m[2:]
    torn = np.zeros(len(seen), bool)  # at an edge, a distance may fall between the near side and the far
    torn[1:-1] = (least_m[1:-1] < 0.85 * likely_m[1:-1]) & (likely_m[1:-1] < 0.85 * np.maximum(before_m, after_m))
    points = np.zeros((2, len(seen)), _POINT)
    points["place"], points["firm"][0] = np.array([likely_m, cautious_m]) * _RAYS, True
    points["life"] = np.where(points["firm"] & (cautious_m > SURE * likely_m), *LIVES)
    return points[np.array([~torn, cautious_m < SUSPECT * least_m]) & seen]


def _least_beside(distances_m: np.ndarray) -> np.ndarray:
    """The least of each and its two neighbours, since an edge may lie in either."""
    least_m = distances_m.copy()
    least_m[1:-1] = np.minimum(distances_m[1:-1], np.minimum(distances_m[:-2], distances_m[2:]))
    return least_m
