"""The gate: the only thing that the controller has ever seen."""

import math
from typing import NamedTuple

import numpy as np

from retrail.core.geometry import attitude

HALF_OPENING_M, BAR_M = 0.5, 0.12
PICTURE_WIDTH, PICTURE_HEIGHT, PICTURE_FOV_DEG = 48, 32, 120.0
OPENING_SHADE = 0.5

# How the expert flies gates, and so the controller: flat out at a far one, slowly at a near one, and only turning to
# one that is well off to the side. Speeds are shares of the top speed.
FULL_SPEED_M, STANDSTILL_M, SLOWEST = 3.0, 0.3, 0.15
FULL_SPEED_BEARING, PIVOT_BEARING = 0.4, 0.85

_PIXEL = 2 * math.tan(math.radians(PICTURE_FOV_DEG) / 2) / PICTURE_WIDTH
_ROWS, _COLUMNS = np.mgrid[:PICTURE_HEIGHT, :PICTURE_WIDTH].reshape(2, -1) + 0.5
_RAYS = np.array(
    [1 + 0 * _ROWS, (PICTURE_WIDTH / 2 - _COLUMNS) * _PIXEL, (PICTURE_HEIGHT / 2 - _ROWS) * _PIXEL], np.float32
)


class Gate(NamedTuple):
    """An upright gate, from the drone with its tilt left out. `facing` is the way through it."""

    x: float
    y: float
    z: float
    facing: float

    @classmethod
    def towards(cls, bearing: float, speed_share: float, rise_m: float) -> "Gate":
        """The gate, square on to the drone, that the controller flies at with this share of the top speed."""
        distance_m = STANDSTILL_M + min(max(speed_share, SLOWEST), 1.1) * (FULL_SPEED_M - STANDSTILL_M)
        return cls(distance_m * math.cos(bearing), distance_m * math.sin(bearing), rise_m, bearing)

    def picture(self, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
        """Its segmented picture, with soft edges: 1 on the bars, OPENING_SHADE between them, and 0 elsewhere."""
        cos, sin = math.cos(self.facing), math.sin(self.facing)
        through, left, up = attitude(-self.facing, pitch, roll).astype(np.float32) @ _RAYS
        depths = max(self.x * cos + self.y * sin, 1e-3) / np.maximum(through, 1e-3)
        off_centre = np.maximum(np.abs(depths * left + (self.x * sin - self.y * cos)), np.abs(depths * up - self.z))
        edges = np.array([[HALF_OPENING_M + BAR_M], [HALF_OPENING_M]], np.float32)
        outer, inner = np.minimum(np.maximum((edges - off_centre) / (depths * _PIXEL) + 0.5, 0), 1)
        return (outer - (1 - OPENING_SHADE) * inner).reshape(PICTURE_HEIGHT, PICTURE_WIDTH)
