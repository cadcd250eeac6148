"""Files that a released retrail wrote, which every later one must open whole. Never write them again."""

import lzma
from pathlib import Path

import numpy as np
import pytest
from footage import number_of
from PIL import Image
from routes import CAMERA, across_the_hall

from retrail import Calibration, Camera, Command, Frame, LanePilot, Status, Vehicle, open_recording, teach
from retrail.drive import Guards, Robot
from retrail.route.matcher import Matcher

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["recording_1.mcap", "export_1"])
def test_a_recording_of_format_1_opens_whole(name):
    recording = open_recording(RELEASED / name)
    frames = list(recording)

    lens = Calibration(64, 48, 40, 41, 31.5, 23.5, "plumb_bob", (-0.1, 0.01, 0, 0, 0))
    assert recording.camera == Camera(None, 0.3, 5, 0.1, lens)
    assert [number_of(frame.image) for frame in frames] == [0, 10, 20, 30]
    assert [frame.time_s for frame in frames] == pytest.approx([100, 100.1, 100.2, 100.3])
    np.testing.assert_allclose([frame.odometry for frame in frames], [(n / 20, 1, -n / 5) for n in range(4)], atol=1e-6)
    assert [(sample.command, sample.takeover) for sample in recording.samples()] == [
        (Command(vx=0.5, yaw_rate=n / 10), n == 2) for n in range(3)
    ]


def test_a_lane_model_of_format_1_steers_as_it_did(tmp_path):
    (model := tmp_path / "lane.onnx").write_bytes(lzma.decompress((RELEASED / "lane_1.onnx.xz").read_bytes()))

    step = LanePilot(model, Vehicle()).step(Frame(np.array(Image.open(RELEASED / "lane_view.png")), 0))

    assert step.status is Status.DRIVING
    assert (step.command.vx, step.command.yaw_rate) == pytest.approx((0.3, 0.233), abs=0.01)


def test_a_matcher_of_layout_2_still_measures_a_route():
    taught = across_the_hall()

    route = teach(taught.frames[:40], CAMERA, matcher=Matcher(RELEASED / "matcher_layout_2.onnx"))

    assert route.length_m == pytest.approx(np.linalg.norm(taught.poses[39, :2] - taught.poses[0, :2]), rel=0.25)


def test_a_robot_file_of_format_1_opens_whole():
    robot = Robot.load(RELEASED / "robot_1.toml")

    assert (robot.url, robot.options) == ("ros2:", {"image": "/camera/image_raw/compressed"})
    assert robot.camera.over(Camera()) == Camera(80, 0.25, 5, 0.1)
    assert (robot.vehicle, robot.guards) == (Vehicle(0.4, 1.2, 0.25, 0.5, True), Guards(blocked_s=300))
