"""Breaking a run in every way that the guards cover, and timing the zero that reaches the robot."""

import math
import os
import signal
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np

from retrail.bench.link_rig import UNRAMPED, Rig, TagPilot
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import Command, Status, Step, Vehicle
from retrail.drive import Control, Guards, Link, drive

FAULTS = (
    "silent camera",
    "empty frames",
    "frozen stamps",
    "frozen pixels",
    "buffered stream",
    "hung pilot",
    "busy pilot",
    "pilot raises",
    "non-finite output",
    "SIGINT",
    "SIGTERM",
    "stop button",
    "cockpit lost",
    "keys released",
)
ROS_FAULTS = ("stop topic", "laser")
ROS_OPTIONS = "stop=stop&scan=scan"
TARGET_S = 0.5
HELD_S = 0.8  # after this the run is cancelled, so a guard that fails shows as this delay
BUFFERED_S = 0.5


class _Trial(Link):
    """Stands between the loop and both the link and the pilot, and misbehaves once `fault` is set."""

    def __init__(self, rig: Rig) -> None:
        self.fault, self.over = "", threading.Event()
        self._link, self._pilot = rig.link, TagPilot()
        self._last: Frame | None = None
        self._buffer: deque[Frame] = deque()

    def observe(self, timeout_s: float) -> Frame | None:
        frame, last, fault = self._link.observe(timeout_s), self._last, self.fault
        if frame is None or fault == "silent camera":
            return None
        if fault == "empty frames":
            raise BadInput("The camera sent an empty image.")
        if last and fault in ("frozen stamps", "frozen pixels"):
            return replace(frame, time_s=last.time_s) if fault == "frozen stamps" else replace(frame, image=last.image)
        if fault == "buffered stream":
            self._buffer.append(frame)
            return self._buffer.popleft() if frame.time_s - self._buffer[0].time_s >= BUFFERED_S else None
        self._last = frame
        return frame

    def send(self, command: Command) -> None:
        self._link.send(command)

    def now(self) -> float:
        return self._link.now()

    def veto(self, command: Command) -> str:
        return self._link.veto(command)

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        if self.fault == "hung pilot":
            self.over.wait()
        while self.fault == "busy pilot" and not self.over.is_set():  # holds the interpreter, as an endless loop would
            pass
        if self.fault == "pilot raises":
            raise ArithmeticError
        if self.fault == "non-finite output":
            return Step(Command(0.2, yaw_rate=math.nan), Status.DRIVING)
        return self._pilot.step(frame)

    def mind_picture(self) -> None:
        return None


def time_to_zero_s(rig: Rig, fault: str, rng: np.random.Generator, guards: Guards = UNRAMPED) -> float:
    """From a fault at a random moment until the zero after which the robot got no more motion. Main thread only."""
    trial, control, injected_at = _Trial(rig), Control(), math.inf

    def operate() -> None:
        nonlocal injected_at
        while not trial.over.is_set() and time.monotonic() - rig.ask("last_stop")[0] > 0.06:
            _keep_hold(fault, control, 0.05)
        _keep_hold(fault, control, rng.uniform(0.15, 0.25))
        injected_at, trial.fault = time.monotonic(), fault
        if fault.startswith("SIG"):
            os.kill(os.getpid(), getattr(signal, fault))
        elif fault == "stop button":
            control.stop()
        elif fault in ROS_FAULTS:
            _set_ros_fault(rig, fault, True)
        trial.over.wait(HELD_S)
        control.abort()
        trial.over.set()

    time.sleep(0.1)  # so that the last trial's motion is not taken for this one's
    operator = threading.Thread(target=operate)
    operator.start()
    with suppress(ArithmeticError):
        drive(trial, trial, Vehicle(), guards, control=control)
    trial.over.set()
    operator.join()
    time.sleep(0.05)
    moving_at, stopped_at = rig.ask("last_stop")
    if fault in ROS_FAULTS:
        _set_ros_fault(rig, fault, False)
    assert moving_at > injected_at - 0.15, "the robot was not moving when the fault came"
    return float(stopped_at - injected_at)


def _keep_hold(fault: str, control: Control, seconds: float) -> None:
    """Do what a cockpit does until its fault comes. The last sign of life is at the very end, the worst case."""
    for _ in range(3):
        time.sleep(seconds / 3)
        if fault == "cockpit lost":
            control.heartbeat()
        elif fault == "keys released":
            control.manual(Command(0.2))


def _set_ros_fault(rig: Rig, fault: str, present: bool) -> None:
    if fault == "stop topic":
        rig.ask("say_stop", present)
    else:
        rig.ask("set_range", 0.3 if present else math.inf)
