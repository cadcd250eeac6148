"""How a drone is flown unless its user says otherwise, from the command line or the cockpit."""

import math

from retrail.core.camera import Camera
from retrail.drive.robot import Robot

USUAL_HEIGHT_M, USUAL_RADIUS_M, USUAL_FLIGHT_S = 1.0, 10.0, 120.0


def may_fly(robot: Robot) -> bool:
    return robot.scheme == "mavlink" or str(robot.options.get("drone")).lower() == "true"


def usual_radius_m(robot: Robot) -> float:
    return math.inf if robot.scheme == "sim" else USUAL_RADIUS_M


def at_flying_height(camera: Camera) -> Camera:
    return camera.overridden(height_m=camera.height_m or USUAL_HEIGHT_M)
