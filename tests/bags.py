"""Small ROS bags for tests."""

from footage import numbered
from rosbags import rosbag1, rosbag2

from retrail import Camera, Command
from retrail.recordings import ros_messages as ros

START_S = 1_700_000_000.0
KINDS = [
    "ros1",
    "ros1-bz2",
    "ros1-lz4",
    "sqlite3",
    "sqlite3-file",
    "sqlite3-message",
    "mcap",
    "mcap-storage",
    "mcap-file",
]


def drive(messages, numbers=range(20), stamp=lambda time_s: time_s, camera="/camera/image_raw"):
    """(record time, topic, message) of a robot at 1 m/s and 2 rad/s, whose answer to picture n is a turn of n / 100.

    Pictures take 40 ms to reach the recorder, and odometry is measured between them.
    """
    for number in numbers:
        time_s = START_S + number / 10
        for odometry_s in (time_s - 0.03, time_s + 0.02):
            pose = (odometry_s - START_S, 0.0, 2 * (odometry_s - START_S))
            yield odometry_s, "/odom", messages.odometry(pose, odometry_s)
        yield time_s + 0.03, "/camera/camera_info", messages.camera_info(Camera(fov_deg=70).lens(128, 96), time_s)
        yield time_s + 0.04, camera, messages.image(numbered(number), stamp(time_s))
        yield time_s + 0.06, "/cmd_vel", messages.twist(Command(vx=1.0, yaw_rate=number / 100))


def write_bag(path, entries, kind="mcap"):
    storage, _, compression = kind.partition("-")
    messages = ros.ros1() if storage == "ros1" else ros.ros2()
    if storage == "ros1":
        path = path.with_suffix(".bag")
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for time_s, topic, message in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=messages.store)
            writer.write(connections[topic], round(time_s * 1e9), messages.encode(message))
    return path
