"""What a pilot is told about its vehicle, and what it answers."""

from dataclasses import dataclass
from enum import Enum
from typing import Protocol

import numpy as np

from retrail.core.errors import require_within
from retrail.core.frame import Frame


@dataclass(frozen=True, slots=True)
class Command:
    """A body-frame velocity in m/s (x forward, y left, z up) and a turn to the left in rad/s."""

    vx: float = 0.0
    vy: float = 0.0
    vz: float = 0.0
    yaw_rate: float = 0.0


STOP = Command()


@dataclass(frozen=True, slots=True)
class Vehicle:
    """Size and limits. A `min_turn_radius_m` of 0 means that it turns on the spot; more means car-like steering.

    `may_reverse` lets it back along a route, where its camera cannot see what it is backing into.
    """

    max_speed: float = 0.5
    max_yaw_rate: float = 1.4
    radius_m: float = 0.2
    min_turn_radius_m: float = 0.0
    may_reverse: bool = False

    def __post_init__(self) -> None:
        require_within("max_speed", self.max_speed, 0.01, 30, "Give it in m/s.")
        require_within("max_yaw_rate", self.max_yaw_rate, 0.01, 20, "Give it in rad/s.")
        require_within("radius_m", self.radius_m, 0.01, 3, "Give half the robot's width in metres.")
        require_within("min_turn_radius_m", self.min_turn_radius_m, 0, 20, "Give metres, or 0 if it turns on the spot.")

    @property
    def turns_on_the_spot(self) -> bool:
        return self.min_turn_radius_m == 0

    def limit(self, command: Command) -> Command:
        """The nearest command that this vehicle can and may carry out."""
        vx = clamp(command.vx, self.max_speed)
        max_yaw_rate = self.max_yaw_rate
        if not self.turns_on_the_spot:
            max_yaw_rate = min(max_yaw_rate, abs(vx) / self.min_turn_radius_m)
        vy, vz = clamp(command.vy, self.max_speed), clamp(command.vz, self.max_speed)
        return Command(vx, vy, vz, clamp(command.yaw_rate, max_yaw_rate))


def clamp(value: float, bound: float) -> float:
    """`value`, held between -`bound` and `bound`."""
    return float(min(max(value, -bound), bound))


class Status(str, Enum):
    """Only DRIVING translates; the others may turn on the spot. Only ARRIVED is final."""

    SEARCHING = "searching"
    DRIVING = "driving"
    BLOCKED = "blocked"
    LOST = "lost"
    ARRIVED = "arrived"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, slots=True)
class Step:
    """A pilot's answer to one frame.

    `progress` runs from 0 to 1 where the job has an end. `reason` tells a person why the robot is not driving. `mark`
    names a route's mark on the one step that passes it.
    """

    command: Command
    status: Status
    progress: float | None = None
    reason: str = ""
    mark: str | None = None


class Pilot(Protocol):
    """A frame goes in; a command and a status come out."""

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        """`applied` is the command really sent since the previous frame; None means the pilot's own."""
        ...

    def mind_picture(self) -> np.ndarray | None:
        """An RGB picture of what the pilot has in mind, such as the taught view that it matched."""
        ...
