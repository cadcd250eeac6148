"""Every Python block of the manual runs, in a folder that holds the files it names."""

import re
from pathlib import Path
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest
import trimesh
from lane_models import relabelled
from routes import CAMERA, across_the_hall

from retrail import Command
from retrail.recordings.recorder import Recorder
from retrail.recordings.video_writer import write_video
from retrail.sim.lane.demonstration import ROBOT, Demonstration
from retrail.train.lane.training import Settings, train_lane

ROOT = Path(__file__).parents[1]
BLOCKS = {
    f"{page.name}-{number}": code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1)
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, taught = tmp_path_factory.mktemp("manual"), across_the_hall()
    taught.route.save(folder / "hall.route")
    with write_video(folder / "walk.mp4", 10) as add, Recorder(folder / "drive.mcap", CAMERA) as recorder:
        for frame in taught.frames:
            add(frame.image)
            recorder.add(frame, Command(vx=0.5))
    (folder / "robot.toml").write_text('[link]\nurl = "python:base.py"\n[guards]\nrun_s = 2\n')
    (folder / "base.py").write_text(
        "from routes import across_the_hall\nfrom retrail.sim.link import SimLink\n"
        "def connect(robot): return SimLink(across_the_hall().robot())"
    )
    train_lane([Demonstration(ROBOT, [0], 12)], folder / "track.onnx", Settings(steps=3))
    (folder / "models").mkdir()
    relabelled(folder / "track.onnx", folder / "models/track.onnx", turn_unit="stick")
    trimesh.creation.box((600, 250, 500)).export(folder / "flat.ply")
    cv2.imwrite(str(folder / "office.pgm"), np.pad(np.full((80, 100), 254, np.uint8), 3))
    (folder / "office.yaml").write_text(
        "image: office.pgm\nresolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2\n"
    )
    return folder


def test_the_blocks_are_found():
    assert {"routes.md-1", "lane.md-1", "flight.md-1"} <= set(BLOCKS)


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_runs(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    # Names that the pages leave to the reader: a picture, its time, and Donkey Car's vehicle.
    exec(
        compile(BLOCKS[name], name, "exec"),
        {"image": across_the_hall().frames[0].image, "time_s": 0.0, "V": MagicMock()},
    )
