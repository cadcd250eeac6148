"""`retrail fly`, `retrail demo flight` and the cockpit's flights, as a user runs them."""

import json
import math
import os
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from cockpit_rig import running_cockpit, until
from drive.rigs import drone_rig, eventually
from flights import flown, hall, launch
from footage import run_cli
from PIL import Image

from retrail import BadInput, Command, Limits, Status, Step, open_recording, teach
from retrail.cli import flight_demo, fly
from retrail.core.geometry import between
from retrail.drive import Guards, Robot, route_flight
from retrail.drive.cockpit import Session, Shelf
from retrail.route.docking import LINING_UP
from retrail.sim.link import SimLink, open_sim

SIM = "sim:?drone=true&width=128&length=4"


def flight(capsys, *arguments):
    code, out, _ = run_cli(capsys, "fly", *arguments, "--json")
    return code, json.loads(out)


def test_it_explores_at_half_a_metre_a_second_until_its_time_is_up(capsys, tmp_path):
    code, result = flight(capsys, "--link", "sim:?width=128", "--timeout", 6, "--record", tmp_path / "flight.mcap")
    assert (code, result["outcome"]) == (0, "timed out") and 1 < result["distance_m"] <= 3.01
    commands = [sample.command for sample in open_recording(tmp_path / "flight.mcap").samples() if sample.command]
    assert 0.4 < max(math.hypot(command.vx, command.vy) for command in commands) <= 0.501


def test_a_waypoint_is_arrived_at_or_the_exit_code_says_not(capsys):
    assert flight(capsys, "--link", SIM, "--waypoint", "1,0")[1]["outcome"] == "arrived"
    assert flight(capsys, "--link", SIM, "--waypoint", "30,0", "--timeout", 1)[0] == 1


def test_a_route_recorded_by_the_simulated_drone_is_repeated_and_homed(capsys, tmp_path):
    assert run_cli(capsys, "record", "--link", SIM, "-o", tmp_path / "shown.mcap")[0] == 0
    recording = open_recording(tmp_path / "shown.mcap")
    teach(recording, recording.camera).save(route := tmp_path / "hall.route")
    for way in ((), ("--home",)):
        code, result = flight(capsys, "--link", SIM, "--route", route, "--speed", 1, *way)
        assert (code, result["outcome"]) == (0, "arrived") and 3 < result["distance_m"] < 7


def docking(monkeypatch, drone, pilot, goal, step):
    """A flight whose route pilot is at its last metre, and always answers `step`."""
    navigator = SimpleNamespace(
        outlook=lambda: SimpleNamespace(last_leg=True, left_m=0.0),
        course=SimpleNamespace(poses=[np.array([*goal, 0])]),
        seen_from_here=lambda pose: between(drone.pose, pose),
    )
    docker = SimpleNamespace(step=lambda *_: step, navigator_for=lambda _: navigator)
    monkeypatch.setattr(route_flight, "RoutePilot", lambda *_, **__: docker)
    return route_flight.RouteFlight(None, pilot)


@pytest.mark.parametrize(
    ("radius_m", "boxes", "words"), [(1.5, [], "--radius"), (9, [((2, 0, 0.8), (0.2, 3, 1))], "way")]
)
def test_a_docking_route_keeps_to_the_radius_and_clear_of_what_hangs(monkeypatch, radius_m, boxes, words):
    drone, pilot = launch(hall(boxes=boxes), depth=True, drift=0.0, pilot={"limits": Limits(radius_m=radius_m)})
    steps, trail = flown(drone, docking(monkeypatch, drone, pilot, (4, 0), Step(Command(0.4), Status.DRIVING)), 7)
    assert steps[-1].status is Status.BLOCKED and words in steps[-1].reason
    assert 1 < trail[-1, 0] < min(radius_m, 1.7) and not drone.touched


@pytest.mark.parametrize(("goal", "end"), [((-0.1, 0.2), (-0.1, 0.2)), ((0, 0.6), (0, 0))])
def test_lining_up_a_drone_slides_onto_a_goal_only_if_that_is_close(monkeypatch, goal, end):
    drone, pilot = launch(hall(), drift=0.0)
    turning = Step(Command(yaw_rate=0.3), Status.DRIVING, reason=LINING_UP)
    _, trail = flown(drone, docking(monkeypatch, drone, pilot, goal, turning), 3)
    assert math.dist(trail[-1, :2], end) < 0.03 and drone.pose[2] > 0.7


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--intent", "sideways"], "Say one of: straight on"),
        (["--intent", "1,0"], "3 numbers"),
        (["--waypoint", "4,0,5"], "outside the limits"),
        (["--waypoint", "11,0"], "within 10 m"),
        (["--waypoint", "1,1", "--intent", "left"], "only one"),
        (["--home"], "--route"),
        (["--radius", "0"], "radius"),
    ],
)
def test_mistakes_are_refused_before_any_drone_is_reached(capsys, arguments, words):
    code, _, err = run_cli(capsys, "fly", "--link", "mavlink:never-opened", *arguments)
    assert code == 2 and words in err


def test_lines_of_standard_input_set_the_intent_and_a_bad_one_is_only_a_warning(capsys, monkeypatch):
    (_, pilot), (reading, writing) = launch(hall()), os.pipe()
    os.write(writing, b"left\n\n0,-2,0\r\nloop the loop\n")
    os.close(writing)
    with closing(os.fdopen(reading)) as lines:
        monkeypatch.setattr(sys, "stdin", lines)
        fly._listen(pilot)
    assert pilot.intent == (0, -2, 0) and "'loop the loop' is unknown" in capsys.readouterr().err


def test_after_a_handover_the_intent_is_taken_from_where_the_drone_then_is():
    drone, pilot = launch(hall(), depth=True, pilot={"intent": "straight on"})
    pilot.step(drone.frame())
    drone.advance(Command(yaw_rate=math.pi / 2 / 1.5), 1.5)
    drone.advance(Command(), 0.4)
    pilot.restart()
    steps, trail = flown(drone, pilot, 3)
    assert steps[-1].status is Status.DRIVING and trail[-1, 1] > 2 and abs(trail[-1, 0]) < 0.5


def test_a_crash_ends_a_simulated_flight():
    link = open_sim(Robot().at(SIM))
    link.robot.advance(Command(vz=0.5), 20)
    with pytest.raises(Exception, match="crashed"):
        link.veto(Command())


@pytest.mark.parametrize(("option", "tilt"), [("", (0.2, -0.1)), ("gimbal=true", None)])
def test_mavlink_frames_carry_the_drones_tilt_unless_it_has_a_gimbal(option, tilt):
    with drone_rig() as rig:
        rig.autopilot.tilt = 0.2, -0.1
        with rig.link(option) as link:
            frame = eventually(lambda: (seen := link.observe(1)) and seen.odometry and (seen.tilt or not tilt) and seen)
    assert frame.tilt == pytest.approx(tilt)


def test_the_cockpit_flies_a_drone_shows_its_belief_and_passes_on_phrases(tmp_path, monkeypatch):
    monkeypatch.setattr("retrail.drive.control.HEARTBEAT_LIFE_S", 300)
    robot = Robot(guards=Guards(run_s=1e6, blocked_s=1e6)).at(SIM)  # in lockstep, so a slow machine changes nothing
    with SimLink(launch(hall(), depth=True, drift=0.0)[0]) as link, Session(link, robot, Shelf(tmp_path)) as session:
        assert "up a little" in session.state()["phrases"]
        session.start("fly", "up", page=None)
        until(lambda: session.mind is not None and link.robot.altitude_m > 1.4, limit_s=60)
        session.intend("down")
        until(lambda: link.robot.altitude_m < 1.3, limit_s=60)


def test_the_cockpit_refuses_to_fly_a_ground_robot(tmp_path):
    with running_cockpit(tmp_path) as rig, pytest.raises(BadInput, match="not a drone"):
        rig.session.start("fly", "explore", page=None)


def test_the_demo_writes_an_animation_and_replaces_nothing(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(flight_demo, "FLOWN_M", 3.0)
    monkeypatch.setattr(flight_demo, "GATES_SHOWN_S", 1.0)
    code, out, _ = run_cli(capsys, "demo", "flight", "-o", tmp_path / "demo.gif")
    assert code == 0 and "passed 12 of 12" in out and Image.open(tmp_path / "demo.gif").n_frames > 5
    assert run_cli(capsys, "demo", "flight", "-o", tmp_path / "demo.gif")[0] == 2
