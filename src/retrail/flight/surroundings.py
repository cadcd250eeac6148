"""A short memory of what has been seen, and a long one of where the drone has been."""

import numpy as np

from retrail.flight.models import Scan
from retrail.flight.reckoning import Reckoner
from retrail.flight.view import ABOVE, BEARINGS, BELOW, FARTHEST_M, LEVEL, SPAN

REMEMBERED_WITHIN_M, GRAIN_M = 2.6, 0.07
SUSPECT = 0.7
WARY_WITHIN_M, SLIM = 1.8, 0.35  # a far gap need be only this share as wide, to deserve a closer look
KEPT_S = 8.0  # then drift has moved it too far to trust
DOUBTED_S = 0.25, 0.8  # how long a far thing, and a near one, outlasts views that see through it
PATCH_M, PATCHES = 0.75, 128
_RAYS = np.exp(1j * BEARINGS).astype(np.complex64)
_STEPS_M = np.array([[1.0], [2.0], [3.2], [4.6]], np.float32)


class Surroundings:
    """`points` are the things at the drone's own level, as x + iy in the body's frame.

    A camera sees nothing beside the drone, and judges near things worst because their feet are out of view. So what
    was seen is kept while the drone flies past it.
    """

    def __init__(self, reckoner: Reckoner, forward_m: float) -> None:
        self._reckoner, self._forward_m = reckoner, forward_m
        self.points = self._kept = np.zeros(0, np.complex64)
        self._life = np.zeros(0, np.float32)
        self._visits = np.zeros((PATCHES, PATCHES), np.float32)  # wraps round
        self._unsafe_until_m = {BELOW: 0.0, ABOVE: 0.0}

    def see(self, scan: Scan | None) -> None:
        """None is a view that shows nothing."""
        at, heading = self._reckoner.at, self._reckoner.heading
        old, fresh = (self._kept - at) * heading.conjugate(), np.zeros(0, np.complex64)
        life = self._life - self._reckoner.elapsed_s / KEPT_S
        if scan is not None:
            level_m = _believed(scan.cautious_m[LEVEL], scan.likely_m[LEVEL])
            life -= self._reckoner.elapsed_s * self._doubt(old - self._forward_m, level_m * scan.seen)
            fresh = (level_m * _RAYS + self._forward_m)[scan.seen]
            self._watch_layers(scan)
        alive = (life > 0) & (np.abs(old) < REMEMBERED_WITHIN_M + 0.5)
        self.points = np.concatenate([fresh, old[alive]])
        near = fresh[np.abs(fresh) < REMEMBERED_WITHIN_M] * heading + at
        kept, life = np.concatenate([near, self._kept[alive]]), np.concatenate([np.ones(len(near)), life[alive]])
        _, newest = np.unique(np.rint(kept.real / GRAIN_M) + 4096 * np.rint(kept.imag / GRAIN_M), return_index=True)
        self._kept, self._life = kept[newest], life[newest]
        row, column = round(at.real / PATCH_M), round(at.imag / PATCH_M)
        around = np.arange(-1, 2)
        self._visits[(row + around[:, None]) % PATCHES, (column + around) % PATCHES] += self._reckoner.moved_m

    def _doubt(self, points: np.ndarray, seen_m: np.ndarray) -> np.ndarray:
        """The share of its life that each point loses in a second."""
        clear_m = np.zeros(len(BEARINGS) + 2)
        clear_m[2:-2] = np.minimum(seen_m[1:-1], np.minimum(seen_m[:-2], seen_m[2:]))
        sectors = np.ceil((0.5 - np.angle(points) / SPAN) * len(BEARINGS)).astype(int)
        distances_m = np.abs(points)
        seen_through = clear_m.take(sectors, mode="clip") > distances_m + 0.1
        return seen_through / np.where(distances_m > 1.2, *DOUBTED_S)

    def _watch_layers(self, scan: Scan) -> None:
        ahead = slice(len(BEARINGS) // 2 - 7, len(BEARINGS) // 2 + 7)
        for layer in (BELOW, ABOVE):
            if (nearest_m := float(scan.likely_m[layer, ahead].min())) < 1.2:
                passed_m = self._reckoner.flown_m + nearest_m + 0.8
                self._unsafe_until_m[layer] = max(self._unsafe_until_m[layer], passed_m)

    def may_move(self, rise_m: float) -> bool:
        """Whether the drone has flown past all that it has seen on that side of its level."""
        return self._reckoner.flown_m >= self._unsafe_until_m[ABOVE if rise_m > 0 else BELOW]

    def free_m(self, directions: np.ndarray, radii_m: np.ndarray) -> np.ndarray:
        """How far (radii, directions) a disc can go along each unit vector. It may not close on what is inside it."""
        turned = self.points * directions.conj()[:, None]
        along = np.where(turned.real > 0, turned.real, np.float32(100))
        distances_m = np.abs(self.points)
        slimmed = np.interp(distances_m, (WARY_WITHIN_M, 2 * WARY_WITHIN_M), (1, SLIM))
        squared = np.minimum(radii_m[:, None] * slimmed, 0.93 * distances_m, dtype=np.float32) ** 2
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


def _believed(cautious_m: np.ndarray, likely_m: np.ndarray) -> np.ndarray:
    """The likely distance, unless something much nearer is suspected. Caution everywhere would close the doorways."""
    beside_m = likely_m.copy()
    beside_m[1:-1] = np.minimum(likely_m[1:-1], np.minimum(likely_m[:-2], likely_m[2:]))
    return np.where(cautious_m < SUSPECT * beside_m, cautious_m, likely_m)
