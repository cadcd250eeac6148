"""What the last few views showed to be free.

By colour, a thing is judged far better from a couple of metres, where its foot is in view, than from close to. So an
earlier view can overrule a later one.
"""

import numpy as np

from retrail.core.geometry import wrap
from retrail.flight.reckoning import Reckoner
from retrail.flight.view import BEARINGS, SPAN

VIEWS, APART_M, APART_TURN = 14, 0.2, 0.35
WELL_SEEN_M, BEYOND_M, TRUSTED_S = 1.2, 0.1, 6.0
_EACH = np.arange(VIEWS)[:, None]


def sectors_of(points: np.ndarray) -> np.ndarray:
    """Where each point x + iy lies among BEARINGS, counted from 1. The sectors at both ends take all that is beside."""
    sectors = np.ceil((0.5 - np.angle(points) / SPAN) * len(BEARINGS)).astype(int)
    return np.minimum(np.maximum(sectors, 0), len(BEARINGS) + 1)


class Hindsight:
    def __init__(self, reckoner: Reckoner, forward_m: float) -> None:
        self._reckoner, self._forward_m, self._count, self._yaw = reckoner, forward_m, 0, 0.0
        self._eyes, self._unturns = np.zeros((2, VIEWS, 1), np.complex64)
        self._ages_s, self._clear_m = np.zeros((VIEWS, 1)), np.zeros((2, VIEWS, len(BEARINGS) + 2), np.float32)

    def note(self, clear_m: np.ndarray) -> None:
        """Keep how far the present view is surely and probably clear in each sector, if it is from somewhere new."""
        reckoner, last = self._reckoner, (self._count - 1) % VIEWS
        eye = reckoner.at + self._forward_m * reckoner.heading
        self._ages_s += reckoner.elapsed_s
        if (
            not self._count
            or abs(eye - self._eyes[last, 0]) > APART_M
            or abs(wrap(reckoner.yaw - self._yaw)) > APART_TURN
        ):
            slot, self._count, self._yaw = self._count % VIEWS, self._count + 1, reckoner.yaw
            self._eyes[slot], self._unturns[slot] = eye, reckoner.heading.conjugate()
            self._ages_s[slot], self._clear_m[:, slot] = 0, clear_m

    def judge(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For places in the world: how many views saw well through each, and whether any reached it at all."""
        offsets = (places - self._eyes) * self._unturns
        distances_m, (surely_m, probably_m) = np.abs(offsets), self._clear_m[:, _EACH, sectors_of(offsets)]
        through = (distances_m > WELL_SEEN_M) & (surely_m > distances_m + BEYOND_M) & (self._ages_s < TRUSTED_S)
        return through.sum(axis=0), (probably_m > distances_m).any(axis=0)
