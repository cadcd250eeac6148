import json
import subprocess
import sys

import pytest
from footage import run_cli
from PIL import Image
from routes import across_the_hall

from retrail import Route, open_recording
from retrail.recordings.video_writer import write_video

CAMERA_FLAGS = ("--fov", "80", "--height", "0.5")


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with write_video("walk.mp4", 10) as add:
        for frame in across_the_hall().frames:
            add(frame.image)
    return tmp_path


def test_teach_info_mark_and_locate(walk, capsys):
    code, out, _ = run_cli(capsys, "teach", "walk.mp4", "-o", "a.route", *CAMERA_FLAGS, "--mark", "$door$=3s")
    assert code == 0 and "No weak stretch" in out and Image.open("a.route.png").width > 500
    assert run_cli(capsys, "mark", "a.route", "desk=80", "--remove", "$door$")[1].startswith("desk:")
    about = json.loads(run_cli(capsys, "info", "a.route", "--json")[1])
    assert about["length_m"] == pytest.approx(5.5, rel=0.15) and list(about["marks"]) == ["desk"]

    code, out, _ = run_cli(capsys, "locate", "a.route", "walk.mp4", "--json", "--video", "both.mp4")
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["frame"] for line in lines] == list(range(len(across_the_hall().frames)))
    assert all(abs(line["taught_frame"] - line["frame"]) <= 3 and abs(line["heading_deg"]) < 2 for line in lines)
    assert lines[-1]["status"] == "arrived" and len(list(open_recording("both.mp4"))) == len(lines)


def test_an_unknown_camera_is_assumed_by_locate_and_refused_by_repeat_until_given(walk, capsys):
    assert "cannot be driven" in run_cli(capsys, "teach", "walk.mp4", "-o", "a.route", "--mark", "desk=80")[1]
    assert "field of view of 65 degrees" in run_cli(capsys, "locate", "a.route", "walk.mp4", "--json")[2]
    code, _, error = run_cli(capsys, "repeat", "a.route", "--link", "sim:")
    assert code == 2 and "--fov" in error
    assert run_cli(capsys, "teach", "a.route", "-o", "b.route", *CAMERA_FLAGS)[0] == 0
    assert Route.load("b.route").camera.height_m == 0.5 and list(Route.load("b.route").marks) == ["desk"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("teach missing.mp4 -o a.route", "no file"),
        ("teach walk.mp4 -o a.route --fov 1.4", "degrees"),
        ("teach walk.mp4 -o a.route --height 140", "metres"),
        ("teach walk.mp4 -o a.route --mark door", "kitchen=42s"),
        ("teach walk.mp4 -o a.route --mark door=999s", "spans"),
        ("teach walk.mp4 -o walk.mp4", "already exists"),
        ("teach walk.mp4 -o walk.mp4 --force", "also an input"),
        ("teach walk.mp4 -o nowhere/a.route", "does not exist"),
        ("locate walk.mp4 walk.mp4", "not a route"),
        ("bench route --row nonsense", "The rows are"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_written(walk, capsys, arguments, cause):
    before = {path: path.read_bytes() for path in walk.iterdir()}
    code, out, error = run_cli(capsys, *arguments.split())
    assert code == 2 and cause in error and not out
    assert {path: path.read_bytes() for path in walk.iterdir()} == before


def test_the_demo_arrives_and_keeps_an_earlier_animation(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "retrail-demo.gif").write_text("mine")
    code, out, _ = run_cli(capsys, "demo")
    assert code == 0 and out.count("arrived") == 2
    assert Image.open("retrail-demo-2.gif").n_frames > 50 and (tmp_path / "retrail-demo.gif").read_text() == "mine"


def test_driving_a_route_imports_no_heavy_library(tmp_path):
    across_the_hall().route.save(tmp_path / "a.route")
    program = """import sys, retrail, retrail.drive
route = retrail.Route.load("a.route")
print(retrail.RoutePilot(route, route.camera, retrail.Vehicle()).step(next(route.frames())).status)
print({"torch", "numba", "matplotlib"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split() == [
        "driving",
        "set()",
    ]
