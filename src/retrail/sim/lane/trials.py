"""Laps and recoveries, driven through the real drive loop and scored by the simulator's truth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retrail.core.pilot import Pilot, Status
from retrail.drive import Control, Guards, Tick, drive
from retrail.sim.lane.demonstration import Body, half_off
from retrail.sim.lane.tracks import Track, with_crowd
from retrail.sim.link import SimLink
from retrail.sim.render import Light
from retrail.sim.robot import Flaws, SimRobot

# Offsets are of the robot's centre from the lane's, in half widths: at 1 it is half off the track.
_REJOINED, _STRAYED = 0.5, 3.0
_RECOVERY_HALF_WIDTHS = 10


@dataclass(frozen=True)
class Conditions:
    """`haste` is the driven over the taught speed. Rate and delay are as taught unless given."""

    haste: float = 1.0
    rate_hz: float | None = None
    delay_s: float | None = None
    crowd: bool = False
    half_off: bool = False


@dataclass(frozen=True)
class Run:
    """A lap is `completed` if the robot's centre never crosses an edge. A recovery is, if the robot is back in the
    middle half of the lane within five lane widths, and then stays in the lane until it has gone that far.

    `stops` counts the times that the pilot said `lost`.
    """

    completed: bool
    departed: bool
    stops: int
    seconds: float
    worst_offset: float
    mean_offset: float


def run_trial(
    pilot: Pilot,
    body: Body,
    track: Track,
    conditions: Conditions,
    rng: np.random.Generator,
    watch: Callable[[SimRobot, Tick], None] | None = None,
) -> Run:
    """One flying lap, or one recovery, from a random place and under random light."""
    start = half_off(track, rng) if conditions.half_off else track.pose_at(rng.uniform(0, track.length_m))
    light, seed = Light.random(rng), int(rng.integers(1 << 30))
    track = with_crowd(track, rng) if conditions.crowd else track
    flaws = Flaws(delay_s=conditions.delay_s or body.delay_s, noise=2)
    robot = SimRobot(track.scene, start, body.camera, body.vehicle, flaws, light, seed=seed)
    length_m = _RECOVERY_HALF_WIDTHS * track.half_width_m if conditions.half_off else track.length_m
    judge, control = _Judge(track, robot, length_m, rejoined=not conditions.half_off), Control()

    def on_step(tick: Tick) -> None:
        if watch:
            watch(robot, tick)
        if judge.ends_with(tick):
            control.abort()

    guards = Guards(max_accel=1000, lost_s=1.0, blind_s=1.0, run_s=2 * length_m / (body.speed * conditions.haste) + 2)
    link = SimLink(robot, conditions.rate_hz or body.rate_hz)
    drive(link, pilot, body.vehicle, guards, control=control, on_step=on_step)
    return judge.verdict()


class _Judge:
    def __init__(self, track: Track, robot: SimRobot, length_m: float, rejoined: bool) -> None:
        self._track, self._robot, self._length_m, self._rejoined = track, robot, length_m, rejoined
        self._along_m, self._gone_m = track.locate(robot.pose)[0], 0.0
        self._offsets: list[float] = []
        self._stops, self._lost, self._departed = 0, False, False

    def ends_with(self, tick: Tick) -> bool:
        along_m, left_m = self._track.locate(self._robot.pose)
        self._gone_m += math.remainder(along_m - self._along_m, self._track.length_m)
        self._along_m, offset = along_m, abs(left_m) / self._track.half_width_m
        self._offsets.append(offset)
        self._rejoined |= offset < _REJOINED
        self._departed = self._robot.touched or offset > (1 if self._rejoined else _STRAYED)
        lost = tick.step is not None and tick.step.status is Status.LOST
        self._stops, self._lost = self._stops + (lost and not self._lost), lost
        return self._departed or self._gone_m >= self._length_m

    def verdict(self) -> Run:
        completed = self._rejoined and not self._departed and self._gone_m >= self._length_m
        seconds = self._robot.time_s * (self._length_m / self._gone_m if completed else 1)
        offsets = max(self._offsets), float(np.mean(self._offsets))
        return Run(bool(completed), bool(self._departed), self._stops, seconds, *offsets)
