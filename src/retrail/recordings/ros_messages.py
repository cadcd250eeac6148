"""The one conversion between ROS messages and retrail's types, for bags, the recorder and the links.

The `*_of` functions read any object with a message's fields, from ROS 1 or ROS 2. `ros1()` and `ros2()` make messages,
and turn them into the bytes on the wire and back.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from retrail.core.camera import Calibration
from retrail.core.errors import BadInput
from retrail.core.pictures import encode_jpeg
from retrail.core.pilot import STOP, Command
from retrail.recordings.ros_images import picture_of

__all__ = ["Messages", "calibration_of", "command_of", "picture_of", "pose_of", "ros1", "ros2", "stamp_of"]

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"
BOOL = "std_msgs/msg/Bool"
STRING = "std_msgs/msg/String"


def stamp_of(message: Any) -> float:
    """The header's time in seconds; 0 where the sender left it out."""
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def pose_of(odometry: Any) -> tuple[float, float, float]:
    """(x, y, yaw) from an Odometry."""
    position, q = odometry.pose.pose.position, odometry.pose.pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)
    return float(position.x), float(position.y), yaw


def command_of(message: Any) -> Command:
    """The velocity in a Twist or a TwistStamped."""
    twist = getattr(message, "twist", message)
    return Command(float(twist.linear.x), float(twist.linear.y), float(twist.linear.z), float(twist.angular.z))


def calibration_of(info: Any, rectified: bool = False) -> Calibration | None:
    """The lens in a CameraInfo, after its binning and crop; None if uncalibrated. Raises BadInput for nonsense.

    `rectified` is for the pictures of an `image_rect` topic, which have their own matrix and no distortion.
    """
    k, p, d = (info.k, info.p, info.d) if hasattr(info, "k") else (info.K, info.P, info.D)
    if k[0] == 0:
        return None
    fx, cx, fy, cy = map(float, (p[0], p[2], p[5], p[6]) if rectified and p[0] else (k[0], k[2], k[4], k[5]))
    model, distortion = (
        {"fisheye": "equidistant"}.get(info.distortion_model, info.distortion_model),
        list(map(float, d)),
    )
    if rectified or (model != "equidistant" and not any(distortion)):
        model, distortion = "plumb_bob", []
    elif model == "equidistant" and not any(distortion[4:]):
        distortion = [*distortion, 0.0, 0.0, 0.0, 0.0][:4]
    elif model in ("", "plumb_bob", "rational_polynomial") and not any(distortion[8:]):
        distortion = distortion[:8]  # drivers often mislabel these two, and the count tells them apart
        model = "rational_polynomial" if len(distortion) == 8 else "plumb_bob"
    across, down, roi = info.binning_x or 1, info.binning_y or 1, info.roi
    width, height = (roi.width or info.width) // across, (roi.height or info.height) // down
    cx, cy = (cx - roi.x_offset) / across, (cy - roi.y_offset) / down
    return Calibration(width, height, fx / across, fy / down, cx, cy, model, tuple(distortion))


class Messages:
    """The standard messages of one ROS version. Type names are spelt as in ROS 2, such as `sensor_msgs/msg/Image`."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)

    def decode(self, data: bytes | memoryview, type_name: str) -> Any:
        try:
            return (self.store.deserialize_ros1 if self.version == 1 else self.store.deserialize_cdr)(data, type_name)
        except (SerdeError, AssertionError, ValueError, LookupError) as error:
            raise BadInput(f"A message is not a ROS {self.version} {type_name}. Check what publishes it.") from error

    def encode(self, message: Any) -> bytes:
        serialize = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        return bytes(serialize(message, message.__msgtype__))

    def make(self, type_name: str, *fields: Any, **named_fields: Any) -> Any:
        """Any standard message, such as `make(STRING, "driving")`."""
        return self.store.types[type_name](*fields, **named_fields)

    def header(self, time_s: float, frame_id: str = "") -> Any:
        stamp = self.make("builtin_interfaces/msg/Time", *divmod(round(time_s * 1e9), 10**9))
        return self.make("std_msgs/msg/Header", *([0] if self.version == 1 else []), stamp, frame_id)

    def image(self, image: np.ndarray, time_s: float, frame_id: str = "camera") -> Any:
        height, width = image.shape[:2]
        return self.make(IMAGE, self.header(time_s, frame_id), height, width, "rgb8", 0, 3 * width, image.ravel())

    def compressed_image(self, image: np.ndarray, time_s: float, frame_id: str = "camera", quality: int = 90) -> Any:
        data = np.frombuffer(encode_jpeg(image, quality), np.uint8)
        return self.make(COMPRESSED_IMAGE, self.header(time_s, frame_id), "rgb8; jpeg compressed bgr8", data)

    def camera_info(self, lens: Calibration, time_s: float, frame_id: str = "camera") -> Any:
        k = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]], float)
        d = np.array(lens.distortion or (0.0,) * 5, float)
        matrices = d, k.ravel(), np.eye(3).ravel(), np.pad(k, ((0, 0), (0, 1))).ravel()
        whole = self.make("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
        header = self.header(time_s, frame_id)
        return self.make(CAMERA_INFO, header, lens.height, lens.width, lens.model, *matrices, 0, 0, whole)

    def twist(self, command: Command) -> Any:
        linear = self.make("geometry_msgs/msg/Vector3", command.vx, command.vy, command.vz)
        return self.make(TWIST, linear, self.make("geometry_msgs/msg/Vector3", 0.0, 0.0, command.yaw_rate))

    def twist_stamped(self, command: Command, time_s: float, frame_id: str = "base_link") -> Any:
        return self.make(TWIST_STAMPED, self.header(time_s, frame_id), self.twist(command))

    def odometry(self, pose: tuple[float, float, float], time_s: float, velocity: Command = STOP) -> Any:
        x, y, yaw = pose
        facing = self.make("geometry_msgs/msg/Quaternion", 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
        place = self.make("geometry_msgs/msg/Pose", self.make("geometry_msgs/msg/Point", x, y, 0.0), facing)
        return self.make(
            ODOMETRY,
            self.header(time_s, "odom"),
            "base_link",
            self.make("geometry_msgs/msg/PoseWithCovariance", place, np.zeros(36)),
            self.make("geometry_msgs/msg/TwistWithCovariance", self.twist(velocity), np.zeros(36)),
        )


@cache
def ros1() -> Messages:
    return Messages(1)


@cache
def ros2() -> Messages:
    return Messages(2)
