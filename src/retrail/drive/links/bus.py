"""What the ROS link needs of a middleware: who is there, and serialised messages in and out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from retrail.recordings.ros_messages import Messages

Receiver = Callable[[bytes], None]


@dataclass
class Graph:
    """The type of each topic that other programs write or read, spelt as in ROS 2."""

    written: dict[str, set[str]] = field(default_factory=dict)
    read: dict[str, set[str]] = field(default_factory=dict)


class Bus(Protocol):
    """Topic names are absolute. Receivers are called from the bus's own thread, and must be quick."""

    messages: Messages
    description: str  # where it listens, for a person

    def graph(self) -> Graph: ...

    def subscribe(self, topic: str, type_name: str, receive: Receiver, miss_nothing: bool = False) -> None:
        """Read best effort, newest only; with `miss_nothing`, also what was latched or sent reliably."""

    def advertise(self, topic: str, type_name: str) -> None:
        """Write reliably, which suits every reader."""

    def publish(self, topic: str, data: bytes) -> None: ...

    def close(self) -> None:
        """Leave, after a moment for the last messages to go out."""


def reader_qualities(miss_nothing: bool) -> list[tuple[bool, bool]]:
    """(reliable, latched) of each DDS reader. One reader cannot both match every writer and get all that it offers."""
    return [(False, False), (True, False), (True, True)] if miss_nothing else [(False, False)]
