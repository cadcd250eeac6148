"""How the camera sees the ground. Lengths are in camera heights, the only scale that pictures give."""

import math
from dataclasses import dataclass

import numpy as np

from retrail.core.geometry import attitude


@dataclass(frozen=True)
class Ground:
    """Points of a picture are measured from its middle, right and down, in picture widths. `aspect` is height / width.

    `pace` is the usual speed in camera heights a second, and `turn_gain` the rad/s that a turn of 1 in the log gives.
    """

    aspect: float
    fov_deg: float = 100.0
    pitch_deg: float = 15.0
    pace: float = 2.0
    turn_gain: float = 1.0
    measured: bool = False

    @property
    def focal(self) -> float:
        return 0.5 / math.tan(math.radians(self.fov_deg) / 2)

    @property
    def horizon(self) -> float:
        return -self.focal * math.tan(math.radians(self.pitch_deg))

    def seen_from_origin(
        self, points: np.ndarray, ahead: np.ndarray | float, left: np.ndarray | float, turn: np.ndarray | float
    ) -> np.ndarray:
        """Where `points` (..., 2), seen by a camera that has moved and turned, lie in the picture taken before it did.

        Whatever is below the horizon is taken to be ground, and the rest to be far away.
        """
        level = attitude(0, math.radians(self.pitch_deg), 0).astype(points.dtype)
        rays = np.concatenate([np.full_like(points[..., :1], self.focal), -points], axis=-1) @ level.T
        x, y, z = np.moveaxis(rays, -1, 0)
        nearness, cos, sin = np.maximum(-z, 0), np.cos(turn), np.sin(turn)
        x, y = cos * x - sin * y + nearness * ahead, sin * x + cos * y + nearness * left
        seen = np.stack(np.broadcast_arrays(x, y, z), axis=-1) @ level
        return -self.focal * seen[..., 1:] / np.maximum(seen[..., :1], 1e-3)
