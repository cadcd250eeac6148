"""The two bodies that drive lanes, and a driver who shows them how, with a person's flaws."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.geometry import arc, compose, to_body
from retrail.core.pictures import shrink_to
from retrail.core.pilot import Command, Vehicle, clamp
from retrail.recordings.recording import ReadOptions, Recording, Sample, TurnUnit
from retrail.sim.lane.tracks import Track, lane_track
from retrail.sim.render import Light
from retrail.sim.robot import Flaws, SimRobot

_LIGHT_LASTS_S = 21.0
_RECOVERY_LASTS_S = 3.5


@dataclass(frozen=True)
class Body:
    """A vehicle, the speed and frame rate at which it is taught, and the size of track that suits it."""

    camera: Camera
    vehicle: Vehicle
    speed: float
    rate_hz: float
    scale: float
    unit: TurnUnit
    delay_s: float = 0.04

    @property
    def full_turn(self) -> float:
        """The turn, in rad/s at the taught speed, of a stick pushed all the way."""
        vehicle = self.vehicle
        return vehicle.max_yaw_rate if vehicle.turns_on_the_spot else self.speed / vehicle.min_turn_radius_m

    def track(self, seed: int) -> Track:
        return lane_track(seed, self.scale)


ROBOT = Body(Camera(90, 0.2, 22, 0.05), Vehicle(0.6, 1.4, 0.11), 0.3, 30, 1.0, TurnUnit.RAD_PER_S)
CAR = Body(Camera(110, 0.22, 12, 0.15), Vehicle(5.0, 5.0, 0.13, 0.9), 3.0, 20, 3.5, TurnUnit.STICK)


def half_off(track: Track, rng: np.random.Generator) -> np.ndarray:
    """A pose astride either edge of the lane, turned up to 30 degrees either way."""
    side_m = rng.choice([-1, 1]) * track.half_width_m
    return track.pose_at(rng.uniform(0, track.length_m), side_m, math.radians(rng.uniform(-30, 30)))


class Demonstrator:
    """Aims at a wandering point ahead, reacts late, moves an unsteady thumb in steps, and ignores small errors."""

    REACTION_S, HOLD_S, WANDER_S, TREMOR_S = 0.2, 0.08, 3.0, 0.4

    def __init__(self, track: Track, body: Body, rng: np.random.Generator) -> None:
        self._track, self._body, self._rng = track, body, rng
        self._seen: deque[np.ndarray] = deque(maxlen=1 + round(self.REACTION_S * body.rate_hz))
        self._wander = self._tremor = self._turn = 0.0

    def command(self, pose: np.ndarray) -> Command:
        track, body, rng = self._track, self._body, self._rng
        self._seen.append(pose)
        self._wander, self._tremor = self._drift(self._wander, self.WANDER_S), self._drift(self._tremor, self.TREMOR_S)
        if rng.random() < 1 / (self.HOLD_S * body.rate_hz):
            late_s = (len(self._seen) - 1) / body.rate_hz + self.HOLD_S + body.delay_s
            believed = compose(self._seen[0], arc(body.speed * late_s, 0.6 * self._turn * late_s))
            reach_m = max(1.7 * track.half_width_m, 0.5 * body.speed)
            aim = track.pose_at(track.locate(believed)[0] + reach_m, 0.15 * track.half_width_m * self._wander)
            ahead_m, left_m = to_body(believed, aim[:2])
            stick = 2 * body.speed * left_m / (ahead_m**2 + left_m**2) / body.full_turn + 0.03 * self._tremor
            self._turn = 0.0 if abs(stick) < 0.04 else clamp(stick, 1.0) * body.full_turn
        return Command(vx=body.speed, yaw_rate=self._turn)

    def _drift(self, value: float, lasting_s: float) -> float:
        kept = math.exp(-1 / (lasting_s * self._body.rate_hz))
        return kept * value + math.sqrt(1 - kept**2) * self._rng.normal()


class Demonstration(Recording):
    """`seconds` of driving, shared among the tracks of `seeds`, under light that changes now and then.

    Like most real logs, it says nothing of its camera. With `recoveries`, it is short drives back from the lane's edge.
    Another `take` is another drive round the same tracks.
    """

    kind = "simulated demonstration"

    def __init__(
        self, body: Body, seeds: Sequence[int], seconds: float, recoveries: bool = False, take: int = 0
    ) -> None:
        super().__init__(Path("demonstration"), ReadOptions(body.rate_hz))
        self._body, self._seeds, self._recoveries, self._take = body, seeds, recoveries, take
        self._per_track = round(seconds * body.rate_hz / len(seeds))
        self.count, self.turn_unit = self._per_track * len(seeds), body.unit

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return False

    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        return (sample.frame for sample in self._samples(longest_px))

    def _samples(self, longest_px: int | None) -> Iterator[Sample]:
        body, stretch = self._body, -1
        speed_unit, turn_unit = (body.vehicle.max_speed, body.full_turn) if body.unit is TurnUnit.STICK else (1, 1)
        lasting = round(_RECOVERY_LASTS_S * body.rate_hz) if self._recoveries else self._per_track
        for place, seed in enumerate(self._seeds):
            track, rng = body.track(seed), np.random.default_rng([seed, 21, self._recoveries, self._take])
            for step in range(self._per_track):
                if step % lasting == 0:
                    start = half_off(track, rng) if self._recoveries else track.pose_at(0)
                    robot = SimRobot(
                        track.scene, start, body.camera, body.vehicle, Flaws(delay_s=body.delay_s, noise=2)
                    )
                    driver, stretch = Demonstrator(track, body, rng), stretch + 1
                if step % lasting % round(_LIGHT_LASTS_S * body.rate_hz) == 0:
                    robot.light = Light.random(rng)
                index, image = place * self._per_track + step, robot.frame().image
                frame = Frame(shrink_to(image, longest_px) if longest_px else image, index / body.rate_hz, index=index)
                command = driver.command(robot.pose)
                logged = replace(command, vx=command.vx / speed_unit, yaw_rate=command.yaw_rate / turn_unit)
                yield Sample(frame, logged, stretch)
                robot.advance(command, 1 / body.rate_hz)
