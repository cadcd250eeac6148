"""The time of one `RoutePilot.step` on 640x480 frames, beside ResNet-18 in the same run."""

import time

import cv2
import numpy as np

from retrail.bench.statistics import Figure, bootstrapped
from retrail.core.camera import Camera
from retrail.core.errors import require_extra
from retrail.core.frame import Frame
from retrail.core.models import one_thread_session
from retrail.core.pilot import Status, Vehicle
from retrail.route.pilot import RoutePilot
from retrail.route.teaching import teach
from retrail.sim.buildings import building
from retrail.sim.demonstrations import Trace, driven
from retrail.sim.paths import start_of, wander
from retrail.sim.robot import SimRobot

CAMERA, VEHICLE, SIZE = Camera(fov_deg=80, height_m=0.6), Vehicle(), (640, 480)
BLOCK = 20  # steps, then as many runs of ResNet-18, so that both see the same machine and each has warm caches


def step_figures(seed: int) -> dict[str, Figure]:
    """Means over a whole repeat, so the steps that decode and encode a key frame count too."""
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

    pilot, ours, theirs = RoutePilot(route, CAMERA, VEHICLE), [], []
    for first in range(0, len(frames) - BLOCK + 1, BLOCK):
        started = time.thread_time()
        for frame in frames[first : first + BLOCK]:
            pilot.step(frame)
        between = time.thread_time()
        for _ in range(BLOCK):
            resnet.run(None, picture)
        ours.append((between - started) / BLOCK * 1e3)
        theirs.append((time.thread_time() - between) / BLOCK * 1e3)
    return {
        "step_ms": bootstrapped(ours),
        "resnet18_ms": bootstrapped(theirs),
        "ratio": bootstrapped(np.divide(ours, theirs)),
    }
