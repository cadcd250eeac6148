"""The simulator as a robot on the network, for rehearsing the commands that will drive a real one."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_extra
from retrail.core.frame import Frame
from retrail.core.geometry import compose
from retrail.core.pilot import Command
from retrail.drive import Robot
from retrail.sim.flight.drone import SimDrone
from retrail.sim.link import SimLink
from retrail.sim.robot import SimRobot

SCAN_BEARINGS = np.linspace(-np.pi, np.pi, 90, endpoint=False)
SCAN_RANGE_M = 5.0


class Body(Protocol):
    """What a server passes a client's words on to."""

    def send(self, command: Command) -> None: ...

    def report(self, status: dict[str, str]) -> None: ...


class Server(Protocol):
    url: str  # by which retrail reaches it

    def publish(self, frame: Frame, camera: Camera, velocity: Command) -> None:
        """Send out a frame that has just been taken."""

    def close(self) -> None: ...


def open_server(robot: Robot, body: Body, scan: Callable[[tuple[float, float, float]], np.ndarray]) -> Server:
    """The far end of `robot`'s link. `scan` gives the ranges at SCAN_BEARINGS from a pose on the body."""
    if robot.scheme in ("ros1", "ros2"):
        from retrail.sim.serve_ros import RosServer

        return RosServer(robot, body, scan)
    if robot.scheme == "mavlink":
        require_extra("mavlink", "pymavlink")
        from retrail.sim.serve_mavlink import MavlinkServer

        return MavlinkServer(robot, body)
    raise BadInput(f"The simulator cannot be served on {robot.scheme}:. Give ros1:, ros2: or mavlink:udpin:ADDRESS.")


def serve(sim: SimLink, server: Server, on_frame: Callable[[], None]) -> None:
    """Publish a real-time simulator's frames until interrupted."""
    while True:
        if frame := sim.observe(1.0):
            server.publish(frame, sim.camera, sim.command)
            on_frame()


def laser_ranges(robot: SimRobot | SimDrone, mount: tuple[float, float, float]) -> np.ndarray:
    x, y, yaw = compose(robot.pose, mount)
    return robot.scene.plan.ranges((x, y), yaw + SCAN_BEARINGS, 2 * SCAN_RANGE_M)
