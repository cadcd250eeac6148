import json

import numpy as np
import pytest
from footage import run_cli

from retrail import RetrailError
from retrail.bench.speed import commands, entry_points, inputs
from retrail.bench.speed.processes import Run, run


def test_a_runs_memory_is_its_own_and_its_output_comes_back_whole():
    ballast = np.ones(300_000_000, np.uint8)

    small, large = (run("-c", f"print([len(b'x' * {count})])") for count in (1, 100_000_000))

    assert small.peak_mb < 50 < 100 < large.peak_mb < ballast.nbytes / 2e6
    assert large.json == [100_000_000] and large.cpu_s > 0


@pytest.mark.parametrize("code", ["raise SystemExit(2)", "1 / 0"])
def test_a_command_that_fails_is_not_timed(code):
    with pytest.raises(RetrailError, match="cannot be timed"):
        run("-c", code, codes=(0, 1))


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(commands, "SIZES", {"small": 1})
    monkeypatch.setattr(commands, "REPEATS", 1)
    monkeypatch.setattr(commands, "WALK_M", 1)
    monkeypatch.setattr(inputs, "FULL_HD", (320, 180))


def test_commands_are_timed_beside_decoding(capsys, tmp_path, tiny):
    code, out, _ = run_cli(capsys, "bench", "speed", "--row", "video-compact", "--folder", tmp_path, "--json")

    values = {name: figure["value"] for name, figure in json.loads(out)["video-compact"].items()}
    assert code == 0 and values["teach_small_frames"] > 10
    assert values["locate_small_over_decode"] == pytest.approx(
        values["locate_small_s"] / values["locate_small_decode_s"]
    )


def test_the_older_command_gives_its_figures_under_their_names(capsys, tiny, monkeypatch):
    def timed(*words):
        return Run(2.0 if commands.DECODE in words else 3.0, 0, 0, "", 0)

    monkeypatch.setattr(commands, "run", timed)
    monkeypatch.setattr(inputs.Inputs, "kilometres", lambda *_: "km.route")

    code, out, _ = run_cli(capsys, "bench", "commands", "--walk", "1", "--json")

    values = {name: figure["value"] for name, figure in json.loads(out).items()}
    assert code == 0 and values.pop("frames") > 10 and values.pop("mbit_per_s") > 0
    assert values == dict.fromkeys(["help_s", "1km_first_command_s", "teach_s", "locate_s"], 3) | {
        "decode_s": 2,
        "teach_over_decode": 1.5,
        "locate_over_decode": 1.5,
    }


def test_every_entry_point_runs_on_a_recorded_drive(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "DRIVE_M", 1)
    given = inputs.Inputs(tmp_path, tmp_path, tmp_path)

    results = {name: entry_points.prepared(name, given.drive(1), given.route(1))() for name in entry_points.ON_A_DRIVE}

    assert results["RoutePilot.step"] == results["FlightPilot.step"] == results["open_recording"] > 10
    assert len(results["teach"]) == len(results["Route.load"])


@pytest.mark.parametrize(("row", "cause"), [("fast", "The rows are: start"), ("render-house", "--data")])
def test_a_row_that_cannot_run_is_refused_before_any_work(capsys, tmp_path, row, cause):
    folder = tmp_path / "kept"
    code, _, err = run_cli(
        capsys, "bench", "speed", "--row=start", "--row", row, "--data", tmp_path, "--folder", folder
    )
    assert code == 2 and cause in err and not folder.exists()
