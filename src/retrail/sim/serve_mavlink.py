"""A stand-in autopilot that keeps the documented rules of PX4's Offboard and ArduPilot's Guided, with its camera."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from pymavlink.dialects.v20 import common as mav

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pictures import encode_jpeg
from retrail.core.pilot import STOP, Command
from retrail.drive import Robot
from retrail.drive.links.mavlink import MavlinkOptions, MavlinkWire
from retrail.drive.links.newest import Newest
from retrail.drive.settings import settings_from
from retrail.sim.serve import Body

LOOPBACK = "127.0.0.1"
_IGNORE_POSITION_ACCELERATION_AND_YAW = 0b101_1100_0111
_IGNORE_LEVEL_VELOCITY_OR_YAW_RATE = 0b1000_0001_1000


@dataclass(frozen=True)
class Firmware:
    autopilot: int
    frame_type: int
    manual_mode: int
    commanded_mode: int
    stream_first_s: float
    silence_s: float


PX4 = Firmware(mav.MAV_AUTOPILOT_PX4, mav.MAV_TYPE_QUADROTOR, 3, 6, 1.0, 1.0)
COPTER = Firmware(mav.MAV_AUTOPILOT_ARDUPILOTMEGA, mav.MAV_TYPE_QUADROTOR, 5, 4, 0.0, 3.0)
ROVER = Firmware(mav.MAV_AUTOPILOT_ARDUPILOTMEGA, mav.MAV_TYPE_GROUND_ROVER, 4, 15, 0.0, 3.0)


class StandInAutopilot:
    """Armed and airborne at first. While `hands_over`, its human pilot selects the mode as soon as that would work."""

    def __init__(self, address: str, body: Body, firmware: Firmware = PX4) -> None:
        self.firmware, self.mode = firmware, firmware.manual_mode
        self.armed = self.airborne = self.hands_over = True
        self.pose, self.altitude_m, self.tilt = (0.0, 0.0, 0.0), 1.0, (0.0, 0.0)
        self.orders: list[int] = []
        self.setpoints = 0
        self.wire, self._body = MavlinkWire(address, 0, 1, mav.MAV_COMP_ID_AUTOPILOT1), body
        self._streaming_since, self._setpoint_at, self._beat_at = math.inf, -math.inf, -math.inf
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def select(self, mode: int) -> None:
        if mode == self.firmware.commanded_mode and self.firmware.stream_first_s and not self._stream_is_steady():
            self.say("Switching to Offboard denied: no signal")
        else:
            self.mode, self._beat_at = mode, -math.inf
            self._body.send(STOP)

    def say(self, text: str) -> None:
        self.wire.send(mav.MAVLink_statustext_message(mav.MAV_SEVERITY_WARNING, text.encode()))

    def tell_pose(self) -> None:
        x, y, yaw = self.pose
        self.wire.send(mav.MAVLink_local_position_ned_message(0, x, -y, -self.altitude_m, 0, 0, 0))
        self.wire.send(mav.MAVLink_attitude_message(0, self.tilt[1], -self.tilt[0], -yaw, 0, 0, 0))

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.wire.close()

    def _stream_is_steady(self) -> bool:
        now = time.monotonic()
        return now - self._streaming_since >= self.firmware.stream_first_s and now - self._setpoint_at < 0.5

    def _run(self) -> None:
        while not self._closed.is_set():
            for message in self.wire.receive(0.05):
                self._hear(message)
            now, firmware = time.monotonic(), self.firmware
            if self.mode != firmware.commanded_mode:
                if self.hands_over and self._stream_is_steady():
                    self.select(firmware.commanded_mode)
            elif now - self._setpoint_at > firmware.silence_s:
                self._body.send(STOP)
                self.mode = firmware.manual_mode if firmware is PX4 else self.mode
            if now - self._beat_at > 0.25:
                self._beat_at = now
                self._beat()

    def _beat(self) -> None:
        firmware, armed = self.firmware, mav.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
        mode = self.mode << 16 if firmware is PX4 else self.mode
        landed = mav.MAV_LANDED_STATE_IN_AIR if self.airborne else mav.MAV_LANDED_STATE_ON_GROUND
        self.wire.send(mav.MAVLink_heartbeat_message(firmware.frame_type, firmware.autopilot, armed | 1, mode, 4, 3))
        self.wire.send(mav.MAVLink_extended_sys_state_message(0, landed))

    def _hear(self, message: Any) -> None:
        name = message.get_type()
        if name == "STATUSTEXT":
            self._body.report({"status": message.text.removeprefix("retrail: ")})
        elif getattr(message, "target_system", None) != 1:
            return
        elif name == "SET_POSITION_TARGET_LOCAL_NED":
            self.setpoints += 1
            self._follow(message)
        elif name == "COMMAND_LONG" and message.command != mav.MAV_CMD_SET_MESSAGE_INTERVAL:
            self.orders.append(message.command)
            if message.command == mav.MAV_CMD_DO_SET_MODE:
                self.select(int(message.param2))

    def _follow(self, setpoint: Any) -> None:
        mask = setpoint.type_mask & (_IGNORE_POSITION_ACCELERATION_AND_YAW | _IGNORE_LEVEL_VELOCITY_OR_YAW_RATE)
        if setpoint.coordinate_frame != mav.MAV_FRAME_BODY_NED or mask != _IGNORE_POSITION_ACCELERATION_AND_YAW:
            self.say("Only body velocity with yaw rate is simulated")
            return
        if (now := time.monotonic()) - self._setpoint_at > 0.5:
            self._streaming_since = now
        self._setpoint_at = now
        if self.armed and self.mode == self.firmware.commanded_mode:
            self._body.send(Command(setpoint.vx, -setpoint.vy, -setpoint.vz, -setpoint.yaw_rate))


class MjpegServer(ThreadingHTTPServer):
    """Pictures over HTTP, on loopback only."""

    def __init__(self, port: int = 0) -> None:
        super().__init__((LOOPBACK, port), _Viewer)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.viewers: set[Newest[bytes]] = set()
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def show(self, jpeg: bytes) -> None:
        for viewer in list(self.viewers):
            viewer.put(jpeg)

    def close(self) -> None:
        self.shutdown()
        self.show(b"")
        self.server_close()


class _Viewer(BaseHTTPRequestHandler):
    server: MjpegServer
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
        self.end_headers()
        pictures: Newest[bytes] = Newest()
        self.server.viewers.add(pictures)
        with suppress(OSError):
            while jpeg := pictures.take(None):
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                self.wfile.write(head + jpeg + b"\r\n")
        self.server.viewers.discard(pictures)

    def log_message(self, format: str, *args: Any) -> None:
        return None


class MavlinkServer:
    def __init__(self, robot: Robot, body: Body, firmware: Firmware = PX4) -> None:
        camera = urlsplit(settings_from(MavlinkOptions, robot.options, "the options of mavlink:").camera)
        if not robot.address.startswith(f"udpin:{LOOPBACK}:"):
            raise BadInput(f"The simulated drone stays on this computer. Give --link mavlink:udpin:{LOOPBACK}:14550")
        try:
            self.pictures = MjpegServer((camera.hostname == LOOPBACK and camera.port) or 0)
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot serve pictures at {camera.geturl()}: {error}. Choose another port.") from error
        self.autopilot = StandInAutopilot(robot.address.replace("udpin", "udpout"), body, firmware)
        self.url = f"{robot.url}?camera={self.pictures.url}"

    def publish(self, frame: Frame, camera: Camera, velocity: Command) -> None:
        if frame.odometry:
            self.autopilot.pose, self.autopilot.tilt = frame.odometry, frame.tilt or (0.0, 0.0)
            self.autopilot.altitude_m = frame.altitude_m or camera.height_m or 1.0
            self.autopilot.tell_pose()
        self.pictures.show(encode_jpeg(frame.image))

    def close(self) -> None:
        self.autopilot.close()
        self.pictures.close()
