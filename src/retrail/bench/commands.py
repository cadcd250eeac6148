"""How long commands take as a user runs them: each in a new process, by processor time, start-up included."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from retrail.bench.statistics import Figure, bootstrapped
from retrail.core.camera import Camera
from retrail.core.pilot import Vehicle
from retrail.recordings.video_writer import write_video
from retrail.route.teaching import teach
from retrail.sim.buildings import building
from retrail.sim.demonstrations import Trace, driven, walked
from retrail.sim.paths import start_of, wander
from retrail.sim.robot import SimRobot, with_noise

PHONE, FULL_HD, SENSOR_NOISE = Camera(fov_deg=68, height_m=1.4), (1920, 1080), 3.0
RETRAIL = ("-m", "retrail")
DECODE = "import av, sys\nfor _ in av.open(sys.argv[1]).decode(video=0): pass"
FIRST_COMMAND = """
import sys
from retrail import Frame, Route, RoutePilot, Vehicle
route = Route.load(sys.argv[1])
pilot = RoutePilot(route, route.camera, Vehicle())
assert any(pilot.step(Frame(route.key_frames[0].image, tick / 10)).command.vx for tick in range(50))
"""


def start_figures(folder: Path, seed: int) -> dict[str, Figure]:
    """`retrail --help`, and from nothing to the first command on a kilometre made by repeating a short route."""
    house, camera = building(seed), Camera(80, 0.6)
    path = wander(house.plan, np.random.default_rng(seed), 10)
    robot = SimRobot(house, start_of(path), camera, Vehicle(), size=(384, 288))
    route = teach(driven(robot, path, Trace([], [])), camera)
    replace(route, key_frames=route.key_frames * round(1000 / route.length_m)).save(file := folder / "km.route")
    return {
        "help_s": bootstrapped([_seconds(*RETRAIL, "--help") for _ in range(5)], np.median),
        "1km_first_command_s": bootstrapped([_seconds("-c", FIRST_COMMAND, file) for _ in range(3)], np.median),
    }


def video_figures(folder: Path, seed: int, length_m: float) -> dict[str, Figure]:
    """`teach` and `locate` on a walk filmed at 1080p and 30 Hz, beside decoding it and nothing more."""
    house, rng, video, route = building(seed), np.random.default_rng(seed), folder / "walk.mp4", folder / "walk.route"
    holder = SimRobot(house, np.zeros(3), PHONE, Vehicle(), size=(FULL_HD[0] // 2, FULL_HD[1] // 2))
    with write_video(video, 30) as add:
        for frame in walked(holder, wander(house.plan, rng, length_m), trace := Trace([], []), rng, rate_hz=30):
            add(with_noise(cv2.resize(frame.image, FULL_HD), SENSOR_NOISE, rng))
    decode_s = _seconds("-c", DECODE, video)
    figures = {
        "frames": len(trace.poses),
        "mbit_per_s": video.stat().st_size * 8e-6 / trace.duration_s,
        "decode_s": decode_s,
    }
    for name, *arguments in (
        ("teach", video, "-o", route, "--fov", PHONE.fov_deg, "--height", PHONE.height_m, "--force"),
        ("locate", route, video, "--json"),
    ):
        seconds = _seconds(*RETRAIL, name, *arguments)
        figures |= {f"{name}_s": seconds, f"{name}_over_decode": seconds / decode_s}
    return {name: bootstrapped([value]) for name, value in figures.items()}


def _seconds(*arguments: object) -> float:
    """The processor time of one run of Python."""
    before = os.times()
    subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system
