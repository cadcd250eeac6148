"""A ROS 1 robot made of plain rospy, run under the system's Python. It obeys and answers as rigs.py describes."""

import json
import math
import sys

import rospy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import Bool, String

WIDTH, HEIGHT, STEP = 35, 24, 112
settings = {"camera": 1.0, "range": 5.0}


def say(line):
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def publish(event):
    header = rospy.Header(stamp=rospy.Time.now())
    odometry = Odometry(header=header)
    pose = odometry.pose.pose
    pose.position.x, pose.position.y, pose.orientation.z, pose.orientation.w = 1, 2, math.sin(0.25), math.cos(0.25)
    odometries.publish(odometry)
    scans.publish(LaserScan(header, -math.pi, math.pi / 2, math.pi / 2, 0, 0, 0.1, 9, [5, 5, settings["range"], 5], []))
    if settings["camera"]:
        green = header.stamp.nsecs // 10**7
        rows = [
            b"".join(bytes([0, green, 255] if x < 17 and y < 12 else [255, green, 0]) for x in range(WIDTH))
            for y in range(HEIGHT)
        ]
        images.publish(Image(header, HEIGHT, WIDTH, "bgr8", 0, STEP, b"".join(row.ljust(STEP) for row in rows)))


def obey(twist):
    say(json.dumps({"command": [twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z]}))


rospy.init_node("robot", disable_signals=True)
images = rospy.Publisher("camera/image_raw", Image, queue_size=1)
odometries = rospy.Publisher("odom", Odometry, queue_size=1)
scans = rospy.Publisher("scan", LaserScan, queue_size=1)
stops = rospy.Publisher("stop", Bool, queue_size=1, latch=True)
lens = rospy.Publisher("camera/camera_info", CameraInfo, queue_size=1, latch=True)
lens.publish(CameraInfo(height=HEIGHT, width=WIDTH, K=[17.5, 0, 17, 0, 17.5, 11.5, 0, 0, 1]))
rospy.Subscriber("cmd_vel", Twist, obey, tcp_nodelay=True)
rospy.Subscriber("retrail/status", String, lambda status: say(status.data))
rospy.Timer(rospy.Duration(0.05), publish)
for order in sys.stdin:
    name, value = order.split()
    settings[name] = float(value)
    if name == "stop":
        stops.publish(Bool(value == "1"))
