"""From a robot's URL to its open link."""

import runpy
from pathlib import Path

from retrail.core.errors import BadInput, require_extra
from retrail.drive.link import Link
from retrail.drive.robot import Robot
from retrail.drive.settings import settings_from


def open_link(robot: Robot) -> Link:
    """Open any link but the simulator's."""
    where = f"the options of {robot.scheme}:"
    if robot.scheme in ("ros1", "ros2"):
        from retrail.drive.links.ros_link import RosLink, open_bus
        from retrail.drive.links.ros_topics import RosOptions

        topics = settings_from(RosOptions, robot.options, where)
        return RosLink(open_bus(robot.scheme, robot.address, topics), topics, robot.vehicle)
    if robot.scheme == "mavlink":
        require_extra("mavlink", "pymavlink")
        from retrail.drive.links.mavlink import MavlinkLink, MavlinkOptions

        return MavlinkLink(robot.address, settings_from(MavlinkOptions, robot.options, where))
    if robot.scheme == "python":
        return _users_link(robot.folder / robot.address, robot)
    if robot.scheme == "sim":
        raise BadInput("open_link leaves out the simulator. Open sim: with retrail.sim.link.open_sim(robot).")
    raise BadInput(
        f"{robot.scheme!r} is not a link. Give sim:, ros1:, ros2:, mavlink:udpin:127.0.0.1:14550 or python:FILE.py"
    )


def _users_link(path: Path, robot: Robot) -> Link:
    mend = "Give a Python file that defines connect(robot) and returns a Link, as examples/two_motor_robot.py does."
    if not path.is_file() or path.suffix != ".py":
        raise BadInput(f"There is no Python file at {path}. {mend}")
    if (connect := runpy.run_path(str(path)).get("connect")) is None:
        raise BadInput(f"{path} has no function connect. {mend}")
    return connect(robot)
