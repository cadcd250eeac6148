"""What must hold for any input. Every draw is seeded, so a run never differs from the last."""

import csv
import math

import numpy as np
import pytest
from bags import KINDS as BAG_KINDS
from bags import START_S, write_bag
from footage import number_of, numbered
from fuzz import Fuzzer
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sample_inputs import KINDS, pictures

from retrail import Calibration, Camera, Command, Frame, Route, Vehicle, open_recording
from retrail.core.geometry import arc, between, compose, to_body, to_world, wrap
from retrail.core.pictures import encode_jpeg
from retrail.drive import Robot
from retrail.drive.robot import CameraSettings
from retrail.recordings import ros_messages as ros
from retrail.recordings.picture_files import files_in
from retrail.recordings.recorder import Recorder
from retrail.route.route import KeyFrame, Weakness


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def within(bound):
    return st.floats(-bound, bound)


def in_thousandths(bound):
    return st.integers(-1000 * bound, 1000 * bound).map(lambda count: count / 1000)


POSES = st.tuples(within(1000), within(1000), within(20))
CAMERAS = st.builds(Camera, st.none() | st.floats(20, 170), st.none() | st.floats(0.03, 10), within(45), within(3))
VEHICLES = st.builds(Vehicle, st.floats(0.01, 30), st.floats(0.01, 20), st.floats(0.01, 3), st.floats(0, 20))


def assert_same_pose(a, b):
    np.testing.assert_allclose([a[0] - b[0], a[1] - b[1], wrap(a[2] - b[2])], 0, atol=1e-6)


@seeded(60)
@given(POSES, POSES, POSES)
def test_poses_act_on_points_as_complex_numbers_do(a, b, c):
    point = complex(*a[:2]) + np.exp(1j * a[2]) * complex(*b[:2])

    assert_same_pose(compose(a, b), (point.real, point.imag, a[2] + b[2]))
    assert_same_pose(between(a, (point.real, point.imag, a[2] + b[2])), b)
    assert_same_pose(compose(compose(a, b), c), compose(a, compose(b, c)))
    np.testing.assert_allclose(to_world(a, np.array(b[:2])), (point.real, point.imag), atol=1e-6)
    np.testing.assert_allclose(to_body(a, np.array([point.real, point.imag])), b[:2], atol=1e-6)


@seeded(60)
@given(within(50), within(7), st.floats(0, 1))
def test_two_parts_of_an_arc_make_the_whole(distance, turn, share):
    parts = arc(share * distance, share * turn), arc((1 - share) * distance, (1 - share) * turn)

    assert_same_pose(compose(*parts), arc(distance, turn))


@seeded(40)
@given(st.floats(21, 165), st.integers(16, 4000), st.integers(16, 4000), within(1))
def test_a_lens_puts_a_bearing_where_its_tangent_says_at_any_size(fov_deg, width, height, across):
    bearing = across * math.radians(fov_deg / 2)
    lens = Camera(fov_deg=fov_deg).lens(width, height)
    doubled = Calibration(2 * width, 2 * height, 2 * lens.fx, 2 * lens.fy, width - 0.5, height - 0.5)
    ray = np.array([[math.cos(bearing), math.sin(bearing), 0]])

    column, row = Camera(calibration=doubled).lens(width, height).project(ray)[0]

    share = math.tan(bearing) / math.tan(math.radians(fov_deg / 2))
    assert (column, row) == pytest.approx((width / 2 * (1 - share) - 0.5, height / 2 - 0.5), abs=1e-6)


@seeded(60)
@given(VEHICLES, st.builds(Command, *[within(100)] * 4))
def test_a_limited_command_is_possible_and_keeps_its_direction(vehicle, command):
    limited = vehicle.limit(command)

    assert abs(limited.vx) <= vehicle.max_speed and abs(limited.yaw_rate) <= vehicle.max_yaw_rate
    assert abs(limited.yaw_rate) * vehicle.min_turn_radius_m <= abs(limited.vx) + 1e-9
    assert limited.vx * command.vx >= 0 and limited.yaw_rate * command.yaw_rate >= 0
    assert vehicle.limit(limited) == limited


@st.composite
def routes(draw):
    errors, jpeg = st.tuples(st.floats(0, 10), st.floats(0, 3)), st.just(encode_jpeg(numbered(0)))
    fields = jpeg, st.integers(0, 10**9), within(2e9), POSES, errors, st.booleans(), st.floats(0, 1)
    keys = draw(st.lists(st.builds(KeyFrame, *fields), min_size=2, max_size=6))
    places = st.integers(0, len(keys) - 1)
    weaknesses = draw(st.lists(st.builds(Weakness, st.just("dark"), places, places), max_size=2))
    return Route(draw(CAMERAS), (64, 48), tuple(keys), draw(st.dictionaries(st.text(), places)), tuple(weaknesses))


@seeded(30)
@given(route=routes())
def test_any_route_is_saved_exactly(tmp_path_factory, route):
    route.save(path := tmp_path_factory.getbasetemp() / "any.route")

    assert Route.load(path) == route


@seeded(20)
@given(camera=CAMERAS, vehicle=VEHICLES, topic=st.text())
def test_any_robot_is_saved_exactly(tmp_path_factory, camera, vehicle, topic):
    lens, folder = CameraSettings(camera.fov_deg, camera.height_m), tmp_path_factory.getbasetemp()
    (robot := Robot("ros2:", {"image": topic}, lens, vehicle, folder=folder)).save(folder / "any.toml")

    assert Robot.load(folder / "any.toml") == robot


@seeded(15)
@given(camera=CAMERAS, moments=st.lists(st.tuples(st.floats(0.001, 9), POSES, within(9)), min_size=1, max_size=6))
def test_any_drive_is_recorded_as_it_was(tmp_path_factory, camera, moments):
    times_s, path = np.cumsum([step_s for step_s, _, _ in moments]), tmp_path_factory.mktemp("drive") / "a.mcap"
    with Recorder(path, camera) as recorder:
        for number, (_, pose, turn) in enumerate(moments):
            recorder.add(Frame(numbered(number), times_s[number], pose), Command(yaw_rate=turn))

    samples = list((recording := open_recording(path)).samples())

    assert recording.camera == camera
    assert [sample.frame.time_s for sample in samples] == pytest.approx(times_s)
    for number, (sample, (_, pose, turn)) in enumerate(zip(samples, moments, strict=True)):
        assert (number_of(sample.frame.image), sample.turn) == (number, turn)
        assert_same_pose(sample.frame.odometry, pose)


@seeded(20)
@given(kind=st.sampled_from(BAG_KINDS), width=st.integers(16, 40), padding=st.integers(0, 9), red_first=st.booleans())
def test_any_raw_picture_comes_out_of_any_bag_unchanged(tmp_path_factory, kind, width, padding, red_first):
    image = np.random.default_rng(width).integers(0, 256, (17, width, 3), np.uint8)
    message = (ros.ros1() if kind.startswith("ros1") else ros.ros2()).image(image, START_S)
    rows = np.pad((image if red_first else image[..., ::-1]).reshape(17, -1), ((0, 0), (0, padding)))
    message.encoding, message.step, message.data = "rgb8" if red_first else "bgr8", rows.shape[1], rows.ravel()

    (frame,) = open_recording(write_bag(tmp_path_factory.mktemp("bag") / "a", [(START_S, "/image", message)], kind))

    np.testing.assert_array_equal(frame.image, image)


@seeded(40)
@given(
    commands=st.lists(st.tuples(in_thousandths(5), in_thousandths(5)), min_size=1, max_size=6),
    order=st.permutations(range(3)),
    marks=st.sampled_from([",.", ",,", ";.", ";,", "\t.", "\t,"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_table_reads_the_same_in_any_dialect(tmp_path_factory, commands, order, marks, line_end, quoting, encoding):
    folder = pictures(tmp_path_factory.mktemp("log"), [f"{number}.jpg" for number in range(len(commands))])
    rows = [[f"{n}.jpg", *(str(value).replace(".", marks[1]) for value in pair)] for n, pair in enumerate(commands)]
    with (folder / "log.csv").open("w", encoding=encoding, newline="") as file:
        table = csv.writer(file, delimiter=marks[0], lineterminator=line_end, quoting=quoting)
        table.writerows([row[place] for place in order] for row in [["image", "linear", "angular"], *rows])

    read = [(number_of(s.frame.image), s.command.vx, s.turn) for s in open_recording(folder).samples()]

    assert read == [(number, *pair) for number, pair in enumerate(commands)]


@seeded(20)
@given(numbers=st.sets(st.integers(0, 10**19), min_size=2, max_size=8), digits=st.integers(1, 8))
def test_pictures_are_ordered_by_their_numbers(tmp_path_factory, numbers, digits):
    folder, names = tmp_path_factory.mktemp("walk"), [f"cam2_{number:0{digits}}.jpg" for number in sorted(numbers)]
    for name in names:
        (folder / name).touch()

    assert [file.name for file in files_in(folder)] == names


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "video"])  # its bytes vary with the machine
def test_damaged_input_gives_a_result_or_bad_input(tmp_path, kind):
    fuzzer = Fuzzer(kind, tmp_path)
    for seed in range(8 if kind in ("mesh", "map") else 25):
        with fuzzer.case(seed) as (_, accepted):
            accepted()  # anything else is raised
