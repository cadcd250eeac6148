"""Noticing that a drone, however busy, is getting nowhere."""

import cmath

from retrail.flight.reckoning import Reckoner
from retrail.flight.wish import Wish

ENOUGH_M, MOST_LOST_M = 0.4, 1.2


class Headway:
    """`stalled_s` is the time since the drone last got further along its intent, or with none, anywhere."""

    def __init__(self) -> None:
        self.stalled_s, self._gained_m, self._at = 0.0, 0.0, 0j

    def watch(self, reckoner: Reckoner, wish: Wish | None) -> None:
        move, self._at = (reckoner.at - self._at) / reckoner.heading, reckoner.at
        gain_m = (move * cmath.rect(1, -cmath.phase(wish.line[-1]))).real if wish else abs(move)
        self._gained_m, self.stalled_s = max(self._gained_m + gain_m, -MOST_LOST_M), self.stalled_s + reckoner.elapsed_s
        if self._gained_m > ENOUGH_M:
            self._gained_m = self.stalled_s = 0.0
