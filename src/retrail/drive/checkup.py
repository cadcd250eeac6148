"""Examining a robot before it drives: its pictures, their rate and delay, and whether it would take commands."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pictures import shrink_to
from retrail.core.pilot import STOP, Command, Status, Step, Vehicle
from retrail.drive.guards import FrameGuard
from retrail.drive.link import Link
from retrail.drive.loop import POLL_S, drive
from retrail.drive.robot import Robot

MIN_RATE_HZ = 5.0
TEST_TURN, TEST_YAW_RATE, TEST_SPEED, TEST_SETTLE_S, TEST_LIMIT_S = 0.24, 0.4, 0.15, 0.7, 15.0


@dataclass
class Checkup:
    """`findings` are (verdict, sentence). The verdict "problem" means that the robot would not drive."""

    findings: list[tuple[str, str]] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    frame: Frame | None = None

    def note(self, verdict: str, sentence: str) -> None:
        self.findings.append((verdict, sentence))

    @property
    def ready(self) -> bool:
        return all(verdict != "problem" for verdict, _ in self.findings)


def examine(checkup: Checkup, link: Link, robot: Robot, first: Frame, seconds: float) -> None:
    """Watch the link for `seconds`. Nothing is sent."""
    checkup.frame = first
    _time_frames(checkup, link, robot, seconds)
    frame = checkup.frame
    grey = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY)
    if grey.mean() < 15 or grey.std() < 4:
        checkup.note("warning", "The picture is dark or blank. Is the lens covered, or the light off?")
    _judge_camera(checkup, robot.camera.over(link.camera), frame)
    checkup.figures["odometry"] = frame.odometry is not None
    checkup.note("ok", "Odometry comes with the pictures." if frame.odometry else "No odometry; it is not needed.")
    if objection := link.veto(Command(vx=robot.vehicle.max_speed)):
        checkup.note("warning" if link.awaits_handover() else "problem", objection)
    else:
        checkup.note("ok", "Nothing forbids motion.")


def _time_frames(checkup: Checkup, link: Link, robot: Robot, seconds: float) -> None:
    clock, guard = link.now if link.lockstep else time.monotonic, FrameGuard(robot.guards)
    started, ages, faults = clock(), [], []
    while clock() - started < seconds:
        try:
            if frame := link.observe(POLL_S):
                faults.append(guard.fault(frame, link.now(), STOP))
                ages.append(guard.age_s)
                checkup.frame = frame
        except BadInput as error:
            faults.append(str(error))
    assert checkup.frame
    height, width = checkup.frame.image.shape[:2]
    rate_hz, delay_s = len(ages) / (clock() - started), float(np.median(ages)) if ages else math.nan
    checkup.figures.update(width=width, height=height, rate_hz=rate_hz, delay_s=delay_s)
    measured = f"Pictures are {width}x{height}, {rate_hz:.1f} a second, and {delay_s * 1000:.0f} ms old on arrival."
    if bad := [fault for fault in faults if fault]:
        verdict = "problem" if len(bad) > len(faults) / 4 else "warning"
        checkup.note(verdict, f"{len(bad)} of {len(faults)} pictures were unusable. {bad[-1]}")
    if not ages:
        checkup.note("problem", f"The pictures stopped. {link.why_no_frames()}")
    elif 1 / rate_hz + delay_s >= robot.guards.command_life_s or rate_hz < MIN_RATE_HZ:
        verdict = "problem" if 1 / rate_hz + delay_s >= robot.guards.command_life_s else "warning"
        checkup.note(verdict, f"{measured} That is too slow to drive smoothly; use smaller or compressed pictures.")
    else:
        checkup.note("ok", measured)


def _judge_camera(checkup: Checkup, camera: Camera, frame: Frame) -> None:
    checkup.figures.update(fov_deg=camera.fov_deg, height_m=camera.height_m)
    if camera.fov_deg is None:
        checkup.note("problem", "The field of view is unknown. Give --fov DEG or --calibration YAML.")
    else:
        try:
            camera.lens(frame.image.shape[1], frame.image.shape[0])
            checkup.note("ok", f"The field of view is {camera.fov_deg:.0f}°.")
        except BadInput as error:
            checkup.note("problem", str(error))
    if camera.height_m is None:
        checkup.note("problem", "The camera's height is unknown. Measure it from the floor, and give --height M.")
    else:
        checkup.note("ok", f"The camera is {camera.height_m:g} m above the floor.")


def try_turning(checkup: Checkup, link: Link, robot: Robot) -> None:
    """Turn a little to the left, and see whether the picture and the odometry agree that it did."""
    turner = _Turner(robot.vehicle)
    result = drive(link, turner, robot.vehicle, replace(robot.guards, run_s=TEST_LIMIT_S, blind_s=1))
    if not result.arrived or turner.first is None or turner.last is None:
        checkup.note("problem", f"The test turn failed. {link.veto(STOP) or result.reason}")
        return
    shift = _shift_right(turner.first.image, turner.last.image)
    if abs(shift) < 0.02:
        checkup.note("problem", "The view did not turn. Check that the motors are on and the command topic is right.")
    elif shift < 0:
        mend = "Check the base's sign of turn, and that the picture is upright and not mirrored."
        checkup.note("problem", f"Told to turn left, the view turned right. {mend}")
    else:
        checkup.note("ok", "Told to turn left, the view turned left.")
    if turner.first.odometry and turner.last.odometry:
        turn = math.remainder(turner.last.odometry[2] - turner.first.odometry[2], math.tau)
        sentence = f"Odometry measured {math.degrees(turn):.0f}° of the {math.degrees(turner.turned):.0f}° commanded."
        checkup.note("ok" if 0.5 < turn / turner.turned < 1.5 else "problem", sentence)


class _Turner:
    def __init__(self, vehicle: Vehicle) -> None:
        self._command = Command(0.0 if vehicle.turns_on_the_spot else TEST_SPEED, yaw_rate=TEST_YAW_RATE)
        self.first: Frame | None = None
        self.last: Frame | None = None
        self.turned = self._turned_until = 0.0

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        if self.last and applied:
            self.turned += applied.yaw_rate * (frame.time_s - self.last.time_s)
        self.first, self.last = self.first or frame, frame
        if self.turned < TEST_TURN:
            self._turned_until = frame.time_s
            return Step(self._command, Status.DRIVING)
        return Step(STOP, Status.DRIVING if frame.time_s - self._turned_until < TEST_SETTLE_S else Status.ARRIVED)

    def mind_picture(self) -> None:
        return None


def _shift_right(before: np.ndarray, after: np.ndarray) -> float:
    """How far the middle of the view has moved, as a share of its width."""
    first, second = (cv2.cvtColor(shrink_to(image, 160), cv2.COLOR_RGB2GRAY) for image in (before, after))
    width = first.shape[1]
    margin = width // 3
    scores = cv2.matchTemplate(second, first[:, margin : width - margin], cv2.TM_CCOEFF_NORMED)[0]
    return (int(scores.argmax()) - margin) / width
