"""All that the drive loop knows of a vehicle."""

import time
from abc import abstractmethod
from typing import Any, Protocol, TypeVar

from retrail.core.camera import Camera
from retrail.core.errors import RetrailError
from retrail.core.frame import Frame
from retrail.core.pilot import Command

AnyLink = TypeVar("AnyLink", bound="Link")


class LinkError(RetrailError):
    """The vehicle cannot be reached, or is no longer ours to drive. It ends a run as aborted."""


class NoPicture(LinkError):
    """The camera stayed silent for as long as it was waited for."""


class Link(Protocol):
    """Subclass it and write `observe` and `send`; the rest has defaults.

    A `lockstep` link runs on simulated time: each `observe` lets one frame period pass under the command last sent, and
    the loop uses no thread and no wall clock. On any other link, a second thread also calls `send` and `veto`.
    """

    lockstep: bool = False
    camera: Camera = Camera()  # what the vehicle says of its own camera, known by the first frame

    @abstractmethod
    def observe(self, timeout_s: float) -> Frame | None:
        """The newest frame not yet returned, or None if none comes in time. A bad picture raises BadInput."""

    @abstractmethod
    def send(self, command: Command) -> None:
        """Apply a body-frame velocity without waiting. Zero halts a ground robot, and makes a drone hover."""

    def now(self) -> float:
        """The present, on the clock that stamps the frames."""
        return time.monotonic()

    def veto(self, command: Command) -> str:
        """Why the vehicle must not carry out `command` now, or "" if it may."""
        return ""

    def awaits_handover(self) -> bool:
        """Whether the veto only waits for a person to hand the vehicle over, rather than showing a fault."""
        return False

    def overheard(self) -> Command | None:
        """The command that someone else, such as a joystick, is giving the vehicle."""
        return None

    def report(self, status: dict[str, Any]) -> None:
        """Tell the rest of the robot how the run is going."""
        return None

    def why_no_frames(self) -> str:
        """The likely cause of a silent camera, and its mend."""
        return "Check that the camera is on and connected."

    def close(self) -> None:
        """Let go of the vehicle. Safe to call twice, and after any error."""
        return None

    def __enter__(self: AnyLink) -> AnyLink:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
