"""Following the straight lines from waypoint to waypoint."""

import math

import numpy as np

from retrail.core.geometry import distances_along
from retrail.flight.reckoning import Reckoner
from retrail.flight.wish import PASSED_M, STRETCH_M, Wish

ARRIVED_M, CLOSE_ENOUGH_S, SHARP = 0.3, 2.0, math.radians(100)
BEND, PAST_BEND, SHORTEST = math.radians(60), 6, 14  # the last two count points of a stretch
RETRIES, RETRY_AFTER_S, HEADWAY_M = 3, 4.0, 0.4
CRUMB_M, ON_LINE_M, RUN_UP_CRUMBS, MOST_CRUMBS = 0.25, 0.6, 6, 100


class Itinerary:
    """Stops at the last of `points`, which are in the body's frame."""

    def __init__(self, reckoner: Reckoner, points: np.ndarray, altitude_m: float) -> None:
        self._reckoner, points = reckoner, np.vstack([np.zeros(3), points])
        self._places = reckoner.at + (points[:, 0] + 1j * points[:, 1]) * reckoner.heading
        self._along_m, self._altitudes_m = distances_along(points), altitude_m + points[:, 2]
        self.done_m, self._close_s, self._closest_m, self.arrived = 0.0, 0.0, math.inf, False
        # A line that doubles back is flown to its turning point, or the drone would take that for done.
        legs = np.diff(self._places)
        self._turns_m = [*self._along_m[1:-1][np.abs(np.angle(legs[1:] * legs[:-1].conj())) > SHARP], self._along_m[-1]]
        self._leg_m = 0.0

    @property
    def progress(self) -> float:
        return 1.0 if self.arrived else float(self.done_m / max(self._along_m[-1], ARRIVED_M))

    def rewind(self, done_m: float) -> None:
        self.done_m = max(done_m, self._leg_m)

    def wish(self) -> Wish:
        stations_m, line = self._stretch()
        self.done_m = stations_m[np.abs(line).argmin()]
        if len(self._turns_m) > 1 and stations_m[-1] == self._turns_m[0] and abs(line[-1]) < PASSED_M:
            self.done_m = self._leg_m = self._turns_m.pop(0)
        stations_m, line = self._stretch()
        altitude_m = float(np.interp(stations_m[-1], self._along_m, self._altitudes_m))
        if stations_m[-1] < self._along_m[-1]:
            return Wish(_up_to_bend(line), altitude_m)
        off_m, level = abs(line[-1]), abs(altitude_m - self._reckoner.altitude_m) < ARRIVED_M / 1.5
        self._close_s += self._reckoner.elapsed_s * (off_m < PASSED_M)  # something may keep it from coming closer
        if off_m < self._closest_m - 0.1 or not level:
            self._closest_m, self._close_s = off_m, 0.0
        self.arrived |= bool(level and (off_m < ARRIVED_M or self._close_s > CLOSE_ENOUGH_S))
        return Wish(_up_to_bend(line), altitude_m, off_m)

    def _stretch(self) -> tuple[np.ndarray, np.ndarray]:
        stations_m = np.minimum(self.done_m + STRETCH_M, self._turns_m[0])
        places = np.interp(stations_m, self._along_m, self._places)
        return stations_m, (places - self._reckoner.at) / self._reckoner.heading


class Errand:
    """An itinerary that is tried again where it stalls, after going back the way that the drone came.

    That undoes a wrong turn, and a second run-up shows a doorway from afar, where colour judges it best.
    """

    def __init__(self, reckoner: Reckoner, points: np.ndarray, altitude_m: float) -> None:
        self._reckoner, self._onward = reckoner, Itinerary(reckoner, points, altitude_m)
        self._back: Itinerary | None = None
        self._crumbs: list[tuple[complex, float, bool]] = []  # a place, the metres done, and whether on the line
        self._stalled_s = self._headway_m = self._retried_at_m = 0.0
        self._retries = 0

    @property
    def progress(self) -> float:
        return self._onward.progress

    @property
    def arrived(self) -> bool:
        return self._onward.arrived

    def wish(self) -> Wish:
        itinerary = self._back or self._onward
        wish = itinerary.wish()
        self._stalled_s += self._reckoner.elapsed_s
        if itinerary.done_m > self._headway_m + HEADWAY_M or wish.left_m < PASSED_M:
            self._headway_m, self._stalled_s = itinerary.done_m, 0.0
        stalled = self._stalled_s > RETRY_AFTER_S
        if self._back:
            if stalled or wish.left_m < PASSED_M:
                self._back, self._headway_m, self._stalled_s = None, self._onward.done_m, 0.0
            return wish
        self._drop_crumb(abs(wish.line[0]) < ON_LINE_M)
        if itinerary.done_m > self._retried_at_m + 2:
            self._retries = 0
        if stalled and self._retries < RETRIES:
            self._go_back()
        return wish

    def _drop_crumb(self, on_line: bool) -> None:
        """Loops are cut out of the trail."""
        at = self._reckoner.at
        near = next((index for index, crumb in enumerate(self._crumbs) if abs(crumb[0] - at) < CRUMB_M), None)
        if near is None:
            self._crumbs = [*self._crumbs[-MOST_CRUMBS:], (at, self._onward.done_m, on_line)]
        else:
            del self._crumbs[near + 1 :]

    def _go_back(self) -> None:
        reckoner, crumbs = self._reckoner, self._crumbs
        first = max(max((index for index, crumb in enumerate(crumbs) if crumb[2]), default=0) - RUN_UP_CRUMBS, 0)
        way = (np.array([crumb[0] for crumb in crumbs[first:]][::-1]) - reckoner.at) / reckoner.heading
        self._back = Itinerary(reckoner, np.column_stack([way.real, way.imag, 0 * way.real]), reckoner.altitude_m)
        self._retries, self._retried_at_m = self._retries + 1, max(self._retried_at_m, self._onward.done_m)
        self._onward.rewind(crumbs[first][1])
        self._crumbs, self._headway_m, self._stalled_s = crumbs[: first + 1], 0.0, 0.0


def _up_to_bend(line: np.ndarray) -> np.ndarray:
    """A line that turns far goes round something, such as a wall's end. Aiming beyond the turn would cut the corner."""
    steps = np.diff(line)
    turned = np.flatnonzero((steps * steps[0].conjugate()).real < math.cos(BEND) * np.abs(steps * steps[0]))
    return line[: max(turned[0] + PAST_BEND, SHORTEST)] if len(turned) else line
