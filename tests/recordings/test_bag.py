import math
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from bags import KINDS, START_S, drive, write_bag
from footage import number_of, numbered

from retrail import BadInput, open_recording
from retrail.recordings import ros_messages as ros


def turns(recording):
    return [(number_of(sample.frame.image), round(sample.turn * 100)) for sample in recording.samples()]


@pytest.mark.parametrize("kind", KINDS)
def test_a_bag_gives_pictures_odometry_calibration_and_commands(tmp_path, kind):
    messages = ros.ros1() if kind.startswith("ros1") else ros.ros2()
    recording = open_recording(write_bag(tmp_path / "bag", drive(messages), kind))

    for number, frame in enumerate(recording):
        assert (frame.index, number_of(frame.image)) == (number, number)
        assert frame.time_s - START_S == pytest.approx(number / 10, abs=1e-5)
        assert frame.odometry == pytest.approx((number / 10, 0, math.remainder(number / 5, math.tau)), abs=1e-5)
    assert turns(recording) == [(number, number) for number in range(20)]
    assert recording.camera.fov_deg == pytest.approx(70, abs=0.5)
    assert (recording.count, recording.turn_unit, recording.problems) == (20, "rad/s", [])


@pytest.mark.parametrize("stamp", [lambda _: 0, lambda _: START_S, lambda time_s: time_s - 3600])
def test_bad_stamps_fall_back_to_record_time_and_still_pair_rightly(tmp_path, stamp):
    recording = open_recording(write_bag(tmp_path / "bag", drive(ros.ros2(), stamp=stamp)))

    assert turns(recording) == [(number, number) for number in range(20)]
    frame = list(recording)[5]
    assert (frame.time_s - START_S, frame.odometry[0]) == pytest.approx((0.54, 0.54), abs=1e-5)
    assert "record times" in recording.problems[0]


def test_frames_far_from_any_command_or_odometry_get_none(tmp_path):
    entries = drive(ros.ros2(), range(50))
    kept = [entry for entry in entries if "camera" in entry[1] or not 1 < entry[0] - START_S < 4]
    recording = open_recording(write_bag(tmp_path / "bag", kept))

    stretches = {sample.frame.index: sample.stretch for sample in recording.samples()}

    assert not set(range(15, 37)) & set(stretches)
    assert (stretches[0], stretches[9], stretches[40], stretches[49]) == (0, 0, 1, 1)
    assert [frame.odometry is None for frame in recording][5::10] == [False, True, True, True, False]
    assert len(recording.problems) == 2


@pytest.mark.parametrize("kind", ["sqlite3", "mcap"])
def test_parts_are_read_in_order_without_metadata(tmp_path, kind):
    (tmp_path / "crashed").mkdir()
    for part in range(11):
        bag = write_bag(tmp_path / str(part), drive(ros.ros2(), range(2 * part, 2 * part + 2)), kind)
        file = next(bag.glob(f"{part}*"))
        file.rename(tmp_path / "crashed" / f"run_{part}{file.suffix}")
    recording = open_recording(tmp_path / "crashed")

    assert [number_of(frame.image) for frame in recording] == list(range(22))
    assert "no metadata.yaml" in recording.problems[0]
    assert open_recording(tmp_path / "crashed" / f"run_3{file.suffix}").count == 2


def test_a_folder_of_separate_drives_is_not_taken_for_one(tmp_path):
    for name in ("run_1", "run_2"):
        write_bag(tmp_path / name, drive(ros.ros1()), "ros1")
    with pytest.raises(BadInput, match="several drives"):
        open_recording(tmp_path)


def test_a_truncated_database_gives_what_it_has_and_says_so(tmp_path):
    part = next(write_bag(tmp_path / "bag", drive(ros.ros2()), "sqlite3").glob("*.db3"))
    part.write_bytes(part.read_bytes()[: part.stat().st_size * 2 // 3])
    recording = open_recording(tmp_path / "bag")

    numbers = [number_of(frame.image) for frame in recording]

    assert len(numbers) > 5
    assert numbers == list(range(len(numbers)))
    assert "unfinished or damaged" in recording.problems[0]


def test_messages_still_in_the_journal_are_read_and_the_source_is_untouched(tmp_path):
    part = next(write_bag(tmp_path / "live", drive(ros.ros2(), range(3)), "sqlite3").glob("*.db3"))
    with closing(sqlite3.connect(part, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        picture = ros.ros2().encode(ros.ros2().image(numbered(3), START_S + 0.3))
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT id, ?, ? FROM topics WHERE name LIKE '%raw'",
            (round((START_S + 0.34) * 1e9), picture),
        )
        crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed #1")
    before = {file: file.read_bytes() for file in crashed.iterdir()}

    assert [number_of(frame.image) for frame in open_recording(crashed)] == [0, 1, 2, 3]
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


def test_an_unclosed_ros1_bag_is_answered_with_the_mend(tmp_path):
    bag = write_bag(tmp_path / "bag", drive(ros.ros1()), "ros1")
    (tmp_path / "a.bag.active").write_bytes(bag.read_bytes()[:-5000])
    with pytest.raises(BadInput, match="rosbag reindex"):
        open_recording(tmp_path / "a.bag.active")


@pytest.mark.parametrize("kind", ["ros1", "ros1-lz4", "sqlite3", "mcap", "mcap-storage", "mcap-file"])
def test_damage_anywhere_is_survived_or_refused_by_name(tmp_path, kind):
    bag = write_bag(tmp_path / "bag", drive(ros.ros1() if "ros1" in kind else ros.ros2(), range(2)), kind)
    part = bag if bag.is_file() else next(bag.glob("bag*"))
    whole, random, noticed = part.read_bytes(), np.random.default_rng(1), 0
    for place in np.linspace(0, len(whole) - 16, 40).astype(int):
        part.write_bytes(whole[:place] + random.bytes(16) + whole[place + 16 :])
        try:
            recording = open_recording(bag)
            list(recording)
            noticed += bool(recording.problems)
        except BadInput:
            noticed += 1
    assert noticed


def test_an_empty_picture_is_dropped_and_keeps_its_index(tmp_path):
    entries = list(drive(ros.ros2(), range(4)))
    pictures = [message for _, topic, message in entries if topic.endswith("raw")]
    pictures[0].data = pictures[2].data = np.zeros(0, np.uint8)
    recording = open_recording(write_bag(tmp_path / "bag", entries))

    assert [(frame.index, number_of(frame.image)) for frame in recording] == [(1, 1), (3, 3)]
    assert "frame 0, frame 2" in recording.problems[0]


def test_two_cameras_need_a_choice_but_one_camera_under_two_names_does_not(tmp_path):
    messages = ros.ros2()
    twin = [(START_S + 2, "/camera/image_raw/compressed", messages.compressed_image(numbered(0), START_S + 2))]
    rear = [(START_S + 2, "/rear/image_raw", messages.image(numbered(50), START_S + 2, "rear"))]
    assert open_recording(write_bag(tmp_path / "one", [*drive(messages), *twin])).count == 20

    bag = write_bag(tmp_path / "two", [*drive(messages), *rear])

    with pytest.raises(BadInput, match=r"several cameras.*/rear/image_raw.*--topic"):
        list(open_recording(bag))
    with pytest.raises(BadInput, match=r"Choose from.*/rear/image_raw"):
        open_recording(bag, topic="/front")
    chosen = open_recording(bag, topic="rear/image_raw")
    assert [number_of(frame.image) for frame in chosen] == [50]
    assert chosen.camera.fov_deg is None  # the calibration is the other camera's


def test_a_real_ros1_bag(data):
    recording = open_recording(data / "bags/ros1/fiducial_board_611.bag")
    assert [frame.image.shape for frame in recording] == [(720, 1280, 3)]
    assert recording.camera.fov_deg == pytest.approx(53, abs=1)


def test_a_real_bag_with_no_camera_lists_its_topics(data):
    with pytest.raises(BadInput, match=r"no camera topic.*/odom \(237 Odometry\)"):
        list(open_recording(data / "bags/ros2/bag_20260324_194455"))


def test_a_real_bag_with_colour_grey_and_depth_cameras(data):
    bag = data / "bags/ros2/spot_cameras"
    assert open_recording(bag).details["camera_topic"] == "/spot/camera/hand_color/image/compressed"
    assert next(iter(open_recording(bag, topic="/spot/camera/hand_mono/image/compressed"))).image.shape == (171, 224, 3)
    with pytest.raises(BadInput, match="depth"):
        list(open_recording(bag, topic="/spot/depth/frontleft/image/compressed"))


def test_a_packed_part_that_grows_past_belief_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("retrail.recordings.bag_parts._PACKING", 2)
    (tmp_path / "bag.db3.zstd").write_bytes(zstandard.compress(bytes(3 * 2**20)))

    with pytest.raises(BadInput, match="unpacks to over 2 times its size"):
        open_recording(tmp_path / "bag.db3.zstd")
