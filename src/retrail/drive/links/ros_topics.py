"""The ROS links' options, and choosing topics among those on the network."""

import os
import re
from dataclasses import dataclass

from retrail.core.errors import BadInput, require_within
from retrail.drive.links.bus import Graph
from retrail.recordings.ros_messages import COMPRESSED_IMAGE, IMAGE, ODOMETRY, TWIST, TWIST_STAMPED

PICTURES, COMMANDS = {IMAGE, COMPRESSED_IMAGE}, {TWIST, TWIST_STAMPED}
LASER_SCAN = "sensor_msgs/msg/LaserScan"
CLOCK = "rosgraph_msgs/msg/Clock"
EXPERT_TOPIC = "retrail/expert"  # where a served simulator tells its expert's commands; no base reads it
_NAME = re.compile(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*/?)?", re.ASCII)


@dataclass(frozen=True)
class RosOptions:
    """Topic names are relative to `namespace` unless they start with a slash. An empty name turns its topic off."""

    namespace: str = ""
    image: str | None = None  # the only camera, if not given
    camera_info: str | None = None  # beside the image, if not given
    odometry: str = "odom"
    command: str = "cmd_vel"
    stamped: bool | None = None  # whichever the base reads, if not given
    status: str = "retrail/status"
    stop: str = ""
    scan: str = ""
    scan_yaw_deg: float = 0.0
    scan_forward_m: float = 0.0
    domain: int | None = None  # ROS 2
    transport: str | None = None  # ROS 2: rclpy or cyclonedds
    python: str = "/usr/bin/python3"  # ROS 1

    def __post_init__(self) -> None:
        for name in ("namespace", "image", "camera_info", "odometry", "command", "status", "stop", "scan"):
            if not _NAME.fullmatch(value := getattr(self, name) or ""):
                raise BadInput(f"{name} is {value!r}, which is not a ROS name. Use letters, digits, _ and /.")
        require_within("scan_yaw_deg", self.scan_yaw_deg, -360, 360, "Give the laser's turn to the left.")
        require_within("scan_forward_m", self.scan_forward_m, -3, 3, "Give metres ahead of the turning centre.")
        if self.transport not in (None, "rclpy", "cyclonedds"):
            raise BadInput(f"transport is {self.transport!r}. Give rclpy or cyclonedds.")

    def absolute(self, name: str) -> str:
        parts = [name] if name.startswith("/") else [self.namespace or os.environ.get("ROS_NAMESPACE", ""), name]
        return "".join(f"/{part.strip('/')}" for part in parts if part.strip("/"))

    def among(self, topics: dict[str, set[str]], types: set[str]) -> list[str]:
        """The topics of these types within the namespace."""
        return sorted(name for name in topics if topics[name] & types and name.startswith(f"{self.absolute('')}/"))


def cameras_in(graph: Graph, options: RosOptions) -> list[str]:
    """One topic for each stream of pictures. Compressed is preferred, since raw pictures do not survive Wi-Fi."""
    names = [name for name in options.among(graph.written, PICTURES) if "depth" not in name.lower()]
    return [name for name in names if f"{name}/compressed" not in names]


def info_topic_of(image_topic: str) -> str:
    return image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def suggested_topics(graph: Graph, options: RosOptions) -> dict[str, str]:
    """Where the usual command or odometry topic is absent and just one other fits, that one."""
    bases = [name for name in options.among(graph.read, COMMANDS) if re.search("cmd_vel|reference", name)]
    fitting = {"command": bases, "odometry": options.among(graph.written, {ODOMETRY})}
    return {
        role: names[0]
        for role, names in fitting.items()
        if len(names) == 1 and getattr(options, role) == getattr(RosOptions, role)
    }


def listing(topics: dict[str, set[str]], names: list[str]) -> str:
    return ", ".join(f"{name} ({' or '.join(sorted(topics[name]))})" for name in names[:12]) or "none"
