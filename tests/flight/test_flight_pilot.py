import math
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import onnx
import pytest
from flights import CAMERA, VEHICLE, flown, hall, launch

from retrail import BadInput, Camera, Command, FlightPilot, Frame, Limits, Status, Vehicle, Waypoints
from retrail.core.models import WEIGHTS
from retrail.flight import models
from retrail.sim.flight import trials
from retrail.sim.flight.sites import flight_building

HALL = hall()


def translates(step):
    return any(astuple(step.command)[:3])


@pytest.mark.parametrize("depth", [False, True])
def test_it_roams_unseen_buildings(depth):
    flights = []
    for seed in range(3):
        drone = trials.launched(flight_building(seed), seed, depth=depth)
        flights.append(trials.fly(drone, FlightPilot(drone.camera, drone.vehicle), 35))
    assert sum(flight.outcome == "flown" and flight.square_metres() > 12 for flight in flights) >= 2


@pytest.mark.parametrize(
    ("camera", "size", "rate_hz"),
    [(Camera(60, 1.5), (160, 120), 4), (Camera(110, 0.5, pitch_deg=10), (192, 108), 20)],
)
def test_it_needs_only_pictures_from_any_camera(camera, size, rate_hz):
    drone, pilot = launch(hall(3.5), camera, size=size, telemetry=False)
    _, trail = flown(drone, pilot, 15, rate_hz)
    assert not drone.touched and drone.travelled_m > 6
    assert np.abs(trail[:, 2] - camera.height_m).max() < 0.15


def test_its_commands_are_the_frozen_controllers_answers_to_the_imagined_gate():
    (drone, pilot), vae, controller = launch(HALL, vehicle=Vehicle(1.0, 1.0)), models.GateVae(), models.Controller()
    pilot.intent = "left a little"
    for _ in range(15):
        command = pilot.step(drone.frame()).command
        answer = astuple(controller.answer(vae.encode(pilot.gate.picture()), 1.0, 1.0))
        assert astuple(command) == pytest.approx(answer, abs=0.03)  # which may overshoot the limits a little
        drone.advance(command, 0.1)
    assert drone.travelled_m > 0.5


def test_with_the_controllers_weights_zeroed_it_does_not_move(tmp_path):
    model = onnx.load(models.file_of(models.CONTROLLER))
    for weights in model.graph.initializer:
        weights.raw_data = bytes(len(weights.raw_data)) if weights.data_type == weights.FLOAT else weights.raw_data
    onnx.save(model, tmp_path / "flight-controller.onnx")
    steps, _ = flown(*launch(HALL, pilot={"weights": tmp_path}), 1)
    assert {(step.status, step.command) for step in steps} == {(Status.DRIVING, Command())}


def test_the_belief_shows_a_gate_on_the_side_that_it_wants_to_go():
    for phrase, side in (("left a little", 1), ("right a little", -1)):
        drone, pilot = launch(HALL, pilot={"intent": phrase})
        pilot.step(drone.frame())
        bars = pilot.mind_picture()[..., 0] > 120
        assert side * (bars.shape[1] / 2 - np.nonzero(bars)[1].mean()) > 10


@pytest.mark.parametrize("depth", [False, True])
def test_shut_in_a_cupboard_it_hovers_turns_and_says_blocked(depth):
    drone, pilot = launch(hall(0.55), depth=depth, drift=0.0)
    steps, _ = flown(drone, pilot, 6)
    assert sum(step.status is Status.BLOCKED for step in steps) > 0.9 * len(steps)
    assert not drone.touched and abs(sum(step.command.yaw_rate for step in steps)) / 8 > math.pi


@pytest.mark.parametrize("kind", ["dark", "grey", "static", "fine static", "grain", "no depth"])
def test_on_dark_or_unfamiliar_views_it_hovers_says_lost_and_then_recovers(kind):
    (drone, pilot), rng = launch(HALL), np.random.default_rng(0)
    flown(drone, pilot, 1)
    for _ in range(8):
        live, shape = drone.frame(), (480, 640, 3) if kind == "fine static" else (96, 128, 3)
        image = {"dark": live.image // 30, "grey": 0 * live.image + 130, "grain": rng.normal(128, 8, shape)}.get(
            kind, rng.integers(256, size=shape)
        )
        depth_m = np.full((96, 128), np.nan) if kind == "no depth" else None
        step = pilot.step(Frame(image.astype(np.uint8), live.time_s, depth_m=depth_m))
        assert step.status is Status.LOST and step.reason and not translates(step)
        drone.advance(step.command, 0.1)
    assert flown(drone, pilot, 1)[0][-1].status is Status.DRIVING


def test_frames_whose_time_stands_still_stop_it():
    drone, pilot = launch(HALL)
    steps = [pilot.step(drone.frame()) for _ in range(5)]
    assert translates(steps[0]) and steps[-1].status is Status.LOST and not translates(steps[-1])


@pytest.mark.parametrize(
    ("intent", "bearing_deg", "rise_m"),
    [
        ("Straight  on.", 0, 0),
        ("left", 90, 0),
        ("up a little", 0, 0.25),
        ("down", 0, -0.6),
        (np.array([1, -1, 0]), -45, 0),
        ((1, 0, 1), 0, 1.0),  # as far as the limit of 2 m
    ],
)
def test_an_intent_steers_it(intent, bearing_deg, rise_m):
    drone, pilot = launch(HALL, depth=True)
    pilot.intent = intent
    flown(drone, pilot, 6)
    x, y, z = drone.position
    assert math.hypot(x, y) > 2.5 and math.degrees(math.atan2(y, x)) == pytest.approx(bearing_deg, abs=15)
    assert z - 1 == pytest.approx(rise_m, abs=0.12)


@pytest.mark.parametrize("intent", [(0, 0, 1), Waypoints([(0, 0, 0.6)])])
def test_it_climbs_straight_up(intent):
    drone, pilot = launch(HALL, pilot={"intent": intent})
    steps, _ = flown(drone, pilot, 5)
    assert drone.position[2] > 1.39 and math.hypot(*drone.position[:2]) < 0.5
    assert steps[-1].status is (Status.ARRIVED if isinstance(intent, Waypoints) else Status.BLOCKED)


@pytest.mark.parametrize("depth", [False, True])
def test_an_intent_that_leads_into_a_wall_ends_blocked_and_clear_of_it(depth):
    drone, pilot = launch(hall(2.5), vehicle=Vehicle(), depth=depth, pilot={"intent": "straight on"})
    steps, _ = flown(drone, pilot, 60, rate_hz=5)
    assert not drone.touched and np.mean([step.status is Status.BLOCKED for step in steps[-100:]]) > 0.6


def test_a_band_with_no_depth_at_its_own_level_is_not_taken_for_free_air():
    drone, pilot = launch(HALL, depth=True)
    (frame := drone.frame()).depth_m[38:60] = 0
    assert not translates(pilot.step(frame))


def test_it_does_not_descend_on_to_a_table():
    drone, pilot = launch(hall(boxes=[((3, 0, 0), (7, 8, 0.6))]), depth=True, pilot={"intent": "down"})
    flown(drone, pilot, 5)
    assert not drone.touched and drone.position[0] > 3


@pytest.mark.parametrize("depth", [False, True])
def test_it_flies_waypoints_round_a_pillar_and_back_again(depth):
    drone, pilot = launch(hall(boxes=[((2.5, 0, 0), (0.5, 0.5, 2.8))]), depth=depth)
    pilot.intent = Waypoints([(5, 0), (0, 1, 0.3)])
    steps, trail = flown(drone, pilot, 40)
    assert (steps[-1].status, steps[-1].progress) == (Status.ARRIVED, 1) and not drone.touched
    assert trail[:, 0].max() > 4 and math.dist(drone.position, (0, 1, 1.3)) < 0.7


@pytest.mark.parametrize("intent", [None, "straight on"])
def test_it_stays_within_its_radius(intent):
    drone, pilot = launch(HALL, pilot={"limits": Limits(radius_m=2.5), "intent": intent})
    _, trail = flown(drone, pilot, 12)
    assert 1.5 < np.hypot(*trail[:, :2].T).max() < 2.8


def test_handed_over_far_above_its_ceiling_it_only_hovers():
    drone, pilot = launch(HALL)
    step = pilot.step(Frame(drone.frame().image, 0.0, altitude_m=8.0))
    assert (step.status, step.command) == (Status.BLOCKED, Command()) and "height" in step.reason


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda pilot: setattr(pilot, "intent", "do a barrel roll"), "straight on, left, right"),
        (lambda pilot: setattr(pilot, "intent", (1, math.nan, 0)), "direction"),
        (lambda pilot: Waypoints([]), "waypoints"),
        (lambda pilot: Waypoints([(1, 2), 3]), "waypoints"),
        (lambda pilot: pilot.step(np.zeros((20, 20, 3), np.uint8)), "takes a Frame"),
        (lambda pilot: pilot.step(Frame(np.zeros((20, 20, 3), np.uint8), 0, depth_m=np.ones((20, 20), int))), "metres"),
        (lambda pilot: FlightPilot(Camera(height_m=1), VEHICLE), "field of view"),
        (lambda pilot: FlightPilot(Camera(90, 0.1), VEHICLE), "flying height"),
        (lambda pilot: FlightPilot(CAMERA, VEHICLE, weights="nowhere"), "no flight networks"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(BadInput, match=words):
        mistake(FlightPilot(CAMERA, VEHICLE))


def test_flying_needs_neither_torch_nor_numba_and_its_weights_are_small():
    script = (
        "import sys, numpy, retrail as r; image = numpy.arange(9000).reshape(50, 60, 3).astype('uint8');"
        "r.FlightPilot(r.Camera(90, 1), r.Vehicle()).step(r.Frame(image, 0)); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "numba", "matplotlib"} & set(loaded)
    assert sum(file.stat().st_size for file in WEIGHTS.glob("flight*")) <= 10e6
