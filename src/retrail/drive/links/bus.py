"""What the ROS link needs of a middleware: who is there, and serialised messages in and out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol

from retrail.recordings.ros_messages import Messages

Receiver = Callable[[bytes], None]
FLUSH_S = 0.2  # before leaving, time for a lost last zero to be sent again


class Delivery(Enum):
    """The DDS readers that a subscription takes, each as (reliable, latched). ROS 1 has no such choice."""

    BEST_EFFORT = ((False, False),)  # matches every writer
    RELIABLE = ((True, False),)  # gets nothing from a best-effort writer
    EVERYTHING = ((False, False), (True, False), (True, True))  # no one reader gets all that any writer offers


@dataclass
class Graph:
    """The type of each topic that other programs write or read, spelt as in ROS 2."""

    written: dict[str, set[str]] = field(default_factory=dict)
    read: dict[str, set[str]] = field(default_factory=dict)
    best_effort: set[str] = field(default_factory=set)  # topics with a writer that never sends anything again


class Bus(Protocol):
    """Topic names are absolute. Receivers are called from the bus's own thread, and must be quick."""

    messages: Messages
    description: str  # where it listens, for a person
    discovery_s: float = 2.0  # until the graph can be trusted; Fast DDS takes over a second to answer a newcomer

    def graph(self) -> Graph: ...

    def subscribe(self, topic: str, type_name: str, receive: Receiver, delivery: Delivery) -> None:
        """Only the newest message is queued."""

    def advertise(self, topic: str, type_name: str) -> None:
        """Write reliably, which suits every reader."""

    def publish(self, topic: str, data: bytes) -> None: ...

    def close(self) -> None:
        """Leave, after a moment for the last messages to go out."""
