"""Stopping for what a laser scanner sees in the way."""

import math
from typing import Any

import numpy as np

from retrail.core.geometry import to_body, to_world
from retrail.core.pilot import Command

MARGIN_M = 0.1
STOPPING_S = 0.6  # a scan's age, the base's delay and its braking, as time at full speed


def scan_points(scan: Any, mount: tuple[float, float, float]) -> np.ndarray:
    """The returns of a LaserScan as body-frame points (N, 2), for a scanner at the pose `mount`."""
    ranges = np.where(np.isneginf(scan.ranges), scan.range_min, scan.ranges)  # REP 117: -inf is too near to measure
    valid = (ranges >= scan.range_min) & (ranges <= scan.range_max) & (ranges > 0)
    bearings = scan.angle_min + scan.angle_increment * np.flatnonzero(valid)
    return to_world(mount, ranges[valid, None] * np.stack([np.cos(bearings), np.sin(bearings)], axis=-1))


def obstacle_m(points: np.ndarray, command: Command, radius_m: float) -> float | None:
    """The distance from the turning centre to the nearest point that `command` is about to run into, if any."""
    if not (speed := math.hypot(command.vx, command.vy)):
        return None
    ahead, aside = to_body((0, 0, math.atan2(command.vy, command.vx)), points).T
    in_the_way = (np.abs(aside) < radius_m) & (ahead > 0) & (ahead < radius_m + MARGIN_M + speed * STOPPING_S)
    return float(ahead[in_the_way].min()) if in_the_way.any() else None
