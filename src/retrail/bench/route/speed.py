"""The time of one `RoutePilot.step` on 640x480 frames, beside ResNet-18 in the same run."""

import time
import tracemalloc
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from retrail.bench.statistics import Figure, bootstrapped
from retrail.core.camera import Camera
from retrail.core.errors import require_extra
from retrail.core.frame import Frame
from retrail.core.models import one_thread_session
from retrail.core.pilot import Status, Vehicle
from retrail.route.pilot import RoutePilot
from retrail.route.route import Route
from retrail.route.teaching import teach
from retrail.sim.buildings import building
from retrail.sim.demonstrations import Trace, driven
from retrail.sim.paths import start_of, wander
from retrail.sim.robot import SimRobot

CAMERA, VEHICLE, SIZE = Camera(fov_deg=80, height_m=0.6), Vehicle(), (640, 480)
BLOCK = 20  # steps, then as many runs of ResNet-18, so that both see the same machine and each has warm caches


def step_figures(seed: int) -> dict[str, Figure]:
    """Means over a whole repeat, so both skipped pictures and steps that also encode a key frame count."""
    require_extra("train", "torch", "onnx")
    from retrail.train.resnet import yardstick

    cv2.setNumThreads(1)
    resnet, picture = one_thread_session(yardstick()), {"image": np.ones((1, 3, 224, 224), np.float32)}
    house = building(seed)
    path = wander(house.plan, np.random.default_rng(seed), 15)
    route = teach(driven(SimRobot(house, start_of(path), CAMERA, VEHICLE, size=SIZE), path, Trace([], [])), CAMERA)
    robot, pilot = SimRobot(house, start_of(path), CAMERA, VEHICLE, size=SIZE), RoutePilot(route, CAMERA, VEHICLE)
    frames: list[Frame] = []
    while len(frames) < 600 and (step := pilot.step(frame := robot.frame())).status is not Status.ARRIVED:
        frames.append(frame)
        robot.advance(step.command, 0.1)

    pilot, each_ms, ours, theirs = RoutePilot(route, CAMERA, VEHICLE), [], [], []
    for first in range(0, len(frames) - BLOCK + 1, BLOCK):
        for frame in frames[first : first + BLOCK]:
            started = time.thread_time()
            pilot.step(frame)
            each_ms.append((time.thread_time() - started) * 1e3)
        between = time.thread_time()
        for _ in range(BLOCK):
            resnet.run(None, picture)
        ours.append(sum(each_ms[-BLOCK:]) / BLOCK)
        theirs.append((time.thread_time() - between) / BLOCK * 1e3)
    return _long_route_figures(route, frames) | {
        "step_ms": bootstrapped(ours),
        "step_99th_ms": bootstrapped(each_ms, partial(np.percentile, q=99)),
        "resnet18_ms": bootstrapped(theirs),
        "ratio": bootstrapped(np.divide(ours, theirs)),
    }


def _long_route_figures(route: Route, frames: list[Frame]) -> dict[str, Figure]:
    """The same frames at the start of the route and of a kilometre made by repeating it: time, and memory taken on."""
    kilometre = replace(route, key_frames=route.key_frames * round(1000 / route.length_m))
    pilots, times = [RoutePilot(each, CAMERA, VEHICLE) for each in (route, kilometre)], np.zeros((len(frames), 2))
    for index, frame in enumerate(frames):
        for which in (index % 2, 1 - index % 2):
            started = time.thread_time()
            pilots[which].step(frame)
            times[index, which] = time.thread_time() - started
    blocks = times[: len(times) // BLOCK * BLOCK].reshape(-1, BLOCK, 2).sum(axis=1)
    figures = {"1km_over_15m_time": bootstrapped(blocks[:, 1] / blocks[:, 0])}
    for name, each in (("15m_mb", route), ("1km_mb", kilometre)):
        pilot = RoutePilot(each, CAMERA, VEHICLE)
        pilot.step(frames[0])
        tracemalloc.start()
        for frame in frames[1:]:
            pilot.step(frame)
        figures[name] = bootstrapped([tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    return figures
