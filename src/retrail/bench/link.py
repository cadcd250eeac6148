"""The link benchmark: delay, stopping after faults, and memory."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from retrail.bench import link_faults
from retrail.bench.link_rig import CAMERA, UNRAMPED, Footage, TagPilot, open_rig
from retrail.core.frame import Frame
from retrail.core.pilot import Pilot, Status, Vehicle
from retrail.drive import Tick, drive
from retrail.drive.run_log import RunLog

WIDTH, RATE_HZ = 640, 30.0
FAULT_RATE_HZ = 10.0  # the slower the camera, the later a fault shows
MEMORY_FOOTAGE = Footage(320, 15.0)


def route_footage(seconds: float) -> tuple[list[Frame], Callable[[], Pilot]]:
    """An expert's drive that lasts longer than `seconds`, and a maker of pilots that were taught it."""
    from retrail.route.pilot import RoutePilot
    from retrail.route.teaching import teach
    from retrail.sim.buildings import building
    from retrail.sim.paths import Expert, start_of, wander
    from retrail.sim.robot import Flaws, SimRobot

    scene, vehicle, frames = building(0), Vehicle(), []
    path = wander(scene.plan, np.random.default_rng(0), vehicle.max_speed * seconds + 2)
    robot, expert = SimRobot(scene, start_of(path), CAMERA, vehicle, Flaws(odometry=True)), Expert(path, vehicle)
    while not expert.done:
        frames.append(robot.frame())
        robot.advance(expert.command(robot.pose), 1 / RATE_HZ)
    route = teach(frames[::3], CAMERA)
    return frames, lambda: RoutePilot(route, CAMERA, vehicle)


def measure_delay(
    scheme: str, seconds: float, frames: Sequence[Frame] = (), pilot: Pilot | None = None
) -> dict[str, float]:
    """From the robot starting to publish a frame until it has the command. Both ends share one core."""
    tagger = TagPilot(pilot)
    with _on_one_core(), open_rig(scheme, Footage(WIDTH, RATE_HZ, frames)) as rig:
        rig.ask("begin")
        drive(rig.link, tagger, Vehicle(), replace(UNRAMPED, run_s=seconds))
        sent, delays_s = rig.ask("answers")
    median_ms, worst_ms = np.percentile(delays_s, [50, 99]) * 1000
    figures = {"frames": sent, "answered": len(delays_s) / sent, "median_ms": median_ms, "p99_ms": worst_ms}
    if pilot:
        figures["pilot_driving"] = tagger.statuses[Status.DRIVING] / sum(tagger.statuses.values())
    return figures


def measure_faults(schemes: Sequence[str], count: int, on_trial: Callable[[], None]) -> dict[str, Any]:
    """`count` faults, shared among the links and then among the kinds."""
    rng, delays_s = np.random.default_rng(0), defaultdict(list)
    for scheme, numbers in zip(schemes, np.array_split(np.arange(count), len(schemes)), strict=True):
        is_ros = scheme.startswith("ros")
        kinds = link_faults.FAULTS + link_faults.ROS_FAULTS * is_ros
        with open_rig(scheme, Footage(320, FAULT_RATE_HZ), link_faults.ROS_OPTIONS * is_ros) as rig:
            if is_ros:
                rig.ask("say_stop", False)  # gives the stop topic time to connect
            for number in numbers:
                kind = kinds[number % len(kinds)]
                delays_s[kind].append(link_faults.time_to_zero_s(rig, kind, rng))
                on_trial()
    every = np.concatenate(list(delays_s.values()))
    return {
        "injected": len(every),
        "stopped_in_time": int((every <= link_faults.TARGET_S).sum()),
        "slowest_s": every.max(),
        "kinds": {kind: {"injected": len(found), "slowest_s": max(found)} for kind, found in delays_s.items()},
    }


def measure_memory(scheme: str, minutes: float, on_second: Callable[[], None]) -> dict[str, float]:
    """Resident memory of the driving process and its relay in a logged run, after the first tenth and at the end."""
    samples_mb: list[float] = []
    with open_rig(scheme, MEMORY_FOOTAGE) as rig, tempfile.TemporaryDirectory() as folder:
        log, started = RunLog(Path(folder), "bench"), time.monotonic()
        processes = [os.getpid(), *([rig.link.bus.relay.pid] if scheme == "ros1" else [])]  # type: ignore[attr-defined]

        def on_step(tick: Tick) -> None:
            log.add(tick)
            if time.monotonic() - started > len(samples_mb):
                samples_mb.append(sum(map(_resident_mb, processes)))
                on_second()

        result = drive(rig.link, TagPilot(), Vehicle(), replace(UNRAMPED, run_s=60 * minutes), on_step=on_step)
    tenths = [float(np.median(part)) for part in np.array_split(samples_mb, min(10, len(samples_mb)))]
    return {
        "minutes": result.duration_s / 60,
        "frames": result.frames,
        "early_mb": tenths[min(1, len(tenths) - 1)],
        "late_mb": tenths[-1],
        "peak_mb": max(samples_mb),
    }


def _resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def _on_one_core() -> Iterator[None]:
    """Threads and processes started within inherit it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
