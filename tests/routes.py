"""Simulated routes for tests, with the truth kept beside them."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from retrail import Camera, Command, Frame, Route, RoutePilot, Vehicle, teach
from retrail.drive import Guards, drive
from retrail.sim.buildings import building, furnished
from retrail.sim.demonstrations import Trace, driven
from retrail.sim.link import SimLink
from retrail.sim.paths import resampled, start_of, wander
from retrail.sim.robot import Flaws, SimRobot
from retrail.sim.scene import Scene

CAMERA, VEHICLE = Camera(fov_deg=80, height_m=0.5), Vehicle()
WORN = Flaws(speed_gain=0.88, turn_gain=1.15, delay_s=0.15)


@dataclass
class Lesson:
    scene: Scene
    frames: list[Frame]
    poses: np.ndarray
    route: Route

    def robot(self, at=0, flaws=WORN, scene=None, vehicle=VEHICLE, camera=CAMERA):
        return SimRobot(scene or self.scene, self.poses[at], camera, vehicle, flaws, seed=1)


def lesson(scene, path, odometry=False, vehicle=VEHICLE):
    trace = Trace([], [])
    frames = list(driven(SimRobot(scene, start_of(path), CAMERA, vehicle, Flaws(odometry=odometry)), path, trace))
    return Lesson(scene, frames, np.array(trace.poses), teach(frames, CAMERA))


@cache
def through_a_house():
    house = building(1_000_001, open_air=False)
    return lesson(house, wander(house.plan, np.random.default_rng(1), 8))


@cache
def hall():
    """One room of 9 x 7 m with pictures on its walls and no furniture."""
    room = furnished(1_000_001, [(0, 0, 9, 7)], [], (0, 0, 9, 7), open_air=False)
    return room.showing(room.furniture, False)


@cache
def across_the_hall():
    return lesson(hall(), resampled(np.array([[1.5, 3.5], [7.0, 3.5]])))


def circle(turns=1.0):
    angles = np.linspace(0, turns * math.tau, 200)
    return resampled(np.column_stack([4.5 + 1.6 * np.sin(angles), 3.5 - 1.6 * np.cos(angles)]))


def run(route, robot, watch=None, limit_s=120, **options):
    """The result, and each step's answer with the true pose."""
    pilot, log = RoutePilot(route, robot.camera, robot.vehicle, **options), []

    def on_step(tick):
        log.append((tick.step, robot.pose))
        if watch:
            watch(tick)

    guards = Guards(run_s=limit_s, lost_s=14, blocked_s=6)
    return drive(SimLink(robot), pilot, robot.vehicle, guards, on_step=on_step), log


def gap(a, b):
    return math.dist(a[:2], b[:2])


def placed_navigator(errors, left_m=None):
    """On a straight route: at its start, or `left_m` from its end."""
    taught = across_the_hall()
    nav = RoutePilot(taught.route, CAMERA, VEHICLE).navigator_for(taught.frames[0])
    nav.dynamics.predict(taught.frames[0], Command())
    along = 0.0 if left_m is None else nav.course.length - left_m
    nav.tracker.place(np.array([*nav.course.points(np.array([along]))[0][0], 0]), along, errors)
    return nav
