import json
import math

import pytest
from footage import run_cli

from retrail.bench.flight import rows, speed
from retrail.cli import bench_flight

OWN = """
from retrail import Command, Status, Step
class Climber:
    made = 0
    def __init__(self, camera):
        Climber.made += 1
    def step(self, frame, applied):
        return Step(Command(vz=1), Status.DRIVING)
"""


def bench(capsys, tmp_path, *arguments):
    code, out, err = run_cli(capsys, "bench", "flight", "--quick", "--workers", 1, "--folder", tmp_path, *arguments)
    return json.loads(out) if code == 0 else err


def test_distance_before_a_crash_is_all_the_distance_over_the_crashes():
    records = [{"metres": 500, "outcome": "flown"}] * 3 + [{"metres": 50, "outcome": "crashed"}] * 10
    figure = rows.metres_before_crash(records)
    assert figure["value"] == 200
    assert (figure["low"], figure["high"]) == pytest.approx((2000 / 18.39, 2000 / 4.795), rel=1e-3)  # Poisson tables
    figure = rows.metres_before_crash(records[:3])
    assert (figure["value"], figure["high"]) == (1500, math.inf) and figure["low"] == pytest.approx(
        1500 / 3.689, rel=1e-3
    )


def test_each_kind_of_row_runs(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(bench_flight, "QUICK_CAP_M", 12.0)
    monkeypatch.setattr(rows, "GOAL_M", 5.0)
    names = "gates", "straight", "expert", "depth", "regression-depth", "waypoints", "route"
    figures = bench(capsys, tmp_path, "--json", "--trials", 2, *(f"--row={name}" for name in names))
    assert figures["gates"]["gates_passed"]["value"] == 1 and figures["expert"]["crashed"]["value"] == 0
    assert figures["straight"]["metres_before_crash"]["value"] < 10
    assert min(figures[name]["reached"]["value"] for name in ("waypoints", "route")) >= 0.5
    assert list(figures["over_regression"]) == ["depth"]


def test_a_users_pilot_is_scored_and_a_second_run_resumes(capsys, tmp_path):
    (tmp_path / "own_flyer.py").write_text(OWN)
    flags = "--json", "--row", "colour", "--method", f"{tmp_path / 'own_flyer.py'}:Climber"
    assert bench(capsys, tmp_path, *flags, "--trials", 1)["colour"]["crashed"]["value"] == 1
    assert bench(capsys, tmp_path, *flags, "--trials", 2)["colour"]["crashed"]["n"] == 2
    assert __import__("own_flyer").Climber.made == 2


def test_a_row_that_cannot_run_says_why(capsys, tmp_path):
    assert "--part table1" in bench(capsys, tmp_path, "--row", "table1-cheating")
    assert "--data" in bench(capsys, tmp_path, "--row", "house", "--data", tmp_path)
    assert "gates-evolved" in bench(capsys, tmp_path, "--row", "gate")


def test_the_speed_row_times_both_senses_against_resnet(monkeypatch):
    for name, value in {"SIZE": (64, 48), "FLOWN_M": 1.5, "BLOCK": 4, "RESNET_RUNS": 1}.items():
        monkeypatch.setattr(speed, name, value)
    figures = speed.step_figures(None)
    assert all(figures[f"{sense}_ratio"]["value"] > 0 for sense in ("colour", "depth"))
