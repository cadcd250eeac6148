import json
from dataclasses import replace

import pytest
from footage import run_cli

from retrail import Command, Status, Step
from retrail.bench.footage import footage_figures
from retrail.bench.route.driving import Run
from retrail.bench.route.setup import Scenario, set_up
from retrail.bench.statistics import bootstrapped, rate
from retrail.bench.sweep import sweep

SHORT = Scenario(4, worlds=("generated",))


def test_intervals():
    assert rate([True] * 81 + [False] * 182) == pytest.approx(
        {"value": 0.308, "low": 0.2553, "high": 0.3662, "n": 263}, abs=1e-3
    )
    figure = bootstrapped([0.0, 2.0] * 200)
    assert (figure["low"], figure["high"]) == pytest.approx((1 - 1.96 / 20, 1 + 1.96 / 20), abs=0.015)


def test_a_sweep_resumes_after_a_torn_write(tmp_path):
    journal, ran = tmp_path / "trials.jsonl", []
    journal.write_text('{"seed": 0, "square": 0}\n{"seed": 1, "squ')
    records = list(sweep(lambda seed: ran.append(seed) or {"square": seed**2}, range(3), journal, workers=1))
    assert ran == [1, 2] and [record["square"] for record in records] == [0, 1, 4]
    assert [json.loads(line) for line in journal.read_text().splitlines()] == records


@pytest.mark.parametrize(
    ("step", "outcome", "false_arrival"),
    [
        (Step(Command(), Status.ARRIVED), "arrived", True),
        (Step(Command(0.5, yaw_rate=0.05), Status.DRIVING), "touched", False),
    ],
)
def test_the_referee_fails_a_pilot_that_lies_or_crashes(step, outcome, false_arrival):
    run = Run(SHORT, set_up(SHORT, 1_000_001, None), 0)
    run.pilot.step = lambda frame, applied: step
    record = run.drive()
    assert (record["success"], record["outcome"], record["false_arrival"]) == (False, outcome, false_arrival)


def test_the_referee_fails_a_short_cut():
    scenario = replace(SHORT, length_m=12)
    run = Run(scenario, trial := set_up(scenario, 1_000_001, None), 0)

    def jump(frame, applied):
        trial.robot.pose = trial.taught[-1]
        return Step(Command(), Status.ARRIVED)

    run.pilot.step = jump
    record = run.drive()
    assert record["end_off_m"] == 0 and not record["success"]


@pytest.mark.parametrize("home", [False, True])
def test_a_drop_opens_ahead_of_the_robot_and_not_under_it(home):
    trial = set_up(replace(SHORT, homing=(home,), event="drop"), 1_000_001, None)
    clear = trial.robot.scene.plan.clearance_at(trial.taught[:, :2]) > 0
    assert clear[: trial.event_at - 3].all() and not clear[trial.event_at + 5]


def test_a_robot_that_never_sets_off_has_not_stopped_for_a_drop():
    scenario = replace(SHORT, event="drop")
    run = Run(scenario, set_up(scenario, 1_000_001, None), 0)
    run.pilot.step = lambda frame, applied: Step(Command(), Status.LOST)
    assert not run.drive()["success"]


def test_the_papers_protocol_is_hard_for_open_loop_and_not_for_us(tmp_path, capsys):
    rows = ["--row", "paper-follow", "--row", "paper-home", "--row", "speed"]
    code, out, _ = run_cli(capsys, "bench", "route", *rows, "--quick", "--json", "--workers", "1", "--folder", tmp_path)
    figures = json.loads(out)
    assert code == 0 and figures["speed"]["ratio"]["n"] > 5
    for row in ("paper-follow", "paper-home"):
        assert figures[row]["success"]["value"] >= 0.9 and figures[row]["open_loop"]["value"] <= 0.55


def test_real_footage_is_located_and_other_places_are_not(data):
    figures = {name: figure["value"] for name, figure in footage_figures(data, first_half_only=True).items()}
    assert (
        figures["gardens_point_tracked"] > 0.85
        and figures["stromovka"] > 0.75
        and figures["another_place_located"] < 0.02
    )


def test_what_a_trial_prints_stays_off_standard_output(capsys):
    assert list(sweep(lambda seed: {"said": print("chatter")}, [1], workers=1)) == [{"seed": 1, "said": None}]
    assert tuple(capsys.readouterr()) == ("", "chatter\n")
