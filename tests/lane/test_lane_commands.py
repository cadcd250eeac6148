import json
import shutil
from contextlib import closing

import numpy as np
import onnx
import pytest
from footage import run_cli
from PIL import Image

from retrail import open_recording
from retrail.bench.lane.held_out import split_log
from retrail.lane.model import LaneModel
from retrail.recordings.recorder import Recorder
from retrail.train.lane.examples import Examples


def edited(log, folder, change):
    shutil.copytree(log, folder)
    (folder / "log.csv").write_text(change((log / "log.csv").read_text()))
    return folder


def test_training_goes_on_from_a_model_names_bad_records_and_writes_a_report(capsys, model, short_log, tmp_path):
    log = edited(short_log, tmp_path / "log $x^$", lambda text: text.replace("000007.jpg", "gone.jpg"))
    output = tmp_path / "next $x^$.onnx"

    code, out, err = run_cli(capsys, "lane", "train", log, "-o", output, "--from", model, "--steps", 1, "--json")

    about, image = json.loads(out), next(iter(open_recording(log))).image
    assert code == 0
    assert "gone.jpg" in err
    assert about["samples"] + about["held_out_samples"] == 359
    weights = [
        onnx.numpy_helper.to_array(max(onnx.load(path).graph.initializer, key=lambda tensor: tensor.ByteSize())).ravel()
        for path in (model, output)
    ]
    assert (onnx.load(output).ir_version, onnx.load(output).opset_import[0].version) == (7, 13)
    assert 0.99 < np.corrcoef(weights)[0, 1] < 1
    assert LaneModel(output).answer(image).strangeness < 0
    assert Image.open(about["report"]).width > 1000


def test_the_papers_recipe_in_grey_ignores_colour(capsys, short_log, tmp_path):
    flags = "--recipe", "paper", "--grey", "--steps", 1
    code, out, _ = run_cli(capsys, "lane", "train", short_log, "-o", tmp_path / "paper.onnx", *flags)
    assert code == 0
    assert "little better than the constant guess" in out and "recoveries" in out  # as one step must be

    paper = LaneModel(tmp_path / "paper.onnx")
    red, green, white = (
        paper.answer(np.full((48, 64, 3), rgb, np.uint8)) for rgb in [(255, 0, 0), (0, 130, 0), (255, 255, 255)]
    )
    assert abs(red.turns[0] - green.turns[0]) < abs(red.turns[0] - white.turns[0]) / 20
    assert (paper.about["sizes"], red.speed) == ([[224, 224]], pytest.approx(0.3))


def test_predict_gives_a_line_a_frame_that_follows_the_driver(capsys, model, short_log):
    code, out, _ = run_cli(capsys, "lane", "predict", model, short_log, "--json")

    lines = [json.loads(line) for line in out.splitlines()]
    assert (code, [line["frame"] for line in lines]) == (0, list(range(360)))
    assert (
        np.corrcoef([line["turn"] for line in lines], [s.turn for s in open_recording(short_log).samples()])[0, 1] > 0.6
    )


@pytest.mark.parametrize(("link", "least_m", "most_m"), [("sim:?track=0", 2.7, 3.1), ("sim:?seed=1", 0, 1)])
def test_drive_moves_on_its_track_and_hardly_in_a_house(capsys, model, link, least_m, most_m):
    code, out, _ = run_cli(capsys, "lane", "drive", model, "--link", link, "--timeout", 10, "--json")

    assert code == 0
    assert least_m <= json.loads(out)["distance_m"] < most_m


def test_bad_training_input_is_refused_and_nothing_is_written(capsys, model, short_log, tmp_path):
    sticks = edited(short_log, tmp_path / "sticks", lambda text: text.replace("left_rad_s", "left_stick"))
    backwards = edited(short_log, tmp_path / "backwards", lambda text: text.replace("left_rad_s", "right_rad_s"))
    brief = edited(short_log, tmp_path / "brief", lambda text: "\n".join(text.splitlines()[:9]))
    gone = edited(short_log, tmp_path / "gone", lambda text: text.replace(".jpg", ".png", 340))
    for arguments, cause in [
        ([short_log, sticks], "one unit"),
        ([sticks, "--from", model], "has turns in rad/s"),
        ([short_log, "--from", model, "--recipe", "paper"], "another recipe"),
        ([backwards], "turn right where the log turns left"),
        ([brief], "Only 8 samples"),
        ([gone], "Little of"),
        ([short_log / "images"], "no steering commands"),
        ([short_log, "--grey"], "--recipe paper"),
    ]:
        code, out, err = run_cli(capsys, "lane", "train", *arguments, "-o", tmp_path / "m.onnx")
        assert (code, out) == (2, "")
        assert cause in err
    assert not list(tmp_path.glob("m.*"))
    assert "already exists" in run_cli(capsys, "lane", "train", short_log, "-o", model)[2]
    assert "model's unit" in run_cli(capsys, "lane", "predict", model, sticks)[2]


def test_of_a_supervised_run_only_the_takeovers_are_learned_and_they_weigh_more(short_log, tmp_path):
    log = open_recording(short_log)
    with Recorder(tmp_path / "run.mcap", log.camera) as recorder:
        for number, sample in zip(range(60), log.samples(), strict=False):
            recorder.add(sample.frame, sample.command, 40 <= number < 50)

    with closing(Examples([log, open_recording(tmp_path / "run.mcap")], (80, 60), lambda items, *_: items)) as examples:
        learned = examples.rows[examples.training]

    frames, repeats = np.unique(learned["frame"][learned["log"] == 1], return_counts=True)
    assert frames.tolist() == list(range(40, 50))
    assert repeats.min() > 1
    assert min(map(len, np.split(examples.held_out, np.flatnonzero(np.diff(examples.held_out) > 1) + 1))) >= 25
    assert not set(examples.held_out) & set(examples.training)


OWN_PILOT = """
from retrail import Command, Status, Step

class Straight:
    def __init__(self, speed, log):
        assert (log / "log.csv").exists()
        self.speed = speed

    def step(self, frame, applied=None):
        return Step(Command(self.speed), Status.DRIVING)
"""


def test_the_benchmark_scores_a_users_own_pilot_beside_ours(capsys, model, short_log, tmp_path):
    (tmp_path / "straight_lane.py").write_text(OWN_PILOT)
    shutil.copytree(short_log, tmp_path / "robot/train")
    (tmp_path / "robot/retrail").mkdir()
    shutil.copy(model, tmp_path / "robot/retrail/model.onnx")
    (tmp_path / "robot/retrail/training.json").write_text("{}")
    bench = "bench", "lane", "--folder", tmp_path, "--row", "late", "--trials", 1, "--json", "--method"
    own = f"{tmp_path}/straight_lane.py:Straight"

    code, out, _ = run_cli(capsys, *bench, own, "--method", "retrail")

    assert code == 0
    assert {name: row["departures"] for name, row in json.loads(out)["late"].items()} == {own: 1, "retrail": 0}
    assert "no method 'best'" in run_cli(capsys, *bench, "best")[2]


def test_the_benchmarks_parts_share_no_frame(short_log, tmp_path):
    split_log(open_recording(short_log), tmp_path, whole_runs=False)

    train, test = (list(open_recording(tmp_path / part).samples(32)) for part in ("train", "test"))
    assert len({sample.frame.time_s for sample in train + test}) == len(train) + len(test) == 360
    assert (len(test), test[-1].stretch) == (pytest.approx(72, abs=3), 4)
