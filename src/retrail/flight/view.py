"""Every camera's picture, resampled to the one level view that the flight encoders read.

Columns are equal steps of bearing and rows equal steps of slope, whatever the lens, the mounting and the body's tilt.
A view has four channels, and the last says where the camera sees.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.geometry import attitude
from retrail.core.pictures import resize

WIDTH, HEIGHT = 96, 48
SPAN, TOP_SLOPE, BOTTOM_SLOPE = math.radians(96), 0.5, -0.85
NEAREST_M, FARTHEST_M = 0.2, 6.0
LOWEST_M, HIGHEST_M = 0.25, 3.0  # the flying heights that the encoders know

# An encoder gives the distance to the nearest thing at each bearing, in each of three layers about the camera.
BEARINGS = (0.5 - (np.arange(WIDTH // 2) + 0.5) / (WIDTH // 2)) * SPAN
BELOW, LEVEL, ABOVE = range(3)
LAYER_EDGES_M = np.array([-0.7, -0.22, 0.22, 0.7])

SLOPES = np.interp(np.arange(HEIGHT), (-0.5, HEIGHT - 0.5), (TOP_SLOPE, BOTTOM_SLOPE)).astype(np.float32)
_TANGENTS = np.tan((0.5 - (np.arange(WIDTH) + 0.5) / WIDTH) * SPAN).astype(np.float32)
_FORWARD = 1 / np.hypot(1, _TANGENTS)
_PLANE = np.dstack(np.broadcast_arrays(_TANGENTS, SLOPES[:, None] / _FORWARD))  # each pixel's ray is (1, y, z)
_AXES_LAST = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
_TABLE_SIDE, _TABLE_REACH = 65, 2.4
_TO_TABLE = np.array([[1 / _TABLE_REACH, 0, 1], [0, 1 / _TABLE_REACH, 1], [0, 0, 2 / (_TABLE_SIDE - 1)]])
_OUTSIDE = -1e4
Tilt = tuple[float, float]


class Viewer:
    """Makes views from one camera's pictures of one size. A tilt is the body's (pitch, roll)."""

    def __init__(self, camera: Camera, width: int, height: int) -> None:
        self._mount = attitude(0, math.radians(camera.pitch_deg), 0)
        lens = camera.lens(width, height)
        self._stride = 2 ** max(0, math.floor(math.log2(lens.fx * SPAN / WIDTH / 0.95)))
        self._size = width // self._stride, height // self._stride
        # Projecting through a lens is slow, so it is done once, for a table of rays that each view interpolates.
        y, z = np.meshgrid(*[np.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE_SIDE)] * 2)
        pixels = (lens.project(np.dstack([np.ones_like(y), y, z])) + 0.5) / self._stride - 0.5
        self._table = np.nan_to_num(pixels, nan=_OUTSIDE).astype(np.float32)

    def colour(self, image: np.ndarray, tilt: Tilt = (0, 0)) -> np.ndarray:
        """Red, green and blue."""
        small = cv2.cvtColor(resize(image, *self._size), cv2.COLOR_RGB2RGBA)
        return cv2.remap(small, self._sources(self._axes(tilt)), None, cv2.INTER_LINEAR)

    def ranges(self, depth_m: np.ndarray, tilt: Tilt = (0, 0)) -> np.ndarray:
        """The horizontal distance at each pixel of the view, from depths along the optical axis; 0 if unknown."""
        skip = max(self._stride // 2, 1)
        depths, axes = np.minimum(depth_m[::skip, ::skip], 100, dtype=np.float32), self._axes(tilt)
        nearness = np.divide(1, depths, out=np.zeros_like(depths), where=depths > 0.01)
        widened = cv2.dilate(nearness, np.ones((2, 2), np.uint8))  # so that thin things survive the resampling
        sources = self._sources(axes) * (self._stride / skip) + (self._stride / skip) / 2
        seen = cv2.remap(widened, sources, None, cv2.INTER_NEAREST)
        x, y, z = axes[:, 0].tolist()
        seen *= _FORWARD * (x + y * _TANGENTS) + z * SLOPES[:, None]
        return np.divide(1, seen, out=np.zeros_like(seen), where=seen > 0)

    def _axes(self, tilt: Tilt) -> np.ndarray:
        return attitude(0, *tilt) @ self._mount

    def _sources(self, axes: np.ndarray) -> np.ndarray:
        places = cv2.perspectiveTransform(_PLANE, _TO_TABLE @ _AXES_LAST @ axes.T @ _AXES_LAST.T)
        return cv2.remap(self._table, places, None, cv2.INTER_LINEAR, borderValue=(_OUTSIDE, _OUTSIDE))


class Normalised(NamedTuple):
    pixels: np.ndarray
    brightness: float  # mean and deviation before normalising, out of 255
    contrast: float


def normalised(view: np.ndarray) -> Normalised:
    """A colour view without its exposure, cast and contrast, which say nothing of distance. The unseen is mid-grey."""
    means, deviations = cv2.meanStdDev(view, mask=(view[..., 3] == 255).view(np.uint8))
    brightness, contrast = float(means[:3].sum()) / 3, float(deviations[:3].sum()) / 3
    gain = 50 / (contrast + 0.06 * brightness + 1.2)
    matrix = np.diag([gain, gain, gain, 0.5, 0])[:4]
    matrix[:3, 3], matrix[:3, 4] = -gain * means[:3, 0] / 255, 128
    return Normalised(cv2.transform(view, matrix), brightness, contrast)


def log_scale(ranges_m: np.ndarray) -> np.ndarray:
    """From 0 at NEAREST_M to 1 at FARTHEST_M."""
    return np.log(np.clip(ranges_m, NEAREST_M, FARTHEST_M) / NEAREST_M) / math.log(FARTHEST_M / NEAREST_M)


def depth_view(ranges_m: np.ndarray) -> np.ndarray:
    """Each pixel's nearness, its height above the camera, and how close that is to the camera's level."""
    above_m, known = np.clip(ranges_m * SLOPES[:, None], -1, 1), (ranges_m > 0) * np.float32(255)
    channels = 1 - log_scale(ranges_m), 0.5 + above_m / 2, np.maximum(1 - 2 * np.abs(above_m), 0)
    return cv2.merge([*(channel * known for channel in channels), known]).astype(np.uint8)


def bearings_seen(views: np.ndarray) -> np.ndarray:
    """Which of BEARINGS each view (..., HEIGHT, WIDTH, 4) shows enough of to judge."""
    return views[..., 8:32:2, ::2, 3].astype(bool).sum(axis=-2) > 5
