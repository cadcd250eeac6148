"""Every camera's picture, resampled to the one kind of view that the matcher reads.

A view is a patch of an upright cylinder round the camera: columns are equal steps of bearing and rows are equal steps
of slope (height over horizontal distance). Lens, distortion and pitch are gone from it, and a turn is a plain shift.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.geometry import attitude
from retrail.core.pictures import resize

WIDTH, HEIGHT, CELL = 128, 80, 8
COLUMNS, ROWS = WIDTH // CELL, HEIGHT // CELL
RANGES = 3 * COLUMNS
ROW_STRETCH = 1.25  # rows are coarser than columns, because a ground robot mostly needs bearings
NARROWEST, WIDEST = math.radians(45), math.radians(100)
ENOUGH_SPAN, NEAR_FLOOR_M = math.radians(80), 0.6  # to steer by
GEOMETRY_CHANNELS = 6


@dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray  # uint8 (HEIGHT, WIDTH, 3), normalised; mid-grey where the camera sees nothing
    colours: np.ndarray  # the same before normalising
    brightness: float  # mean and deviation of the picture before normalising, out of 255
    contrast: float


class Viewer:
    """Makes views `span` radians wide from one camera's pictures of one size.

    Two cameras that are to be compared get the same span, so that things look the same size to both.
    """

    def __init__(self, camera: Camera, width: int, height: int, span: float) -> None:
        assert camera.height_m is not None
        self.camera, self.span = camera, span
        self.height_m = camera.height_m
        self.cell_bearing = span / COLUMNS
        self.cell_slope = ROW_STRETCH * self.cell_bearing
        lowest, highest = _slopes_seen(camera, width, height)
        spare = highest - lowest - ROWS * self.cell_slope
        # Where not all fits, keep the floor from NEAR_FLOOR_M on, and as much above as there is then room for.
        floor_first = max(lowest, -self.height_m / NEAR_FLOOR_M) + ROWS * self.cell_slope
        self.top = highest - spare / 2 if spare < 0 else min(max(min(floor_first, highest - spare / 2), 0.2), highest)

        scale = min(1.0, 1.3 * WIDTH / span / camera.lens(width, height).fx)
        halved = 0.5 ** math.floor(-math.log2(scale) + 0.5)  # halving is the fastest way to shrink
        self._size = round(width * halved), round(height * halved)
        rows, columns = np.mgrid[:HEIGHT, :WIDTH]
        self.pixel_rays = self.rays((columns + 0.5) / CELL - 0.5, (rows + 0.5) / CELL - 0.5)
        self.source_pixels = camera.lens(width, height).project(self.pixel_rays @ _mount(camera))
        self.seen = np.all(
            np.abs(self.source_pixels + 0.5 - (width / 2, height / 2)) <= (width / 2, height / 2), axis=2
        )
        shrunk = (np.nan_to_num(self.source_pixels) + 0.5) * np.divide(self._size, (width, height)) - 0.5
        across, down = shrunk.clip(-1, 2000).astype(np.float32).transpose(2, 0, 1).copy()
        self._whole, self._fractions = cv2.convertMaps(across, down, cv2.CV_16SC2)
        self._mask = self.seen.astype(np.uint8)

        rows, columns = np.mgrid[: 2 * ROWS, : 2 * COLUMNS] / 2 - 0.25
        self.half_cell_rays = self.rays(columns, rows).astype(np.float32)
        rows, columns = np.mgrid[:ROWS, :COLUMNS]
        self.cell_rays = self.rays(columns, rows).reshape(-1, 3)
        self.range_bearings = (0.5 - (np.arange(RANGES) + 0.5) / RANGES) * span
        self.range_seen = self.seen.any(axis=0)[((np.arange(RANGES) + 0.5) * WIDTH / RANGES).astype(int)]
        self.column_seen = self.seen.reshape(HEIGHT, COLUMNS, CELL).any(axis=0).mean(axis=1) > 0.4
        self.nearest_floor_m = self.height_m / max(-max(lowest, self.top - ROWS * self.cell_slope), 0.05)
        bearing, slope = self.angles(columns, rows)
        coverage = self.seen.reshape(ROWS, CELL, COLUMNS, CELL).mean(axis=(1, 3))
        constants = np.broadcast_to(np.log([self.height_m / 0.6, span])[:, None, None], (2, ROWS, COLUMNS))
        self.geometry = np.array(
            [coverage, bearing, slope, np.log(np.maximum(-slope, 0.03)) / 2 + 1, *constants], np.float32
        )

    def view(self, image: np.ndarray) -> View:
        shrunk = resize(image, *self._size)
        pixels = cv2.remap(shrunk, self._whole, self._fractions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        means, deviations = cv2.meanStdDev(pixels, mask=self._mask)
        brightness, contrast = float(means.sum()) / 3, float(deviations.sum()) / 3
        gain = 54 / (contrast + 0.06 * brightness + 1.5)
        offsets = 128 - gain * (0.4 * brightness + 0.6 * means)  # takes out most of the light's colour
        normalised = cv2.transform(pixels, np.hstack([gain * np.eye(3), offsets]))
        return View(cv2.copyTo(normalised, self._mask, np.full_like(pixels, 128)), pixels, brightness, contrast)

    def angles(self, column: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bearing and slope of a place given in cells, where whole numbers are the cells' centres."""
        return self.span / 2 - (column + 0.5) * self.cell_bearing, self.top - (row + 0.5) * self.cell_slope

    def rays(self, column: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Directions (..., 3), of unit horizontal length, through places given in cells."""
        bearing, slope = self.angles(column, row)
        return np.stack([np.cos(bearing), np.sin(bearing), slope], axis=-1)

    def cells(self, points: np.ndarray) -> np.ndarray:
        """Where points (..., 3) of the view's frame appear, as (column, row) in cells."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        column = (self.span / 2 - np.arctan2(y, x)) / self.cell_bearing
        return np.stack([column, (self.top - z / np.sqrt(x * x + y * y)) / self.cell_slope], axis=-1) - 0.5


cached_viewer = lru_cache(maxsize=16)(Viewer)


def natural_span(camera: Camera, width: int, height: int) -> float:
    """The span that shows most of this camera's picture."""
    assert camera.fov_deg is not None
    lowest, highest = _slopes_seen(camera, width, height)
    to_fit_height = 0.8 * min(highest - lowest, 1.4) / (ROW_STRETCH * ROWS / COLUMNS)
    return min(max(math.radians(camera.fov_deg), to_fit_height, NARROWEST), WIDEST)


def shared_span(first: float, second: float) -> float:
    """The span for two cameras, from their natural ones. A wide one is cropped, to leave a narrow one some detail."""
    return min(max(first, second), max(min(first, second), ENOUGH_SPAN))


def _mount(camera: Camera) -> np.ndarray:
    return attitude(0, math.radians(camera.pitch_deg), 0)


def _slopes_seen(camera: Camera, width: int, height: int) -> tuple[float, float]:
    slopes = np.linspace(-2, 2, 401)
    rays = np.stack([np.ones_like(slopes), np.zeros_like(slopes), slopes], axis=1)
    rows = camera.lens(width, height).project(rays @ _mount(camera))[:, 1]
    seen = slopes[np.abs(rows - (height - 1) / 2) <= height / 2]
    if len(seen) < 2:
        raise BadInput("The camera sees nothing ahead: it points too steeply. Check its pitch and field of view.")
    return float(seen.min()), float(seen.max())
