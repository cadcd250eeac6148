"""Which frames are worth a look. A picture taken soon after the last, from nearly the same pose, shows little new."""

import math
from typing import NamedTuple

import numpy as np

from retrail.core.geometry import compose
from retrail.core.pictures import thumbnail

THUMBNAIL, JOLT = (4, 3), 0.15  # its size, and the change in it, as a share of the brightness, that calls for a look


class Leeway(NamedTuple):
    """How far a robot may coast from its last look."""

    metres: float
    turn: float
    seconds: float


WARILY, FREELY, PIVOTING = Leeway(0.075, 0.075, 0.15), Leeway(0.185, 0.13, 0.35), Leeway(0.075, 0.2, 0.15)


class Pacer:
    def __init__(self) -> None:
        self.time_s = self._looked_s = -math.inf  # of the newest frame, and of the last that was looked at
        self.move, self._errors = np.zeros((2, 3))  # since the last look
        self._thumbnail = np.zeros((*THUMBNAIL[::-1], 3), np.float32)

    def due(
        self, image: np.ndarray, time_s: float, move: np.ndarray, errors: np.ndarray, leeway: Leeway | None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """If this frame must be looked at, the whole move since the last look and its errors."""
        before_s, self.time_s, jolted = self.time_s, time_s, self._jolted(image)
        self.move, self._errors = move, errors = compose(self.move, move), self._errors + errors
        near = leeway is not None and abs(move[0]) < leeway.metres and abs(move[2]) < leeway.turn
        if leeway and near and not jolted and before_s < time_s < self._looked_s + leeway.seconds:
            return None
        self._looked_s, (self.move, self._errors) = time_s, np.zeros((2, 3))
        return move, errors

    def _jolted(self, image: np.ndarray) -> bool:
        """Whether the picture is far from the one before, as when something comes close or the robot is picked up."""
        before, self._thumbnail = self._thumbnail, thumbnail(image, THUMBNAIL, sampled_px=40)
        return bool(np.abs(self._thumbnail - before).sum() > JOLT * before.sum())
