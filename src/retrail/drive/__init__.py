"""The one loop that joins any pilot to any link, and owns timing, limits and stopping."""

from retrail.drive.control import Control, Mode
from retrail.drive.guards import Guards
from retrail.drive.link import Link, LinkError
from retrail.drive.loop import drive
from retrail.drive.result import Outcome, Result, Tick

__all__ = ["Control", "Guards", "Link", "LinkError", "Mode", "Outcome", "Result", "Tick", "drive"]
