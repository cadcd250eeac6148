"""A simulated robot's camera driver, base and laser, on ROS 1 or ROS 2."""

import json
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command
from retrail.drive import Robot
from retrail.drive.links.bus import Delivery
from retrail.drive.links.ros_link import open_bus
from retrail.drive.links.ros_topics import EXPERT_TOPIC, LASER_SCAN, RosOptions, info_topic_of
from retrail.drive.recording import RECORDING
from retrail.drive.sender import is_finite
from retrail.drive.settings import settings_from
from retrail.recordings import ros_messages as ros
from retrail.sim.serve import SCAN_BEARINGS, SCAN_RANGE_M, Body

BASE_TIMEOUT_S = 0.5  # as diff_drive_controller's


class RosServer:
    """Takes its topics from the link's own options. It never writes on the command topic: a real base might obey."""

    def __init__(self, robot: Robot, body: Body, scan: Callable[[tuple[float, float, float]], np.ndarray]) -> None:
        self._options = options = settings_from(RosOptions, robot.options, f"the options of {robot.scheme}:")
        self.url = robot.url + "?" * bool(robot.options) + "&".join(f"{k}={v}" for k, v in robot.options.items())
        self.bus = open_bus(robot.scheme, robot.address, options, "retrail_sim")
        self._body, self._scan, self._commanded_at = body, scan, math.inf
        self._advertised = {options.absolute(EXPERT_TOPIC)}
        self._recording = False
        self._command_type = ros.TWIST_STAMPED if options.stamped else ros.TWIST
        self._image_topic = options.absolute(options.image or "camera/image_raw")
        try:
            time.sleep(self.bus.discovery_s)
            if (topic := options.absolute(options.command)) in self.bus.graph().read:
                raise BadInput(
                    f"Something already reads {topic} on {self.bus.description}, and a rehearsal would drive it too. "
                    "Use another ROS_DOMAIN_ID, master or namespace."
                )
        except BaseException:
            self.bus.close()
            raise
        self.bus.subscribe(topic, self._command_type, self._obey, Delivery.RELIABLE)
        self.bus.advertise(options.absolute(EXPERT_TOPIC), ros.TWIST)
        if options.status:
            self.bus.subscribe(options.absolute(options.status), ros.STRING, self._hear_status, Delivery.RELIABLE)

    def publish(self, frame: Frame, camera: Camera, velocity: Command) -> None:
        if time.monotonic() - self._commanded_at > BASE_TIMEOUT_S:
            self._commanded_at = math.inf
            self._body.send(STOP)
        messages, options, now = self.bus.messages, self._options, time.time()
        if self._recording:
            self.write(EXPERT_TOPIC, messages.twist(velocity))
        if frame.odometry and options.odometry:
            self.write(options.odometry, messages.odometry(frame.odometry, now, velocity))
        picture = messages.compressed_image if self._image_topic.endswith("/compressed") else messages.image
        self.write(self._image_topic, picture(frame.image, now))
        info = messages.camera_info(camera.lens(frame.image.shape[1], frame.image.shape[0]), now)
        self.write(options.camera_info or info_topic_of(self._image_topic), info)
        if options.scan:
            ranges = self._scan((options.scan_forward_m, 0.0, math.radians(options.scan_yaw_deg))).astype(np.float32)
            sweep = SCAN_BEARINGS[0], SCAN_BEARINGS[-1], math.tau / len(ranges), 0.0, 0.1
            span = 0.02, SCAN_RANGE_M
            self.write(options.scan, messages.make(LASER_SCAN, messages.header(now), *sweep, *span, ranges, ranges[:0]))

    def write(self, name: str, message: Any) -> None:
        if (topic := self._options.absolute(name)) not in self._advertised:
            self._advertised.add(topic)
            self.bus.advertise(topic, message.__msgtype__)
        self.bus.publish(topic, self.bus.messages.encode(message))

    def close(self) -> None:
        self.bus.close()

    def _obey(self, data: bytes) -> None:
        with suppress(BadInput):
            if is_finite(command := ros.command_of(self.bus.messages.decode(data, self._command_type))):
                self._commanded_at = time.monotonic()
                self._body.send(command)

    def _hear_status(self, data: bytes) -> None:
        with suppress(ValueError, KeyError, TypeError):
            status = json.loads(self.bus.messages.decode(data, ros.STRING).data)
            self._recording = status["status"] == RECORDING
            self._body.report(status)
