"""One moment of sensing."""

import math
from dataclasses import dataclass

import numpy as np

from retrail.core.errors import BadInput

MIN_SIDE_PX = 16


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright RGB picture, uint8 (H, W, 3), with the time at which it was taken.

    `odometry` is the body's cumulative (x, y, yaw) from any origin. `index` is the picture's place in its recording,
    counted from 0 with unreadable pictures included. `depth_m` (H, W) is along the optical axis, with 0 or NaN where
    unknown. `tilt` is the body's (pitch, roll): positive is nose down, and left side up.
    """

    image: np.ndarray
    time_s: float
    odometry: tuple[float, float, float] | None = None
    depth_m: np.ndarray | None = None
    altitude_m: float | None = None
    index: int | None = None
    tilt: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        image = self.image
        if not isinstance(image, np.ndarray):
            raise BadInput(f"A frame's image is {type(image).__name__}. Pass an RGB uint8 array of shape (H, W, 3).")
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or min(image.shape[:2]) < MIN_SIDE_PX:
            raise BadInput(
                f"A frame's image is {image.dtype} of shape {image.shape}. "
                f"Pass RGB uint8 of shape (H, W, 3), at least {MIN_SIDE_PX} pixels each way."
            )
        if not _finite([self.time_s], 1):
            raise BadInput(f"A frame's time is {self.time_s!r}. Pass the time of capture in seconds.")
        if self.odometry is not None and not _finite(self.odometry, 3):
            raise BadInput(f"A frame's odometry is {self.odometry!r}. Pass three finite numbers (x, y, yaw), or None.")
        if self.tilt is not None and not _finite(self.tilt, 2):
            raise BadInput(f"A frame's tilt is {self.tilt!r}. Pass two finite numbers (pitch, roll), or None.")
        if self.odometry is not None:  # a copy, since a caller may update its own in place
            object.__setattr__(self, "odometry", tuple(map(float, self.odometry)))


def _finite(values: "tuple[float, ...] | list[float]", count: int) -> bool:
    try:
        return len(values) == count and all(map(math.isfinite, values))
    except TypeError:
        return False
