import csv
import json

import numpy as np
import pytest
import sample_inputs
from footage import encode_video, number_of, numbered, run_cli
from PIL import Image

from retrail import Camera, Command, Frame, open_recording
from retrail.core.models import WEIGHTS
from retrail.core.pictures import encode_jpeg
from retrail.recordings.recorder import Recorder
from retrail.route.route import KeyFrame, Route

CAMERA = Camera(fov_deg=80, height_m=0.3)


@pytest.fixture
def drive(tmp_path):
    """Nine frames of 0.1 m each: six answered by a left turn, two by a takeover to the right, and the last by none."""
    commands = [Command(vx=1, yaw_rate=0.5)] * 6 + [Command(vx=1, yaw_rate=-0.25)] * 2 + [None]
    with Recorder(tmp_path / "drive.mcap", CAMERA) as recorder:
        for number, command in enumerate(commands):
            recorder.add(Frame(numbered(number), 5 + number / 10, (number / 10, 0, 0)), command, takeover=number > 5)
    return recorder.path


def test_info_on_a_world_gives_its_extents_and_views_of_it(capsys, tmp_path):
    room = sample_inputs.mesh(".obj")(tmp_path)
    code, out, _ = run_cli(capsys, "info", room, "--up", "z", "--scale", 2, "--preview", tmp_path / "room.png")

    assert code == 0 and "8.0 x 6.0 m and 1.4 m high" in out
    assert np.array(Image.open(tmp_path / "room.png")).std() > 10


def test_info_tells_a_calibration_from_a_map(capsys, tmp_path):
    (write,) = sample_inputs.KINDS["calibration"].samples

    assert "81 degrees across" in run_cli(capsys, "info", write(tmp_path))[1]


def test_info_on_a_drive(capsys, drive):
    code, out, _ = run_cli(capsys, "info", drive, "--json")
    about = json.loads(out)
    assert code == 0
    assert (about["frames"], about["fps"], about["odometry_m"], about["takeover_samples"]) == (9, 10, 0.8, 2)
    assert about["turn_mean"] == pytest.approx((6 * 0.5 - 2 * 0.25) / 8)
    text = run_cli(capsys, "info", drive)[1]
    assert "75% left, 0% straight, 25% right" in text
    assert "80 degrees across, 0.3 m up" in text


def test_info_names_blank_frames_and_gaps_and_previews_first_to_last(capsys, tmp_path):
    clip = [np.zeros((48, 64, 3), np.uint8) if number == 3 else numbered(number) for number in range(30)]
    video = encode_video(tmp_path / "a.mp4", clip, [100 * number + 2000 * (number > 9) for number in range(30)])

    about = json.loads(run_cli(capsys, "info", video, "--json", "--preview", tmp_path / "a.png")[1])

    assert "turn_mean" not in about
    assert [problem.partition(": ")[2] for problem in about["problems"]] == ["1 (frame 3).", "1 (2.1 s long at 0.9 s)."]
    sheet = np.array(Image.open(tmp_path / "a.png"))
    height, width = sheet.shape[0] // 3, sheet.shape[1] // 4
    assert (number_of(sheet[:height, :width]), number_of(sheet[-height:, -width:])) == (0, 29)
    code, _, err = run_cli(capsys, "info", video, "--preview", tmp_path / "a.png")
    assert (code, "--force" in err) == (2, True)


def test_info_on_a_route_and_a_model(capsys, tmp_path):
    moves = [(0, 0, 0), (0.5, 0, 0), (0.5, 0, 0)]
    keys = [KeyFrame(encode_jpeg(numbered(n)), n, n, move, (0.01, 0.01), True, 1.0) for n, move in enumerate(moves)]
    Route(CAMERA, (64, 48), tuple(keys)).save(tmp_path / "hall.route")

    about = json.loads(run_cli(capsys, "info", tmp_path / "hall.route", "--json", "--preview", tmp_path / "a.jpg")[1])

    assert (about["kind"], about["key_frames"], about["length_m"]) == ("route", 3, 1.0)
    assert (tmp_path / "a.jpg").exists()
    assert json.loads(run_cli(capsys, "info", WEIGHTS / "matcher.onnx", "--json")[1])["kind"] == "matcher"


@pytest.mark.parametrize("name", ["a.route", "a.onnx", "a.mcap", "a.db3", "a.bag", "a.mp4", "a"])
@pytest.mark.parametrize("content", [b"", b"\x00\x01junk" * 50])
def test_info_refuses_junk_by_name(capsys, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    code, out, err = run_cli(capsys, "info", tmp_path / name, "--json")
    assert (code, out, str(tmp_path / name) in err) == (2, "", True)


def test_info_lists_the_topics_of_a_real_bag_with_no_camera(capsys, data):
    about = json.loads(run_cli(capsys, "info", data / "bags/ros2/bag_20260324_194455", "--json")[1])
    assert (about["frames"], about["topics"]["/odom"]["messages"]) == (0, 237)
    assert "no camera topic" in about["problems"][0]


def test_export_writes_a_table_that_reads_back_the_same(capsys, drive, tmp_path):
    assert run_cli(capsys, "export", drive, "-o", tmp_path / "out")[0] == 0

    rows = list(csv.DictReader((tmp_path / "out/log.csv").read_text().splitlines()))
    assert [row["turn_left_rad_s"] for row in rows] == ["0.5"] * 6 + ["-0.25"] * 2 + [""]
    assert number_of(np.array(Image.open(tmp_path / "out" / rows[7]["image"]))) == 7
    exported, original = open_recording(tmp_path / "out"), open_recording(drive)
    assert exported.camera == CAMERA
    assert [sample[1:] for sample in exported.samples()] == [sample[1:] for sample in original.samples()]
    assert [frame.odometry for frame in exported] == [frame.odometry for frame in original]


def test_an_exported_video_reads_back_with_its_times(capsys, tmp_path):
    video = encode_video(tmp_path / "a.mp4", [numbered(number) for number in range(3)], [0, 40, 300])
    run_cli(capsys, "export", video, "-o", tmp_path / "out")
    assert [frame.time_s for frame in open_recording(tmp_path / "out")] == pytest.approx([0, 0.04, 0.3])


def test_export_replaces_nothing_and_leaves_nothing_when_it_fails(capsys, drive, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/0.jpg").write_bytes(b"junk")
    before = sorted(tmp_path.rglob("*"))

    assert run_cli(capsys, "export", drive, "-o", tmp_path / "broken")[0] == 2
    assert run_cli(capsys, "export", tmp_path / "broken", "-o", tmp_path / "out")[0] == 2
    assert run_cli(capsys, "export", drive, "-o", tmp_path / "no/such")[0] == 2
    assert sorted(tmp_path.rglob("*")) == before
