"""`record`, `repeat`, `home`, `check` and `sim serve`, as a user runs them."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from drive.rigs import EXAMPLES, eventually

from retrail import Command, Frame, Status, Step, open_recording, teach
from retrail.bench.link_network import missing_for, private_link
from retrail.cli import main
from retrail.core.pictures import decode_picture
from retrail.drive import Robot, Tick, run_log
from retrail.recordings.recorder import Recorder

SIM = "sim:?length=3&width=160"


@pytest.fixture
def retrail(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as exited:
            main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        return exited.value.code, json.loads(printed.out) if printed.out else printed.err

    return run


@pytest.fixture(scope="module")
def route_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("route")
    with pytest.raises(SystemExit, match="0"):
        main(["record", "--link", SIM, "-o", str(folder / "drive.mcap")])
    recording = open_recording(folder / "drive.mcap")
    route = teach(recording, recording.camera).with_mark("../door", time_s=2).with_mark("desk", time_s=4)
    route.save(folder / "drive.route")
    return folder / "drive.route"


def test_a_repeat_to_a_mark_leaves_its_result_photos_and_recording(retrail, route_file):
    code, result = retrail("repeat", route_file, "--link", SIM, "--to", "desk", "--log", "runs", "--record", "r.mcap")
    assert (code, result["outcome"], result["marks"]) == (0, "arrived", ["../door", "desk"])
    assert result["distance_m"] == pytest.approx(2, abs=0.4)
    folder = Path(result["folder"])
    kept = json.loads((folder / "result.json").read_text())
    assert (kept["outcome"], kept["photos"]) == ("arrived", ["001_door.jpg", "002_desk.jpg", "003_end.jpg"])
    assert decode_picture((folder / "001_door.jpg").read_bytes()).shape == (120, 160, 3)
    assert len(list(open_recording("r.mcap"))) == result["frames"]


def test_a_full_disk_ends_the_recording_with_a_result_and_never_the_run(retrail, route_file, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Recorder, "_write", fill)
    code, result = retrail("repeat", route_file, "--link", SIM, "--to", "../door", "--record", "r.mcap")
    assert (code, result["outcome"]) == (0, "arrived") and "No space left" in result["warnings"][0]
    code, result = retrail("record", "--link", SIM, "-o", "d.mcap")
    assert code == 1 and "No space left" in result["failure"]


@pytest.mark.parametrize(
    ("job", "flags", "code", "outcome"),
    [
        ("home", ["--link", SIM], 0, "arrived"),
        ("repeat", ["--link", SIM, "--timeout", 1], 1, "timed out"),
        ("repeat", ["--link", f"{SIM}&seed=5"], 1, "lost"),
    ],
)
def test_every_run_ends_with_an_outcome_and_its_exit_code(retrail, route_file, job, flags, code, outcome):
    found, result = retrail(job, route_file, *flags)
    assert (found, result["outcome"]) == (code, outcome)


def write_link(observe):
    Path("own.py").write_text(f"""
import time, numpy
from retrail import Frame
from retrail.drive import Link

class Own(Link):
    def observe(self, timeout_s):
        return {observe}
    def send(self, command):
        raise AssertionError

def connect(robot):
    return Own()
""")
    Path("robot.toml").write_text('[link]\nurl = "python:own.py"\n[guards]\nwake_s = 0.1')


def test_a_camera_that_never_wakes_aborts_and_an_unknown_one_is_refused(retrail, route_file):
    write_link("time.sleep(timeout_s)")
    code, result = retrail("repeat", route_file, "--robot", "robot.toml")
    assert (code, result["outcome"]) == (1, "aborted") and "No usable picture" in result["reason"]
    write_link("Frame(numpy.zeros((48, 64, 3), 'uint8'), time.monotonic())")
    code, message = retrail("repeat", route_file, "--robot", "robot.toml", "--fov", 80)
    assert code == 2 and "camera's height" in message


def test_bad_input_is_refused_and_overwrites_nothing(retrail, route_file):
    Path("old.mcap").write_text("precious")
    for arguments, cause in (
        (["record", "-o", "old.mcap"], "already exists"),
        (["check", "-o", "old.mcap"], "already exists"),
        (["repeat", route_file, "--record", "old.mcap"], "already exists"),
        (["repeat", route_file, "--to", "kitchen"], "desk"),
        (["repeat", route_file, "--laps", "2"], "as laps"),
        (["repeat", route_file, "--timeout", "-1"], "-1"),
    ):
        code, message = retrail(*arguments, "--link", SIM)
        assert code == 2 and cause in message
    assert Path("old.mcap").read_text() == "precious"


def test_check_writes_a_robot_file_once_and_finds_a_reversed_turn(retrail, monkeypatch):
    from retrail.sim.link import SimLink

    code, report = retrail("check", "--link", SIM, "--move", "--height", 0.4)
    assert (code, report["rate_hz"]) == (0, pytest.approx(10))
    monkeypatch.setattr(SimLink, "send", lambda link, sent: setattr(link, "command", Command(yaw_rate=-sent.yaw_rate)))
    code, report = retrail("check", "--link", SIM, "--move")
    assert code == 1 and any("the view turned right" in found["text"] for found in report["findings"])
    assert Robot.load("robot.toml").camera.height_m == 0.4
    assert any("left as it was" in found["text"] for found in report["findings"])
    retrail("check", "--link", SIM, "--height", 0.3, "--force")
    assert Robot.load("robot.toml").camera.height_m == 0.3


def test_the_log_is_capped_and_a_failing_disk_does_not_end_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(run_log, "MAX_LOG_BYTES", 1000)
    log, frame = run_log.RunLog(tmp_path, "repeat"), Frame(np.zeros((16, 16, 3), np.uint8), 0)
    ticks = [Tick(frame, Step(Command(), Status.DRIVING), Command(), False, "", second, 0, 10) for second in range(201)]
    for tick in ticks[:-1]:
        log.add(tick)
    assert 1000 <= sum(file.stat().st_size for file in log.folder.iterdir()) < 2500
    log.folder.rename(tmp_path / "gone")
    log.add(ticks[-1])
    log.finish({})
    assert "Not everything could be written" in log.failure


@pytest.mark.parametrize(("url", "steps"), [(SIM, "undock dock"), (f"{SIM}&speed_gain=0.1", "undock")])
def test_the_patrol_docks_only_after_arriving(route_file, tmp_path, url, steps):
    Robot().at(url).save(tmp_path / "robot.toml")
    settings = {"UNDOCK": "echo undock >> steps", "DOCK": "echo dock >> steps", "LIMIT_S": "12"}
    settings["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    patrol = [EXAMPLES / "nightly_patrol.sh", route_file, "robot.toml", "patrols"]
    code = subprocess.run(patrol, cwd=tmp_path, env=os.environ | settings, check=False).returncode
    assert ((tmp_path / "steps").read_text().split(), code) == (steps.split(), int(steps == "undock"))
    assert len(list(tmp_path.glob("patrols/*/result.json"))) == 1


def test_a_signal_to_the_patrols_group_reaches_the_run_as_ctrl_c_must(tmp_path):
    (stand_in := tmp_path / "retrail").write_text("#!/bin/sh\ntrap 'touch ended; exit 1' TERM\ntouch began\nsleep 30\n")
    stand_in.chmod(0o755)
    settings = os.environ | {"UNDOCK": "true", "DOCK": "true", "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    patrol = [EXAMPLES / "nightly_patrol.sh", "patrol.route", "robot.toml", "patrols"]
    with subprocess.Popen(patrol, cwd=tmp_path, env=settings, start_new_session=True) as script:
        eventually((tmp_path / "began").exists)
        eventually((tmp_path / "ended").exists, lambda: os.killpg(script.pid, signal.SIGTERM) or time.sleep(0.1), 5)


def rehearse(url, environment, folder):
    """Return each run's outcome, and how far from its goal the simulator says that the robot then stood."""
    folder.mkdir()
    program, results = [sys.executable, "-m", "retrail"], {}
    place = {"cwd": folder, "env": environment, "text": True, "stdout": subprocess.PIPE}

    def run(*arguments):
        return json.loads(subprocess.run([*program, *arguments, "--json"], timeout=150, check=False, **place).stdout)

    with subprocess.Popen([*program, "sim", "serve", "--link", url, "--length", "2", "--json"], **place) as server:
        try:
            flags = ["--link", json.loads(server.stdout.readline())["link"], "--fov", "80", "--height", "0.6"]
            os.set_blocking(server.stdout.fileno(), False)
            recorded = run("record", *flags, "-o", "drive.mcap", "--until-still", "0.6")
            assert url.startswith("mavlink") or recorded["commands"] > recorded["frames"] / 4
            run("teach", "drive.mcap", "-o", "drive.route")
            for job, distance in (("repeat", "from_end_m"), ("home", "from_start_m")):
                outcome = run(job, "drive.route", *flags)["outcome"]
                results[job] = outcome, json.loads(server.stdout.readlines()[-1])[distance] < 0.5
        finally:
            server.terminate()
    return results


def test_record_teach_repeat_and_home_against_the_simulator_in_another_process(tmp_path):
    """The links run side by side, since each mostly waits for real time to pass."""
    schemes = [scheme for scheme in ("ros1", "ros2", "mavlink") if not missing_for(scheme)]
    with ExitStack() as networks, ThreadPoolExecutor() as pool:
        runs = {}
        for scheme in schemes:
            url = networks.enter_context(private_link(scheme))
            runs[scheme] = pool.submit(rehearse, url, dict(os.environ), tmp_path / scheme)
        results = {scheme: run.result() for scheme, run in runs.items()}
    assert results == {scheme: {"repeat": ("arrived", True), "home": ("arrived", True)} for scheme in schemes}
    if len(schemes) < 3:
        pytest.skip(f"only {schemes} could be tried")
