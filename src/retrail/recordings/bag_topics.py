"""What each topic of a bag holds, and which of them to read."""

import re
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from retrail.core.errors import BadInput
from retrail.recordings import ros_messages as ros
from retrail.recordings.bag_parts import Message
from retrail.recordings.recorder import ABOUT_TOPIC, TAKEOVER_TOPIC
from retrail.recordings.ros_images import is_depth

PICTURE_TYPES = (ros.IMAGE, ros.COMPRESSED_IMAGE)
COMMAND_TYPES = (ros.TWIST, ros.TWIST_STAMPED)
_STAMPED_TYPES = (*PICTURE_TYPES, ros.ODOMETRY)
_READ_EACH: dict[str, Callable[[Any], Any]] = {
    ros.ODOMETRY: ros.pose_of,
    ros.TWIST: ros.command_of,
    ros.TWIST_STAMPED: ros.command_of,
    TAKEOVER_TOPIC: lambda flag: flag.data,
}
# image_proc and image_transport publish one camera under several such names.
_STAGE = re.compile(r"(/image(_raw|_rect)?(_color|_mono|_raw)?)?(/compressed)?$")


def decode(message: Message) -> Any:
    return (ros.ros1() if message.ros_version == 1 else ros.ros2()).decode(message.data, message.type_name)


@dataclass
class Topic:
    """Times for each message, and its value where that is small. `first` is the first usable message, decoded."""

    name: str
    type_name: str
    received_s: list[float] = field(default_factory=list)
    stamps_s: list[float] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    first: Any = None
    picture_shape: tuple[int, int] | None = None
    in_colour: bool = False
    refusal: str = ""

    def add(self, message: Message) -> None:
        try:
            if read := _READ_EACH.get(self.name) or _READ_EACH.get(self.type_name):
                self.values.append(read(decode(message)))
            elif self.first is None and (
                self.type_name in (*PICTURE_TYPES, ros.CAMERA_INFO) or self.name == ABOUT_TOPIC
            ):
                self._look_at(decode(message))
        except BadInput as error:
            self.refusal = str(error)
            if self.type_name not in PICTURE_TYPES:  # an unreadable picture still has its index
                return
        self.received_s.append(message.time_ns / 1e9)
        if self.type_name in _STAMPED_TYPES:
            self.stamps_s.append(_stamp_s(message))

    def _look_at(self, decoded: Any) -> None:
        if self.type_name in PICTURE_TYPES and not is_depth(decoded):
            picture = ros.picture_of(decoded)
            self.picture_shape, self.in_colour = picture.shape[:2], bool(np.ptp(picture[::8, ::8], axis=-1).any())
        self.first = decoded

    def __str__(self) -> str:
        return f"{self.name} ({len(self.received_s)} {self.type_name.rpartition('/')[2]})"


def _stamp_s(message: Message) -> float:
    """The header's time, without decoding the rest. It follows ROS 1's `seq` or CDR's byte order, four bytes each."""
    if len(message.data) < 12:
        return 0.0
    order = ">" if message.ros_version == 2 and message.data[1] == 0 else "<"
    seconds, nanoseconds = struct.unpack_from(f"{order}II", message.data, 4)
    return float(seconds + nanoseconds * 1e-9)


class Topics:
    """Chooses among a bag's topics. One that the user named always wins."""

    def __init__(self, topics: dict[str, Topic], named: Iterable[str]) -> None:
        self.all, self._named = topics, [f"/{name.strip('/')}" for name in named]
        usable = (*_STAMPED_TYPES, *COMMAND_TYPES)
        for name in self._named:
            if name not in topics or topics[name].type_name not in usable:
                raise BadInput(
                    f"The bag has no camera, odometry or command on {name}. Choose from: {self.listing(usable)}."
                )

    def listing(self, types: tuple[str, ...] = ()) -> str:
        listed = [str(topic) for topic in self.all.values() if not types or topic.type_name in types]
        return ", ".join(listed) or "nothing"

    def camera(self) -> Topic:
        """Never a guess between two colour cameras, since one of them may face backwards."""
        candidates = self._of(PICTURE_TYPES)
        readable = [topic for topic in candidates if topic.picture_shape]
        if not candidates:
            raise BadInput(f"The bag has no camera topic, only {self.listing()}. Record again with the camera's topic.")
        if not readable:
            cause = candidates[0].refusal or "It holds depth, not pictures. Choose a colour or grey camera's topic."
            raise BadInput(f"No picture on {candidates[0].name} can be read. {cause}")
        best = [topic for topic in readable if topic.in_colour] or readable
        if len({_namespace(topic) for topic in best}) > 1:
            raise BadInput(f"The bag has several cameras: {', '.join(map(str, best))}. Choose one with --topic.")
        return max(best, key=lambda topic: (len(topic.received_s), -len(topic.name)))

    def cameras_passed_over(self, camera: Topic) -> bool:
        return any(topic.picture_shape and _namespace(topic) != _namespace(camera) for topic in self._of(PICTURE_TYPES))

    def camera_info(self, camera: Topic) -> Topic | None:
        infos = [topic for topic in self._of((ros.CAMERA_INFO,)) if topic.first is not None]
        homes = (_namespace(camera), camera.name.removesuffix("/compressed").rpartition("/")[0])
        beside = [topic for home in homes for topic in infos if topic.name.rpartition("/")[0] == home]
        same_frame = [topic for topic in infos if topic.first.header.frame_id == camera.first.header.frame_id]
        return beside[0] if beside else same_frame[0] if len(same_frame) == 1 else None

    def odometry(self) -> Topic | None:
        """A filter's output if there is one, else the plain `odom`."""
        return min(
            self._of((ros.ODOMETRY,)),
            key=lambda topic: (not topic.name.endswith("/filtered"), not topic.name.endswith("/odom"), len(topic.name)),
            default=None,
        )

    def commands(self) -> Topic | None:
        """The shortest `cmd_vel`, which is a multiplexer's output. A stamped twist by another name is a measurement."""
        candidates = [
            topic
            for topic in self._of(COMMAND_TYPES)
            if topic.type_name == ros.TWIST or topic.name in self._named or re.search("cmd|reference", topic.name)
        ]
        return min(candidates, key=lambda topic: (not topic.name.endswith("cmd_vel"), len(topic.name)), default=None)

    def _of(self, types: tuple[str, ...]) -> list[Topic]:
        found = [topic for topic in self.all.values() if topic.type_name in types and topic.received_s]
        return [topic for topic in found if topic.name in self._named] or found


def _namespace(camera: Topic) -> str:
    return _STAGE.sub("", camera.name, count=1)
