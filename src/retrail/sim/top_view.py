"""A floor plan seen from above, to draw paths on."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from retrail.sim.floor_plan import CELL_M, FloorPlan

Colour = tuple[int, int, int]
_SUBPIXEL_BITS = 4


class TopView:
    """`size` = (width, height) pixels that show `points` with a margin."""

    def __init__(self, plan: FloorPlan, points: np.ndarray, size: tuple[int, int], margin_m: float = 1.5) -> None:
        low, high = points[:, :2].min(axis=0) - margin_m, points[:, :2].max(axis=0) + margin_m
        self.pixels_per_m = float((size / (high - low)).min())
        self._scale = np.array([1, -1]) * self.pixels_per_m
        self._shift = np.divide(size, 2) - (low + high) / 2 * self._scale
        placing = np.column_stack([np.diag(self._scale * CELL_M), plan.origin * self._scale + self._shift])
        free = cv2.warpAffine((plan.clearance > 0).astype(np.float32), placing, size)[..., None]
        self.background = (free * (246, 245, 240) + (1 - free) * (88, 94, 104)).astype(np.uint8)

    def _pixels(self, points: ArrayLike) -> np.ndarray:
        return np.rint((np.asarray(points)[..., :2] * self._scale + self._shift) * 2**_SUBPIXEL_BITS).astype(np.int32)

    def line(self, image: np.ndarray, points: ArrayLike, colour: Colour, width: int = 2) -> None:
        cv2.polylines(image, [self._pixels(points)], False, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)

    def disc(self, image: np.ndarray, point: ArrayLike, radius_m: float, colour: Colour, width: int = -1) -> None:
        radius = round(radius_m * self.pixels_per_m * 2**_SUBPIXEL_BITS)
        cv2.circle(image, self._pixels(point).tolist(), radius, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)

    def robot(self, image: np.ndarray, pose: np.ndarray, radius_m: float, colour: Colour) -> None:
        self.disc(image, pose, radius_m, colour)
        self.line(
            image, [pose[:2], pose[:2] + radius_m * np.array([np.cos(pose[2]), np.sin(pose[2])])], (255, 255, 255)
        )
