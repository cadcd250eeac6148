"""A ROS 1 or ROS 2 robot. Only the bus differs."""

import json
import math
import os
import time
from collections import deque
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_extra, require_within
from retrail.core.frame import Frame
from retrail.core.geometry import arc, compose
from retrail.core.pilot import Command, Vehicle
from retrail.drive.link import Link, LinkError
from retrail.drive.links.bus import Bus, Delivery, Graph
from retrail.drive.links.laser import obstacle_m, scan_points
from retrail.drive.links.newest import Newest
from retrail.drive.links.ros_topics import (
    CLOCK,
    COMMANDS,
    EXPERT_TOPIC,
    LASER_SCAN,
    PICTURES,
    RosOptions,
    cameras_in,
    info_topic_of,
    listing,
)
from retrail.recordings import ros_messages as ros

LOOK_AGAIN_S = 0.25
INTRODUCTION_S = 2.0  # the longest that the first frame waits for its calibration
LATCH_S = 0.5  # for a latched message to follow discovery
FRESH_S = 0.4  # odometry, scans and others' commands count for this long


def open_bus(scheme: str, address: str, options: RosOptions, name: str = "retrail") -> Bus:
    """`address` is a ROS 1 master's URL, or empty."""
    if scheme == "ros1":
        from retrail.drive.links.bus_ros1 import Ros1Bus

        if address and not address.startswith("http://"):
            raise BadInput(f"{address!r} is not a master's URL. Write ros1: or ros1:http://HOST:11311")
        return Ros1Bus(address or os.environ.get("ROS_MASTER_URI", "http://localhost:11311"), options.python, name)
    if address:
        raise BadInput(f"ros2: takes no address, but has {address!r}. Write options as ros2:?namespace=NAME&domain=7")
    setting = str(os.environ.get("ROS_DOMAIN_ID") or 0 if options.domain is None else options.domain)
    domain = int(setting) if setting.isdecimal() else -1
    require_within("The ROS domain", domain if domain >= 0 else setting, 0, 232, "Check ROS_DOMAIN_ID.")
    if options.transport == "rclpy" or (options.transport is None and find_spec("rclpy")):
        try:
            from retrail.drive.links.bus_rclpy import RclpyBus

            return RclpyBus(domain, name)
        except ImportError as error:
            if options.transport or not find_spec("cyclonedds"):
                mend = "Source ROS's setup.bash, and make retrail's environment from the Python that ROS uses."
                raise LinkError(f"rclpy cannot be imported ({error}). {mend}") from error
    require_extra("ros2", "cyclonedds")
    from retrail.drive.links.bus_cyclone import CycloneBus

    return CycloneBus(domain)


class _Last:
    """The last message on a topic, decoded only when asked for."""

    def __init__(self, bus: Bus, topic: str, type_name: str, delivery: Delivery = Delivery.BEST_EFFORT) -> None:
        self.topic, self._messages, self._type_name = topic, bus.messages, type_name
        self._heard: tuple[bytes, float] | None = None
        if topic:
            bus.subscribe(topic, type_name, self._hear, delivery)

    def _hear(self, data: bytes) -> None:
        self._heard = data, time.monotonic()

    def message(self, within_s: float = math.inf) -> Any:
        if (heard := self._heard) is None or time.monotonic() - heard[1] > within_s:
            return None
        return self._messages.decode(heard[0], self._type_name)


class RosLink(Link):
    """Connects as the camera and the base appear, so it may be started before them. It closes `bus`."""

    def __init__(self, bus: Bus, options: RosOptions, vehicle: Vehicle) -> None:
        self.bus, self.options, self._vehicle = bus, options, vehicle
        self.image_topic = self.image_type = self.command_type = ""
        self.command_topic, self._status_topic = self._name(options.command), self._name(options.status)
        self._graph, self._looked_at, self._settled_at = Graph(), -math.inf, time.monotonic() + bus.discovery_s
        self._pictures: Newest[tuple[bytes, float]] = Newest()
        self._odometry: deque[tuple[bytes, float]] = deque(maxlen=64)
        self._clock = _Last(bus, "/clock", CLOCK)
        self._stop = _Last(bus, self._name(options.stop), ros.BOOL, Delivery.EVERYTHING)
        self._scan = _Last(bus, self._name(options.scan), LASER_SCAN)
        self._info = _Last(bus, "", ros.CAMERA_INFO)
        self._others: list[_Last] = []
        self._hold_until = 0.0
        if options.odometry:
            bus.subscribe(self._name(options.odometry), ros.ODOMETRY, self._hear_odometry, Delivery.BEST_EFFORT)
        if options.status:
            bus.advertise(self._status_topic, ros.STRING)

    @property
    def camera(self) -> Camera:  # type: ignore[override]
        with suppress(BadInput):  # a nonsensical calibration is no calibration
            info = self._info.message()
            return Camera(calibration=info and ros.calibration_of(info, rectified="_rect" in self.image_topic))
        return Camera()

    def now(self) -> float:
        simulated = self._clock.message()
        return simulated.clock.sec + simulated.clock.nanosec * 1e-9 if simulated else time.time()

    def observe(self, timeout_s: float) -> Frame | None:
        if not (self.image_topic and self.command_type) and time.monotonic() - self._looked_at > LOOK_AGAIN_S:
            self._discover()
        if (taken := self._pictures.take(timeout_s)) is None:
            return None
        if time.monotonic() < self._hold_until and not self._introduced():
            return None
        message, waited_s = self.bus.messages.decode(taken[0], self.image_type), time.monotonic() - taken[1]
        time_s = ros.stamp_of(message) or self.now() - waited_s
        return Frame(ros.picture_of(message), time_s, self._pose_at(time_s))

    def send(self, command: Command) -> None:
        if self.command_type:
            messages, stamped = self.bus.messages, self.command_type == ros.TWIST_STAMPED
            twist = messages.twist_stamped(command, self.now()) if stamped else messages.twist(command)
            self.bus.publish(self.command_topic, messages.encode(twist))

    def veto(self, command: Command) -> str:
        if not self.command_type:
            read = listing(self._graph.read, self.options.among(self._graph.read, COMMANDS))
            return (
                f"Nothing reads velocity commands on {self.command_topic}. Start the base's driver, or set the option "
                f"`command`. Velocity topics that are read: {read}."
            )
        if (stop := self._stop.message()) and stop.data:
            return f"{self._stop.topic} says stop."
        if self._stop.topic and not stop and time.monotonic() < self._settled_at + LATCH_S:
            return f"Listening for an earlier stop on {self._stop.topic}."
        if not self._scan.topic:
            return ""
        if (scan := self._scan.message(FRESH_S)) is None:
            return f"The laser on {self._scan.topic} is silent. Start it, or remove the option `scan`."
        if all(map(math.isnan, scan.ranges)):
            return f"The laser on {self._scan.topic} measures nothing. Check that it turns and is not covered."
        points = scan_points(scan, (self.options.scan_forward_m, 0.0, math.radians(self.options.scan_yaw_deg)))
        distance_m = obstacle_m(points, command, self._vehicle.radius_m)
        return "" if distance_m is None else f"The laser sees something in the way, {distance_m:.2f} m from the centre."

    def overheard(self) -> Command | None:
        if not self._others and self.command_type:
            sources = (self.command_topic, self.command_type), (self._name(EXPERT_TOPIC), ros.TWIST)
            self._others = [_Last(self.bus, *source) for source in sources]
        message = next(filter(None, (other.message(FRESH_S) for other in self._others)), None)
        return ros.command_of(message) if message else None

    def report(self, status: dict[str, Any]) -> None:
        if self._status_topic:
            messages = self.bus.messages
            self.bus.publish(self._status_topic, messages.encode(messages.make(ros.STRING, json.dumps(status))))

    def why_no_frames(self) -> str:
        if self.image_topic:
            return (
                f"{self.image_topic} ({self.image_type}) was found on {self.bus.description}, but nothing comes. "
                "Check the camera's driver and the firewall. Over Wi-Fi, choose a compressed topic."
            )
        written, wanted = self._graph.written, self._name(self.options.image or "")
        missing = f"Nothing writes pictures on {wanted}" if wanted else "There is no camera"
        names = [name for name in sorted(written) if written[name] & PICTURES] or sorted(written)
        return (
            f"{missing} on {self.bus.description}. Start the camera's driver, or check the options `image`, "
            f"`namespace` and `domain`. Topics being written: {listing(written, names)}."
        )

    def close(self) -> None:
        self.bus.close()

    def _name(self, topic: str) -> str:
        return self.options.absolute(topic) if topic else ""

    def _discover(self) -> None:
        graph, now = self.bus.graph(), time.monotonic()
        self._graph, self._looked_at = graph, now
        if not self.command_type and (read := graph.read.get(self.command_topic, set()) & COMMANDS):
            stamped = ros.TWIST_STAMPED in read if self.options.stamped is None else self.options.stamped
            if (kind := ros.TWIST_STAMPED if stamped else ros.TWIST) in read:
                self.bus.advertise(self.command_topic, kind)
                self.command_type = kind
        if self.image_topic:
            return
        names = [self._name(self.options.image)] if self.options.image else cameras_in(graph, self.options)
        if len(names) > 1:
            raise LinkError(f"There are several cameras: {', '.join(names)}. Name one with the option `image`.")
        if names and (self.options.image or now >= self._settled_at):  # or a second camera might be yet to show
            self._watch(names[0], graph.written.get(names[0], set()) & PICTURES)

    def _watch(self, topic: str, types: set[str]) -> None:
        if types:
            self.image_topic, self.image_type, self._hold_until = topic, min(types), time.monotonic() + INTRODUCTION_S
            info = info_topic_of(topic) if self.options.camera_info is None else self._name(self.options.camera_info)
            self._info = _Last(self.bus, info, ros.CAMERA_INFO)
            # A raw picture is hundreds of datagrams, and at best effort the loss of one loses it all.
            resend = self.image_type == ros.IMAGE and topic not in self._graph.best_effort
            delivery = Delivery.RELIABLE if resend else Delivery.BEST_EFFORT
            self.bus.subscribe(topic, self.image_type, self._hear_picture, delivery)

    def _introduced(self) -> bool:
        """Whether the slow topics that belong with the first frame have been heard, where they exist."""
        return all(last.message() or last.topic not in self._graph.written for last in (self._info, self._clock))

    def _hear_picture(self, data: bytes) -> None:
        self._pictures.put((data, time.monotonic()))

    def _hear_odometry(self, data: bytes) -> None:
        self._odometry.append((data, time.monotonic()))

    def _pose_at(self, time_s: float) -> tuple[float, float, float] | None:
        """The last odometry from before `time_s`, carried on to it at its own velocity."""
        for data, heard_at in reversed(self._odometry.copy()):
            odometry = self.bus.messages.decode(data, ros.ODOMETRY)
            since_s = time_s - (ros.stamp_of(odometry) or self.now() - (time.monotonic() - heard_at))
            if since_s >= 0:
                moving = ros.command_of(odometry.twist)
                if since_s >= FRESH_S or not math.isfinite(sum(ros.pose_of(odometry)) + moving.vx + moving.yaw_rate):
                    return None
                x, y, yaw = compose(ros.pose_of(odometry), arc(moving.vx * since_s, moving.yaw_rate * since_s)).tolist()
                return x, y, yaw
        return None
