"""A link for a JetBot-like robot: one camera, and two motors that each take a power from -1 to 1.

retrail check --link python:two_motor_robot.py --fov 130 --height 0.11 --speed 0.2 --move
"""

from typing import Any

from retrail import Command
from retrail.drive import CameraLink, Robot

TRACK_M = 0.11  # between the wheels
FULL_POWER_SPEED = 0.6  # m/s; time the robot over a metre to find it
CSI_CAMERA = "gst:nvarguscamerasrc ! nvvidconv ! video/x-raw,width=640,height=480"


class TwoMotorRobot(CameraLink):
    def __init__(self, camera: str, motors: Any) -> None:
        super().__init__(camera)
        self.motors = motors

    def send(self, command: Command) -> None:
        left = command.vx - command.yaw_rate * TRACK_M / 2
        right = command.vx + command.yaw_rate * TRACK_M / 2
        full = max(FULL_POWER_SPEED, abs(left), abs(right))  # scaling both wheels alike keeps the curve
        self.motors.set_motors(left / full, right / full)


def connect(robot: Robot) -> TwoMotorRobot:
    import jetbot

    return TwoMotorRobot(robot.options.get("camera", CSI_CAMERA), jetbot.Robot())
