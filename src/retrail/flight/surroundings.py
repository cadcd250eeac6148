"""A short memory of what has been seen, and a long one of where the drone has been."""

import numpy as np

from retrail.flight.hindsight import Hindsight, sectors_of
from retrail.flight.models import Scan
from retrail.flight.reckoning import Reckoner
from retrail.flight.sightings import FAINT, FIRM, SUSPECTED, Points, beside_view, least_beside, sighted
from retrail.flight.view import ABOVE, BEARINGS, BELOW, FARTHEST_M, LEVEL

REMEMBERED_WITHIN_M, GRAIN_M = 2.6, 0.07
WEAR, FORGOTTEN = (0.15, 0.4), 0.6  # of a point's life: per second and per metre, and all that is left at its end
FAINT_LIFE = 1.05  # short, or faint points would hem the drone in
DOUBT = 4.0, 2.5  # per second, while a point is surely seen through, and while it probably is
DOUBT_BY_DISTANCE = (0.6, 0.9, 1.6), (0, 0.1, 1)  # colour puts most very near things too far away
WARY_WITHIN_M, SLIM = 1.8, 0.35  # a far gap need be only this share as wide, to deserve a closer look
PATCH_M, PATCHES = 0.75, 128
_AROUND = np.arange(-1, 2)
_FAR_M = np.full((3, len(BEARINGS)), FARTHEST_M, np.float32)
_NOTHING = Scan(_FAR_M, _FAR_M, np.zeros(len(BEARINGS), bool))
_STEPS_M = np.array([[1.0], [2.0], [3.2], [4.6]], np.float32)


class Surroundings:
    """`points` are the things at the drone's own level, as x + iy in the body's frame, and each has one of `grades`.

    A camera sees nothing beside the drone, and judges near things worst because their feet are out of view. So what
    was seen is kept while the drone flies past it.
    """

    def __init__(self, reckoner: Reckoner, forward_m: float) -> None:
        self._reckoner, self._forward_m, self._hindsight = reckoner, forward_m, Hindsight(reckoner, forward_m)
        self.points, self.grades = np.zeros(0, np.complex64), np.zeros(0, int)
        self._kept = Points(self.points, self.grades, np.zeros(0))  # in the world
        self._visits = np.zeros((PATCHES, PATCHES), np.float32)  # wraps round
        self._unsafe_until_m = {BELOW: 1.2, ABOVE: 0.0}  # it may have taken off from a table, which it cannot see

    def see(self, scan: Scan | None, mind_beside: bool = True) -> None:
        """None is a view that shows nothing. With `mind_beside`, unseen places just beside the view are suspected."""
        reckoner, scan, kept = self._reckoner, scan or _NOTHING, self._kept
        clear_m = np.zeros((2, len(BEARINGS) + 2), np.float32)
        clear_m[:, 1:-1] = least_beside(np.array([scan.cautious_m[LEVEL], scan.likely_m[LEVEL]]) * scan.seen)
        old = (kept.places - reckoner.at) * reckoner.heading.conjugate()
        lives = kept.lives - (WEAR[0] * reckoner.elapsed_s + WEAR[1] * reckoner.moved_m)
        lives *= self._trust(old - self._forward_m, clear_m)
        alive = (lives > FORGOTTEN) & (np.abs(old) < REMEMBERED_WITHIN_M + 0.5)
        fresh, blind = self._with_hindsight(scan)
        blind = blind if mind_beside else blind[:0]
        self._hindsight.note(clear_m)
        self.points = np.concatenate([fresh.places, old[alive], blind])
        self.grades = np.concatenate([fresh.grades, kept.grades[alive], np.full(len(blind), SUSPECTED)])
        self._remember(np.concatenate([fresh.lives * (np.abs(fresh.places) < REMEMBERED_WITHIN_M), lives[alive]]))
        self._watch_layers(scan)
        row, column = round(reckoner.at.real / PATCH_M), round(reckoner.at.imag / PATCH_M)
        self._visits[(row + _AROUND[:, None]) % PATCHES, (column + _AROUND) % PATCHES] += reckoner.moved_m

    def _with_hindsight(self, scan: Scan) -> tuple[Points, np.ndarray]:
        """This view's points, and the places just beside it that no view has reached.

        A suspected point that an earlier view saw through is only faint. A firm one that two saw through is still
        heeded, since something may have come there, but is not remembered.
        """
        places, grades, lives = sighted(scan.cautious_m[LEVEL], scan.likely_m[LEVEL], scan.seen)
        places, count = np.concatenate([places, beside_view(scan.seen)]) + self._forward_m, len(places)
        through, reached = self._hindsight.judge(places * self._reckoner.heading + self._reckoner.at)
        faint = (grades == SUSPECTED) & (through[:count] > 0)
        grades[faint], lives[faint] = FAINT, FAINT_LIFE
        lives[(grades == FIRM) & (through[:count] > 1)] = 0
        return Points(places[:count], grades, lives), places[count:][~reached[count:]]

    def _remember(self, lives: np.ndarray) -> None:
        """Keep those of the first points that have life, the newest of each grade to a grain."""
        living = np.flatnonzero(lives)
        places, grades = self.points[living] * self._reckoner.heading + self._reckoner.at, self.grades[living]
        grains = np.rint(places / GRAIN_M).astype(complex)
        first = np.unique(grains.real + 4096 * grains.imag + 0.25 * grades, return_index=True)[1]
        self._kept = Points(places[first], grades[first], lives[living[first]])

    def _trust(self, points: np.ndarray, clear_m: np.ndarray) -> np.ndarray:
        """The share of its life that each point keeps, now that the view may see through it."""
        distances_m = np.abs(points)
        surely, probably = clear_m.take(sectors_of(points), axis=1) > distances_m + 0.06
        doubt = (DOUBT[0] * surely + DOUBT[1] * probably) * np.interp(distances_m, *DOUBT_BY_DISTANCE)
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

    def free_m(self, directions: np.ndarray, radii_m: np.ndarray, heeded: int) -> np.ndarray:
        """How far (radii, directions) a disc can go along each unit vector. It may not close on what is inside it.

        Only points of the `heeded` grade or more stop it.
        """
        points = self.points[self.grades >= heeded]
        distances_m = np.abs(points)
        slimmed = np.interp(distances_m, (WARY_WITHIN_M, 2 * WARY_WITHIN_M), (1, SLIM))
        squared = np.minimum(radii_m[:, None] * slimmed, 0.93 * distances_m, dtype=np.float32) ** 2
        turned = points * directions.conj()[:, None]
        along, overlap = np.where(turned.real > 0, turned.real, np.float32(100)), squared[:, None] - turned.imag**2
        stops = np.where(overlap > 0, along - np.sqrt(np.abs(overlap)), np.float32(FARTHEST_M))
        return stops.min(axis=2, initial=FARTHEST_M)

    def novelty(self, directions: np.ndarray, free_m: np.ndarray) -> np.ndarray:
        """From 0 to 1: how little flown the air along each direction is, beside the least flown in reach."""
        places = (self._reckoner.at + directions * self._reckoner.heading * _STEPS_M) / PATCH_M
        visits = self._visits[np.rint(places.real).astype(int) % PATCHES, np.rint(places.imag).astype(int) % PATCHES]
        reached = free_m + 0.1 > _STEPS_M
        least = visits.min(initial=1e9, where=reached)
        return (reached * (least + 2) / (visits + 2)).mean(axis=0)
