"""Showing a path once: by driving the robot along it, or by walking it with a phone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from retrail.core.frame import Frame
from retrail.core.geometry import distances_along, points_at
from retrail.core.pilot import Command
from retrail.sim.paths import Expert
from retrail.sim.render import Eye
from retrail.sim.robot import SimRobot


@dataclass
class Trace:
    """The truth of a demonstration, filled in as its frames are read."""

    poses: list[np.ndarray]
    commands: list[Command]
    duration_s: float = 0.0


def driven(robot: SimRobot, path: np.ndarray, trace: Trace, rate_hz: float = 10) -> Iterator[Frame]:
    """The frames of an expert's drive from where `robot` stands."""
    expert = Expert(path, robot.vehicle)
    while True:
        trace.poses.append(robot.pose)
        trace.duration_s = robot.time_s
        yield robot.frame()
        command = expert.command(robot.pose)
        if expert.done or robot.touched or robot.time_s > 30 + len(path):
            return
        trace.commands.append(command)
        robot.advance(command, 1 / rate_hz)


def walked(
    holder: SimRobot, path: np.ndarray, trace: Trace, rng: np.random.Generator, rate_hz: float = 15
) -> Iterator[Frame]:
    """The frames of a phone, `holder`'s camera, carried with sway, pitch, blur, pauses and an uneven pace."""
    along, camera = distances_along(path), holder.camera
    assert camera.height_m is not None and camera.fov_deg is not None
    count = int(rate_hz * (4 * along[-1] + 10))

    def drifting(deviation: float, seconds: float) -> np.ndarray:
        noise = gaussian_filter1d(rng.normal(size=count), seconds * rate_hz)
        return deviation * noise / noise.std()

    headings = np.unwrap(np.arctan2(*np.gradient(path, axis=0).T[::-1]))
    headings = gaussian_filter1d(headings, 3, mode="nearest")
    bends = np.abs(np.gradient(headings, along))
    pace = (rng.uniform(0.7, 1.1) + drifting(0.18, 1.5)).clip(0.3) * (drifting(1, 0.8) < 1.6)
    pace, places = gaussian_filter1d(pace, 0.2 * rate_hz), [0.0]
    while places[-1] < along[-1]:  # people slow down for bends
        places.append(places[-1] + min(pace[len(places)], 1.0 / (np.interp(places[-1], along, bends) + 1e-6)) / rate_hz)
    count, gait = len(places), np.array(places) * math.pi / 0.65
    x, y, heading = points_at(np.column_stack([path, headings]), along, places).T
    aside, yaw = 0.03 * np.sin(gait), heading + drifting(0.06, 0.6) + 0.015 * np.sin(gait)
    pitch, roll = math.radians(rng.uniform(0, 12)) + drifting(0.04, 0.7), drifting(0.02, 0.5) + 0.012 * np.sin(gait)
    x, y, z = x - aside * np.sin(heading), y + aside * np.cos(heading), camera.height_m + 0.02 * np.sin(2 * gait)
    smear_px = np.abs(np.gradient(yaw)) * rate_hz / 50 * holder.size[0] / math.radians(camera.fov_deg)  # 20 ms exposure
    for index in range(count):
        trace.poses.append(np.array([x[index], y[index], yaw[index]]))
        trace.duration_s = index / rate_hz
        image = holder.picture(Eye(x[index], y[index], z[index], yaw[index], pitch[index], roll[index], camera.fov_deg))
        yield Frame(cv2.GaussianBlur(image, (9, 1), 0.3 + smear_px[index] / 3.5), index / rate_hz)
