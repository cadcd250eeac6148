"""From a frame to the distances in it, or to the reason why it cannot be flown by."""

from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.models import Model
from retrail.flight import models
from retrail.flight.models import Scan
from retrail.flight.view import HIGHEST_M, LOWEST_M, SLOPES, Viewer, bearings_seen, depth_view, normalised

DARK, BLANK = 8.0, 1.2  # brightness and contrast, out of 255
FAINT = 25.0
FEWEST_BEARINGS = 10
_LEVEL_ROWS = np.abs(SLOPES) < 0.1


class Trouble(Enum):
    DARK = "The view is too dark to fly by. Turn on a light, or uncover the lens."
    BLANK = "The view shows nothing to judge distance by."
    UNFAMILIAR = "The view does not look like a building. Check the camera."


class View(NamedTuple):
    sense: str
    pixels: np.ndarray
    seen: np.ndarray  # which bearings it covers
    trouble: Trouble | None


class Eyes:
    def __init__(self, camera: Camera, sense: str | None, weights: models.Folder = None) -> None:
        if sense not in (None, *models.SENSES):
            raise BadInput(f"The sense is {sense!r}. Give {' or '.join(models.SENSES)}.")
        self._camera, self._sense, self._weights = camera, sense, weights
        self._viewers: dict[tuple[int, ...], Viewer] = {}
        self._encoders: dict[str, Model] = {}

    def view(self, frame: Frame) -> View:
        tilt = frame.tilt or (0, 0)
        if self._sense == "colour" or (self._sense is None and frame.depth_m is None):
            view = self._viewer(frame.image).colour(frame.image, tilt)
            pixels, brightness, contrast = normalised(view)
            trouble = Trouble.DARK if brightness < DARK else Trouble.BLANK if _is_blank(pixels, contrast) else None
            return View("colour", pixels, bearings_seen(view), trouble)
        depth_m = frame.depth_m
        if (
            not isinstance(depth_m, np.ndarray)
            or depth_m.ndim != 2
            or depth_m.dtype.kind != "f"
            or min(depth_m.shape) < 16
        ):
            raise BadInput("Flying by depth needs frames whose depth_m is a float array (H, W) of metres. Pass that.")
        view = depth_view(self._viewer(depth_m).ranges(depth_m, tilt))
        level_is_known = np.count_nonzero(view[_LEVEL_ROWS, ::2, 3], axis=0) > 3
        return View("depth", view, bearings_seen(view) & level_is_known, None)

    def scan(self, frame: Frame, altitude_m: float) -> Scan | Trouble:
        sense, pixels, seen, trouble = self.view(frame)
        if trouble or seen.sum() < FEWEST_BEARINGS:
            return trouble or Trouble.BLANK
        if sense not in self._encoders:
            self._encoders[sense] = models.opened(models.file_of(sense, self._weights), "encoder")
        height_m = min(max(altitude_m, LOWEST_M), HIGHEST_M)
        (cautious_m, likely_m), familiar = models.read_view(self._encoders[sense], pixels, height_m)
        if familiar < 0.5:
            return Trouble.UNFAMILIAR
        first, last = np.flatnonzero(seen)[[0, -1]]
        for distances_m in (cautious_m, likely_m):  # a hole in a depth picture is glass, or something very near
            distances_m[:, first:last][:, ~seen[first:last]] = 0.6
        seen[first:last] = True
        return Scan(cautious_m, likely_m, seen)

    def _viewer(self, picture: np.ndarray) -> Viewer:
        height, width = shape = picture.shape[:2]
        if shape not in self._viewers:
            self._viewers = {shape: Viewer(self._camera, width, height)}
        return self._viewers[shape]


def _is_blank(pixels: np.ndarray, contrast: float) -> bool:
    """Flat, or nothing but faint grain, which vanishes when it is blurred."""
    green = cv2.extractChannel(pixels, 1)
    sharp, blurred = (cv2.meanStdDev(picture)[1].item() for picture in (green, cv2.blur(green, (5, 5))))
    return contrast < BLANK or (contrast < FAINT and blurred < 0.38 * sharp)
