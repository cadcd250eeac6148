"""The time of one `FlightPilot.step` on 640x480 frames, beside ResNet-18 in the same run."""

import time
from pathlib import Path

import cv2
import numpy as np

from retrail.bench.statistics import Figure, bootstrapped
from retrail.core.frame import Frame
from retrail.core.models import one_thread_session
from retrail.flight.models import SENSES
from retrail.flight.pilot import FlightPilot
from retrail.sim.flight.sites import flight_building
from retrail.sim.flight.trials import fly, launched

SIZE, FLOWN_M = (640, 480), 35
BLOCK = 25  # steps, then runs of ResNet-18, so that both see the same machine and each has warm caches
RESNET_RUNS = 8


def step_figures(weights: Path | None) -> dict[str, Figure]:
    from retrail.train.resnet import yardstick

    cv2.setNumThreads(1)
    resnet, picture = one_thread_session(yardstick()), {"image": np.ones((1, 3, 224, 224), np.float32)}
    drone, frames = launched(flight_building(0), 0, depth=True), list[Frame]()
    drone.size = SIZE
    pilot = FlightPilot(drone.camera, drone.vehicle, weights=weights)
    fly(drone, pilot, FLOWN_M, rate_hz=10, watch=lambda tick: frames.append(tick.frame))

    pilots = [FlightPilot(drone.camera, drone.vehicle, sense=sense, weights=weights) for sense in SENSES]
    times_ms = np.zeros((len(frames) // BLOCK, len(SENSES) + 1))
    for block, row in enumerate(times_ms):
        for which, pilot in enumerate(pilots):
            started = time.thread_time()
            for frame in frames[block * BLOCK : (block + 1) * BLOCK]:
                pilot.step(frame)
            row[which] = (time.thread_time() - started) / BLOCK * 1e3
        started = time.thread_time()
        for _ in range(RESNET_RUNS):
            resnet.run(None, picture)
        row[-1] = (time.thread_time() - started) / RESNET_RUNS * 1e3
    *ours, theirs = times_ms[1:].T  # the first block opens the networks
    figures = {"resnet18_ms": bootstrapped(theirs)}
    for sense, own in zip(SENSES, ours, strict=True):
        figures |= {f"{sense}_step_ms": bootstrapped(own), f"{sense}_ratio": bootstrapped(own / theirs)}
    return figures
