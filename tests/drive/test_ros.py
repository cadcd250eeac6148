import json
import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from drive.rigs import Steady, eventually, open_rig

from retrail import BadInput, Command, Vehicle
from retrail.bench.link_network import free_port, missing_for
from retrail.cli import main
from retrail.core.pilot import STOP
from retrail.drive import Guards, LinkError, Robot, drive, wait_for_camera
from retrail.drive.links import ros_link
from retrail.drive.links.bus import Delivery, Graph
from retrail.drive.links.laser import obstacle_m, scan_points
from retrail.drive.links.opening import open_link
from retrail.drive.links.ros_topics import CLOCK, LASER_SCAN, RosOptions, suggested_topics
from retrail.recordings import ros_messages as ros
from retrail.sim.serve_ros import RosServer

AHEAD = Command(0.3)
PICTURE = np.zeros((16, 16, 3), np.uint8)


@pytest.fixture(params=["ros1", "cyclonedds", "rclpy"])
def rig(request):
    with open_rig(request.param, request.config.cache) as opened:
        yield opened


def test_calibration_vetoes_and_status_with_a_real_peer(rig):
    rig.order("stop 1")  # latched before the link exists
    with rig.link("image=camera/image_raw&stop=stop&scan=scan") as link:
        assert eventually(lambda: link.camera.fov_deg) == pytest.approx(90, abs=0.5)
        eventually(lambda: "says stop" in link.veto(AHEAD), lambda: link.observe(0.1))
        rig.order("stop 0")
        rig.order("range 0.3")
        eventually(lambda: "0.30 m" in link.veto(AHEAD))
        eventually(lambda: not link.veto(Command(-0.3)))
        rig.order("range 5")
        assert not rig.commands
        assert drive(link, Steady(lambda: rig.statuses and rig.commands), Vehicle(), Guards(run_s=20)).arrived
    eventually(lambda: rig.statuses[-1].get("ended"))
    assert (rig.statuses[0]["status"], rig.statuses[-1]["status"]) == ("driving", "arrived")


def test_check_names_what_is_missing_writes_the_file_and_moves_nothing(request, tmp_path, capsys):
    with open_rig("cyclonedds", request.config.cache) as rig, pytest.raises(SystemExit, match="1"):
        main(["check", "--link", rig.url, "-o", str(tmp_path / "robot.toml"), "--json"])
    report, robot = json.loads(capsys.readouterr().out), Robot.load(tmp_path / "robot.toml")
    said = {found["text"]: found["verdict"] for found in report["findings"]}
    assert said["The camera's height is unknown. Measure it from the floor, and give --height M."] == "problem"
    assert any("reads TwistStamped" in text for text in said)
    assert (report["width"], report["odometry"], rig.commands) == (35, True, [])
    assert robot.options["image"].endswith("/camera/image_raw")


def test_the_ros1_relay_stops_the_robot_when_retrail_is_killed(request):
    program = """
import sys
from retrail import Command
from retrail.drive import Robot
from retrail.drive.links.opening import open_link
link = open_link(Robot().at("ros1:"))
while True:
    link.observe(0.05)
    link.send(Command(0.3))
"""
    with open_rig("ros1", request.config.cache) as rig, subprocess.Popen([sys.executable, "-c", program]) as driver:
        try:
            eventually(lambda: rig.commands and rig.commands[-1] == AHEAD)
        finally:
            driver.kill()
        eventually(lambda: rig.commands[-1] == STOP)


def test_the_ros1_relay_carries_the_last_zero_when_sigterm_reaches_it_too(request):
    with open_rig("ros1", request.config.cache) as rig, rig.link("image=camera/image_raw") as link:
        rig.hears(link, AHEAD)
        link.bus.relay.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            link.bus.relay.wait(0.2)
        link.send(STOP)
        eventually(lambda: rig.commands[-1] == STOP)


@pytest.mark.skipif(bool(missing_for("ros1")), reason="needs ROS 1")
def test_a_missing_master_or_ros_python_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    nobody = f"ros1:http://127.0.0.1:{free_port()}"
    for url, cause in ((nobody, "Start roscore"), (f"{nobody}?python={sys.executable}", "cannot import ROS 1")):
        with pytest.raises(LinkError, match=cause), open_link(Robot().at(url)) as link:
            wait_for_camera(link, 20)


def test_the_simulator_refuses_to_share_a_topic_with_a_real_base(request):
    with open_rig("ros1", request.config.cache) as rig, rig.link("image=camera/image_raw") as link:
        eventually(lambda: link.command_type, lambda: link.observe(0.1))
        with pytest.raises(BadInput, match="already reads /cmd_vel"):
            RosServer(Robot().at(rig.url), rig, None)


class LoopBus:
    """A bus with no network, for the rules that do not depend on one."""

    messages, description, discovery_s = ros.ros2(), "DDS domain 7", 0

    def __init__(self, written, read):
        self.topics = Graph(*({name: {kind} for name, kind in side.items()} for side in (written, read)))
        self.receivers, self.deliveries, self.advertised, self.published = {}, {}, {}, []

    def graph(self):
        return self.topics

    def subscribe(self, topic, type_name, receive, delivery):
        self.receivers[topic], self.deliveries[topic] = receive, delivery

    def advertise(self, topic, type_name):
        self.advertised[topic] = type_name

    def publish(self, topic, data):
        self.published.append(self.messages.decode(data, self.advertised[topic]))

    def hear(self, topic, message):
        self.receivers[topic](self.messages.encode(message))


def looped(written=None, read=None, **options):
    bus = LoopBus({"/cam/image": ros.IMAGE} if written is None else written, read or {})
    link = ros_link.RosLink(bus, RosOptions(**options), Vehicle())
    link.observe(0)
    return bus, link


@pytest.fixture
def no_namespace(monkeypatch):
    monkeypatch.delenv("ROS_NAMESPACE", raising=False)


@pytest.mark.usefixtures("no_namespace")
class TestRules:
    def test_compressed_is_preferred_and_depth_ignored(self):
        topics = {"/cam/image": ros.IMAGE, "/cam/image/compressed": ros.COMPRESSED_IMAGE, "/cam/depth/image": ros.IMAGE}
        assert looped(topics)[1].image_topic == "/cam/image/compressed"

    def test_raw_pictures_are_read_reliably_only_where_the_camera_offers_that(self):
        assert looped()[0].deliveries["/cam/image"] is Delivery.RELIABLE
        bus = LoopBus({"/cam/image": ros.IMAGE}, {})
        bus.topics.best_effort.add("/cam/image")
        ros_link.RosLink(bus, RosOptions(), Vehicle()).observe(0)
        assert bus.deliveries["/cam/image"] is Delivery.BEST_EFFORT

    def test_two_cameras_are_never_chosen_between(self):
        topics = {"/front/image": ros.IMAGE, "/rear/image": ros.IMAGE}
        with pytest.raises(LinkError, match="/front/image, /rear/image"):
            looped(topics)
        assert looped(topics, namespace="rear")[1].image_topic == "/rear/image"

    def test_silence_is_explained_with_the_domain_and_the_writers(self):
        cause = looped(image="/camera/image")[1].why_no_frames()
        assert all(part in cause for part in ("/camera/image", "domain 7", "/cam/image (sensor_msgs/msg/Image)"))

    def test_a_base_on_another_topic_is_suggested_but_never_driven(self):
        bus, link = looped(read={"/other/cmd_vel": ros.TWIST, "/arm/twist": ros.TWIST_STAMPED})
        link.send(AHEAD)
        assert not bus.published
        assert "/other/cmd_vel" in link.veto(AHEAD)
        assert suggested_topics(bus.topics, RosOptions()) == {"command": "/other/cmd_vel"}

    def test_simulated_time_stamps_commands_and_unstamped_pictures(self):
        bus, link = looped(read={"/cmd_vel": ros.TWIST_STAMPED})
        bus.hear("/clock", bus.messages.make(CLOCK, bus.messages.header(12.5).stamp))
        bus.hear("/cam/image", bus.messages.image(PICTURE, 0))
        link.send(AHEAD)
        assert ros.stamp_of(bus.published[0]) == 12.5
        assert 11 < link.observe(0).time_s <= 12.5

    def test_odometry_is_carried_to_the_pictures_moment_and_dropped_when_old(self):
        bus, link = looped()
        for time_s, y in ((100.0, 0.0), (100.2, 9.0)):
            bus.hear("/odom", bus.messages.odometry((0, y, math.pi / 2), time_s, Command(0.5)))
        bus.hear("/cam/image", bus.messages.image(PICTURE, 100.1))
        assert link.observe(0).odometry == pytest.approx((0, 0.05, math.pi / 2))
        bus.hear("/cam/image", bus.messages.image(PICTURE, 101))
        assert link.observe(0).odometry is None

    def test_a_joysticks_commands_are_overheard(self):
        bus, link = looped(read={"/cmd_vel": ros.TWIST})
        assert link.overheard() is None
        bus.hear("/cmd_vel", bus.messages.twist(AHEAD))
        assert link.overheard() == AHEAD

    def test_motion_waits_for_a_latched_stop_to_be_heard(self, monkeypatch):
        monkeypatch.setattr(ros_link, "LATCH_S", 60)
        bus, link = looped(read={"/cmd_vel": ros.TWIST}, stop="stop")
        assert link.veto(AHEAD)
        bus.hear("/stop", bus.messages.make(ros.BOOL, False))
        assert not link.veto(AHEAD)

    def test_a_laser_that_is_named_but_silent_forbids_motion(self):
        assert "silent" in looped(read={"/cmd_vel": ros.TWIST}, scan="scan")[1].veto(AHEAD)

    @pytest.mark.parametrize(("reading", "forbidden"), [(math.nan, True), (math.inf, False)])
    def test_a_laser_that_only_errs_forbids_motion_but_one_in_the_open_does_not(self, reading, forbidden):
        bus, link = looped(read={"/cmd_vel": ros.TWIST}, scan="scan")
        ranges = np.full(4, reading, np.float32)
        bus.hear(
            "/scan", bus.messages.make(LASER_SCAN, bus.messages.header(0), 0, 4.7, 1.57, 0, 0.1, 0.1, 9, ranges, ranges)
        )
        assert bool(link.veto(AHEAD)) == forbidden


@pytest.mark.parametrize(
    ("ranges", "yaw", "command", "expected"),
    [
        ([0.4, 5, 5, 5], 0, AHEAD, 0.4),
        ([0.4, 5, 5, 5], 0, Command(0.1), None),
        ([0.4, 5, 5, 5], 0, Command(yaw_rate=1), None),
        ([0.4, 5, 5, 5], math.pi, AHEAD, None),
        ([5, 5, 0.4, 5], math.pi, AHEAD, 0.4),
        ([5, 0.25, 5, 5], 0, AHEAD, None),
        ([5, 0.25, 5, 5], 0, Command(vy=0.3), 0.25),
        ([0, math.nan, math.inf, 5], 0, AHEAD, None),
        ([-math.inf, 5, 5, 5], 0, AHEAD, 0.1),
    ],
)
def test_the_laser_forbids_only_motion_towards_what_is_near(ranges, yaw, command, expected):
    scan = SimpleNamespace(
        ranges=np.array(ranges), angle_min=0, angle_increment=math.pi / 2, range_min=0.1, range_max=9
    )
    assert obstacle_m(scan_points(scan, (0, 0, yaw)), command, radius_m=0.2) == pytest.approx(expected)
