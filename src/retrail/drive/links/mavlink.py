"""A PX4 or ArduPilot vehicle, flown or driven by velocity setpoints. It is never armed from here."""

import math
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mav

from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command
from retrail.drive.link import LinkError
from retrail.drive.links.autopilot import Autopilot
from retrail.drive.links.camera_link import CameraLink

# A set bit means "ignore": these leave velocity and yaw rate, and for a rover also drop vz.
VELOCITY_AND_YAW_RATE, ROVER_VELOCITY_AND_YAW_RATE = 1479, 1511
HOVER_AFTER_S = 0.15  # the loop repeats a live command more often than this
STREAM_FIRST_S = 1.5  # PX4 refuses Offboard until setpoints have flowed for a second
MAX_SINK_M = 1.0
_REQUESTED_HZ = {"LOCAL_POSITION_NED": 20, "ATTITUDE": 20, "EXTENDED_SYS_STATE": 2}


@dataclass(frozen=True)
class MavlinkOptions:
    camera: str = ""
    baud: int = 57600
    system: int | None = None  # which vehicle, where several share the connection
    request_mode: bool = False  # ask once for Offboard or Guided, rather than wait for the human pilot's switch
    gimbal: bool = False  # the camera is held level, so the body's tilt says nothing of it


class MavlinkWire:
    """MAVLink 2 over a serial port, UDP or TCP. Any thread may send."""

    def __init__(self, address: str, baud: int, system: int, component: int) -> None:
        # pymavlink would take any other name for a log to replay, or a program to run.
        if not address.startswith(("udpin:", "udpout:", "tcp:", "/dev/", "COM")):
            raise BadInput(
                f"{address!r} is not a MAVLink address. Write mavlink:udpin:127.0.0.1:14550, mavlink:udpout:HOST:PORT, "
                "mavlink:tcp:HOST:PORT or mavlink:/dev/ttyACM0"
            )
        try:
            self._port = mavutil.mavlink_connection(address, baud=baud, retries=0)
        except (OSError, ValueError, OverflowError) as error:
            raise LinkError(f"Cannot open {address}: {error}. Check the address, and that it is not in use.") from error
        # On a closed TCP connection, pymavlink would print a line to standard output at every read and write.
        self._port.handle_eof, self._port.handle_disconnect = _hung_up, lambda: None
        self.codec = mav.MAVLink(self._port, system, component)
        self.codec.robust_parsing = True
        self._sending = threading.Lock()

    def send(self, message: Any) -> None:
        with self._sending:
            self.codec.send(message)

    def receive(self, timeout_s: float) -> list[Any]:
        return (self.codec.parse_buffer(self._port.recv(4096) or b"") or []) if self._port.select(timeout_s) else []

    def close(self) -> None:
        self._port.close()


def _hung_up() -> None:
    raise ConnectionError("it was closed at the other end")


class MavlinkLink(CameraLink):
    """From the first command until it is closed, setpoints never stop: zero, a hover, fills every gap."""

    def __init__(self, address: str, options: MavlinkOptions) -> None:
        if not options.camera:
            raise BadInput(
                "MAVLink carries no pictures. Name the vehicle's camera, as in "
                "mavlink:udpin:127.0.0.1:14550?camera=0 or …?camera=rtsp://HOST/stream"
            )
        # Not system 255: passing for the ground station would mask the failsafe for losing it.
        self._wire = MavlinkWire(address, options.baud, options.system or 1, mav.MAV_COMP_ID_PATHPLANNER)
        try:
            super().__init__(options.camera)
        except BadInput:
            self._wire.close()
            raise
        self.autopilot = Autopilot(address, options.system)
        self._may_request_mode, self._gimbal = options.request_mode, options.gimbal
        self._first_sent_at, self._sent_at, self._setpoint_at = math.inf, -math.inf, -math.inf
        self._command = STOP
        self._lowest_expected_m: float | None = None
        self._alarm = self._status = ""
        self._talker = threading.Thread(target=self._talk, daemon=True)
        self._talker.start()

    def observe(self, timeout_s: float) -> Frame | None:
        frame, autopilot = super().observe(timeout_s), self.autopilot
        tilt = None if self._gimbal else autopilot.tilt()
        return frame and replace(frame, odometry=autopilot.pose(), altitude_m=autopilot.altitude_m(), tilt=tilt)

    def send(self, command: Command) -> None:
        now = time.monotonic()
        self._watch_altitude(now)
        self._command, self._first_sent_at, self._sent_at = command, min(self._first_sent_at, now), now
        self._send_setpoint(command)

    def veto(self, command: Command) -> str:
        if alarm := self._alarm:
            self._alarm = ""
            raise LinkError(alarm)
        return self.autopilot.objection()

    def awaits_handover(self) -> bool:
        return not self.autopilot.fault()

    def report(self, status: dict[str, Any]) -> None:
        """The ground station shows each change of status."""
        if status["status"] != self._status and self.autopilot.component:  # before that, UDP has no one to send to
            self._status = status["status"]
            self._wire.send(mav.MAVLink_statustext_message(mav.MAV_SEVERITY_INFO, f"retrail: {self._status}".encode()))

    def close(self) -> None:
        if not self._closed.is_set():
            super().close()
            self._talker.join()
            self._wire.close()

    def _send_setpoint(self, command: Command) -> None:
        autopilot, self._setpoint_at = self.autopilot, time.monotonic()
        if not autopilot.takes_setpoints:
            return
        mask = ROVER_VELOCITY_AND_YAW_RATE if autopilot.is_rover else VELOCITY_AND_YAW_RATE
        velocity = command.vx, -command.vy, -command.vz  # MAVLink's body axes are forward, right and down
        head = 0, autopilot.system, autopilot.component, mav.MAV_FRAME_BODY_NED, mask
        fields = *head, 0, 0, 0, *velocity, 0, 0, 0, 0, -command.yaw_rate
        self._wire.send(mav.MAVLink_set_position_target_local_ned_message(*fields))

    def _watch_altitude(self, now: float) -> None:
        altitude_m, elapsed_s = self.autopilot.altitude_m(), now - self._sent_at
        if altitude_m is None or self._lowest_expected_m is None or elapsed_s > 1 or self.autopilot.objection():
            self._lowest_expected_m = altitude_m
            return
        self._lowest_expected_m = max(self._lowest_expected_m + min(self._command.vz, 0) * elapsed_s, altitude_m)
        if self._lowest_expected_m - altitude_m > MAX_SINK_M:
            self._alarm = f"The drone has sunk over {MAX_SINK_M:g} m that it was not told to. Take over and land."

    def _talk(self) -> None:
        greeted_at = -math.inf
        while not self._closed.is_set():
            try:
                self._listen()
                if (now := time.monotonic()) - greeted_at >= 1:
                    greeted_at = now
                    self._greet()
                if self._first_sent_at < now and now - self._setpoint_at >= HOVER_AFTER_S:
                    self._send_setpoint(STOP)
                if now - self._first_sent_at > STREAM_FIRST_S:
                    self._request_mode_once()
            except OSError as error:
                self._alarm = f"The connection to the autopilot broke: {error}."
                self._closed.wait(HOVER_AFTER_S)

    def _listen(self) -> None:
        autopilot = self.autopilot
        for message in self._wire.receive(0.02):
            was_ours = autopilot.in_our_mode
            autopilot.hear(message)
            self._may_request_mode &= not autopilot.in_our_mode and not autopilot.mode_was_switched
            if was_ours and not autopilot.in_our_mode and time.monotonic() - self._sent_at < 1:
                self._alarm = f"The vehicle left {autopilot.mode_name} mode, so its pilot has it. {autopilot.words()}"

    def _greet(self) -> None:
        self._wire.codec.srcSystem = self.autopilot.system or self._wire.codec.srcSystem
        kind = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID
        self._wire.send(mav.MAVLink_heartbeat_message(*kind, 0, 0, mav.MAV_STATE_ACTIVE, 3))
        for name, rate_hz in _REQUESTED_HZ.items():
            if self.autopilot.component and not self.autopilot.last(name, within_s=2):
                self._order(mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate_hz)

    def _request_mode_once(self) -> None:
        if self._may_request_mode and self.autopilot.ready:
            self._may_request_mode = False
            self._order(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, self.autopilot.our_mode)

    def _order(self, command: int, first: float, second: float) -> None:
        target = self.autopilot.system, self.autopilot.component
        self._wire.send(mav.MAVLink_command_long_message(*target, command, 0, first, second, 0, 0, 0, 0, 0))
