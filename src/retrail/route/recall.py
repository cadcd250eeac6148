"""Asking the taught views whether a suspect stretch of floor always looked like that.

The teacher drove over the taught line, so an edge or a dark patch that was there then is a threshold or a rug. Laid
flat on the floor, two views can be compared even when they face each other, as they do when homing.
"""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from retrail.core.geometry import between, to_body
from retrail.route.memory import Memory
from retrail.route.sighting import Sighting
from retrail.route.tracker import Tracker
from retrail.route.view import CELL

STEP_M, REACH, SLIDE = 0.05, 12, 7  # stations, how many are compared each way, and how far the views may be out
LANE_M, LANES, SIDESTEP = 0.08, 3, 2  # the same across the line
SEEN_WITHIN_M, KEYS_WITHIN_M = 2.5, 6.0
LEAST_SEEN = 0.45
UNVOUCHED = 6  # stations at the far end, since trust spreads round each point, and what lies beyond was not compared
NOISE = 0.07  # in the log of a colour; a pattern must be well above this to count
LEAST_EXPLAINED = 0.72, 0.82  # to clear something low, and a drop


def floor_as_taught(
    live: Sighting, metres_per_seen: float, memory: Memory, tracker: Tracker, along: float, trusted: bool, drop: bool
) -> np.ndarray:
    """Points of the line, round `along`, where the floor shows the pattern that it was taught with; or none.

    Plain floor proves nothing, since stairs may have the same carpet, unless it goes on from `trusted` floor.
    """
    scale = tracker.scale
    line, directions = tracker.course.points(along + np.arange(-REACH - SLIDE, REACH + SLIDE + 1) * STEP_M * scale)
    lanes = np.arange(-LANES - SIDESTEP, LANES + SIDESTEP + 1) * LANE_M * scale
    strip = line[:, None] + lanes[:, None] * directions[:, None, ::-1] * (-1, 1)
    inner = strip[SLIDE:-SLIDE, SIDESTEP:-SIDESTEP]
    now = _laid_flat(live, to_body(tracker.pose, inner) / scale / metres_per_seen)
    for stop in _witnesses(memory, tracker, inner[:, LANES], along):
        taught = memory.sighting(int(tracker.course.keys[stop]))
        explained, compared = _explained(now, _laid_flat(taught, to_body(tracker.course.poses[stop], strip)), trusted)
        if explained > LEAST_EXPLAINED[drop]:
            return inner[compared, LANES][:-UNVOUCHED]
    return np.zeros((0, 2))


def _witnesses(memory: Memory, tracker: Tracker, line: np.ndarray, along: float) -> np.ndarray:
    """The two stops whose views show most of `line`, from closest by."""
    course, viewer = tracker.course, memory.taught_viewer
    stops = course.stops_near(along, KEYS_WITHIN_M)
    x, y, _ = between(course.poses[stops][None], np.pad(line, ((0, 0), (0, 1)))[:, None]).T
    distances = np.hypot(x, y)
    half_span = np.abs(viewer.range_bearings[viewer.range_seen]).max()
    in_view = (np.abs(np.arctan2(y, x)) < half_span) & (x > viewer.nearest_floor_m + viewer.camera.forward_m)
    direct = np.abs(course.along[stops] - along) < 1.3 * distances[:, REACH] + 0.2  # not from round a corner
    worth = (in_view / (distances + 1)).sum(axis=1) * (direct & in_view[:, REACH])
    best = worth.argsort()[::-1][:2]
    return stops[best[worth[best] > 0]]


def _laid_flat(sighting: Sighting, points: np.ndarray) -> np.ndarray:
    """The log of the colour at points of the floor, which is NaN where they are out of sight."""
    colours = np.log(sighting.view.colours + np.float32(4))
    colours[~sighting.viewer.seen] = math.nan
    pixels = (sighting.floor_places(points) + 0.5) * CELL - 0.5
    flat = cv2.remap(colours, pixels, None, cv2.INTER_LINEAR, borderValue=(math.nan,) * 3)
    flat[np.hypot(points[..., 0], points[..., 1]) > SEEN_WITHIN_M + 2 * sighting.viewer.height_m] = math.nan
    return flat


def _explained(now: np.ndarray, taught: np.ndarray, trusted: bool) -> tuple[float, np.ndarray]:
    """The share of the pattern that the two have in common, at their best alignment, and the stations compared."""
    shifted = sliding_window_view(taught, now.shape).reshape(-1, *now.shape)
    both = np.isfinite(now + shifted)
    counts = both.sum(axis=(1, 2), keepdims=True)
    first, second = (np.where(both, colours, 0) for colours in (now, shifted))
    first, second = ((x - x.sum(axis=(1, 2), keepdims=True) / np.maximum(counts, 1)) * both for x in (first, second))
    differences, patterns = (
        x.sum(axis=(1, 2, 3)) / np.maximum(counts.sum(axis=(1, 2, 3)), 1)
        for x in ((first - second) ** 2, first**2 + second**2)
    )
    unexplained = differences / (patterns + 0.1) if trusted else (differences + NOISE**2) / (patterns + NOISE**2)
    unexplained[counts[:, 0, 0, 0] < LEAST_SEEN * now[..., 0].size] = 1
    best = unexplained.argmin()
    return 1 - float(unexplained[best]), both[best, :, LANES, 0]
