"""The one loop that joins any pilot to any link, and owns timing, limits and stopping."""

from retrail.drive.control import Control, Mode
from retrail.drive.guards import Guards
from retrail.drive.link import Link, LinkError
from retrail.drive.links.camera_link import CameraLink
from retrail.drive.loop import drive, wait_for_camera
from retrail.drive.result import Outcome, Result, Tick
from retrail.drive.robot import Robot

__all__ = [
    "CameraLink",
    "Control",
    "Guards",
    "Link",
    "LinkError",
    "Mode",
    "Outcome",
    "Result",
    "Robot",
    "Tick",
    "drive",
    "wait_for_camera",
]
