"""The manual's Python runs, in a folder that holds the files it names. Its commands, options and links exist."""

import re
import shlex
from pathlib import Path
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest
import trimesh
import typer
from lane_models import relabelled
from routes import CAMERA, across_the_hall

from retrail import Command
from retrail.cli import build_app
from retrail.drive import Robot
from retrail.drive.links.mavlink import MavlinkOptions
from retrail.drive.links.ros_topics import RosOptions
from retrail.drive.settings import settings_from
from retrail.recordings.recorder import Recorder
from retrail.recordings.video_writer import write_video
from retrail.sim.lane.demonstration import ROBOT, Demonstration
from retrail.sim.link import SimOptions
from retrail.train.lane.training import Settings, train_lane

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
LINK_OPTIONS = {"sim": SimOptions, "ros1": RosOptions, "ros2": RosOptions, "mavlink": MavlinkOptions}
OTHER_PROGRAMS_OPTIONS = {"--system-site-packages", "--model"}  # venv's and Donkey Car's


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


BLOCKS = {
    f"{page.name}-{number}": code for page in PAGES for number, code in enumerate(blocks(PAGES[page], "python"), 1)
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


@pytest.fixture(scope="module")
def commands():
    """Each command and group, by the words that call it."""

    def below(words, command):
        yield words, command
        for name, inner in getattr(command, "commands", {}).items():
            yield from below((*words, name), inner)

    return dict(below((), typer.main.get_command(build_app())))


def called(commands, line):
    """The command that a line calls, and its arguments."""
    words = shlex.split(line.rpartition("retrail ")[2] if "-m retrail " in line else line.split("retrail ", 1)[1], True)
    name = max((name for name in commands if tuple(words[: len(name)]) == name), key=len)
    command, arguments = commands[name], words[len(name) :]
    assert not (hasattr(command, "commands") and arguments and arguments[0].islower() and arguments[0][0] != "-"), line
    return command, arguments


def options_of(command):
    return {"--help", *(name for parameter in command.params for name in parameter.opts)}


def check_link(robot):
    if robot.scheme != "python":
        settings_from(LINK_OPTIONS[robot.scheme], robot.options, robot.url)


@each_page
def test_shell_commands_are_accepted_as_they_stand(commands, page):
    for line in re.findall(r"(?:^|=\S+ |-m )retrail .*", "".join(blocks(PAGES[page], "sh")), re.M):
        command, arguments = called(commands, line)
        if url := command.make_context(line, arguments).params.get("link"):
            check_link(Robot().at(url))


@each_page
def test_commands_and_options_in_the_text_exist(commands, page):
    every_option = OTHER_PROGRAMS_OPTIONS.union(*map(options_of, commands.values()))
    for span in re.findall(r"`([^`]+)`", re.sub(r"^```.*?^```", "", PAGES[page], flags=re.M | re.S)):
        named = set(re.findall(r"(?<!\S)--[a-z][a-z-]*", span))
        if span.startswith("retrail "):
            assert named <= options_of(called(commands, span)[0]), span
        elif span.startswith("--"):
            assert named <= every_option, span


@each_page
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name


def test_the_robot_file_opens(tmp_path):
    (text,) = blocks(PAGES[ROOT / "docs/robots.md"], "toml")
    (tmp_path / "robot.toml").write_text(text, "utf-8")

    check_link(Robot.load(tmp_path / "robot.toml"))


@pytest.mark.parametrize(
    "line", ["retrail tech a -o b", "retrail lane fit a", "retrail teach a", "retrail fly --sped 1"]
)
def test_a_wrong_command_would_be_noticed(commands, line):
    with pytest.raises(Exception, match=r"retrail|Missing|No such option"):
        command, arguments = called(commands, line)
        command.make_context(line, arguments)
