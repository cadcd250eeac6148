import math

import pytest

from retrail import BadInput, Camera, Vehicle
from retrail.cli.links import connect, robot_from
from retrail.drive import Guards, Robot

FILE = """
[link]
url = "ros2:"
image = "/front/image"
stamped = true

[camera]
fov_deg = 70
height_m = 0.3

[vehicle]
max_speed = 0.25

[guards]
blocked_s = inf
"""
LENS = """
image_width: 640
image_height: 480
camera_matrix: {data: [320, 0, 319.5, 0, 320, 239.5, 0, 0, 1]}
distortion_coefficients: {data: [0, 0, 0, 0, 0]}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "robot.toml").write_text(FILE)
    return tmp_path / "robot.toml"


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_a_file_is_read_and_written_back(path, saved):
    path.write_bytes(saved.encode())
    robot = Robot.load(path)
    assert (robot.url, robot.options) == ("ros2:", {"image": "/front/image", "stamped": True})
    assert (robot.vehicle, robot.guards) == (Vehicle(max_speed=0.25), Guards(blocked_s=math.inf))
    assert robot.camera.over(Camera(fov_deg=100, pitch_deg=5)) == Camera(70, 0.3, 5)
    robot.save(path)
    assert Robot.load(path) == robot


def test_flags_override_the_file_and_another_link_keeps_the_body(path):
    robot = robot_from("ros2:?image=rear%2Fimage", path, height=0.5, speed=0.1)
    assert robot.options == {"image": "rear/image", "stamped": True}
    assert (robot.camera.fov_deg, robot.camera.height_m, robot.vehicle.max_speed) == (70, 0.5, 0.1)
    rehearsal = robot_from("sim:", path)
    assert (rehearsal.options, rehearsal.vehicle.max_speed) == ({}, 0.25)


def test_a_calibration_is_found_beside_the_file_and_a_flag_replaces_it(path):
    path.with_name("lens.yaml").write_text(LENS)
    path.write_text(FILE.replace("fov_deg = 70", 'calibration = "lens.yaml"'))
    assert Robot.load(path).camera.over(Camera()).fov_deg == pytest.approx(90, abs=0.5)
    assert robot_from(None, path, fov=60).camera.over(Camera()) == Camera(60, 0.3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("max_speed", "max_sped", "Did you mean max_speed"),
        ("[vehicle]", "[vehicel]", "Did you mean vehicle"),
        ("0.25", "0,25", "line 12"),
        ("0.25", '"slow"', "Give a number"),
        ("0.25", "true", "Give a number"),
        ("0.25", "9" * 400, "Give a number"),
        ("fov_deg = 70", 'calibration = "~lens.yaml"', "~lens.yaml"),
        ("0.25", "nan", "max_speed is nan"),
        ("0.3", "30", r"\[camera\].*in metres"),
        ("[link]", "format_version = 2\n[link]", "Upgrade retrail"),
        ("[link]", "#" * 30_000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(path, old, new, cause):
    path.write_text(FILE.replace(old, new))
    with pytest.raises(BadInput, match=cause):
        Robot.load(path)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (None, "No robot is named"),
        ("ros3:", "not a link"),
        ("ros2:?comand=x", "Did you mean command"),
        ("ros2:?image=a b", "not a ROS name"),
        ("ros2:?domain=999", "ROS domain"),
        ("ros2:robot1", "takes no address"),
        ("ros2:?stamped=maybe", "true or false"),
        ("sim:?length=0", "length is 0"),
        ("sim:?scene=missing.glb", "missing.glb"),
        ("python:missing.py", "no Python file"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause(url, cause):
    with pytest.raises(BadInput, match=cause):
        connect(robot_from(url, None))
