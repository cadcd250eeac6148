import math

import numpy as np
import pytest
from flights import hall, launch

from retrail import Command, Vehicle
from retrail.flight import models
from retrail.flight.gate import PICTURE_FOV_DEG, PICTURE_HEIGHT, PICTURE_WIDTH, Gate
from retrail.flight.view import FARTHEST_M
from retrail.sim.buildings import Door
from retrail.sim.flight.courses import GATES, RACER, Course, fly_course, gate_course
from retrail.sim.flight.sites import Site
from retrail.sim.flight.trials import Flight
from retrail.sim.render import Eye, render


def test_it_lags_is_limited_and_leans_into_its_acceleration():
    drone, _ = launch(hall(), vehicle=Vehicle(2.0), drift=0.0, max_accel=2.0)
    drone.advance(Command(2.0), 0.4)
    assert drone.position[0] < 2.0 * 0.4**2 / 2
    assert drone.eye.pitch == pytest.approx(math.atan(2.0 / 9.81), abs=0.01)
    drone.advance(Command(2.0), 2)
    before = drone.position
    drone.advance(Command(2.0), 0.5)
    assert drone.position - before == pytest.approx((1, 0, 0), abs=0.02) and abs(drone.eye.pitch) < 0.01
    drone.advance(Command(2.0, vy=1, vz=0.5), 0.3)
    assert drone.eye.roll < -0.1 and drone.position[1] > 0 and drone.position[2] > 1


def test_told_to_hover_it_drifts():
    drone, _ = launch(hall())
    for _ in range(100):
        drone.advance(Command(), 0.2)
    assert 0.02 < np.hypot(*drone.position[:2]) < 1.5 and drone.travelled_m == 0


@pytest.mark.parametrize(
    ("low_m", "high_m", "hits"), [(0, 0.8, False), (0, 0.97, True), (1.03, 2, True), (1.2, 2, False)]
)
def test_it_hits_low_and_hanging_things_only_where_they_reach_its_body(low_m, high_m, hits):
    drone, _ = launch(hall(boxes=[((2, 0, low_m), (0.2, 1, high_m - low_m))]), drift=0.0)
    drone.advance(Command(1), 4)
    assert drone.touched == hits
    assert drone.position[0] == pytest.approx(1.9 - 0.2 if hits else 3.75, abs=0.1)


def test_it_hits_the_floor_and_the_ceiling():
    for vz, at_m in ((-0.5, 0.1), (0.5, 2.7)):
        drone, _ = launch(hall())
        drone.advance(Command(vz=vz), 5)
        assert drone.touched and drone.altitude_m == pytest.approx(at_m, abs=0.08)


def test_ranges_tell_the_layers_apart():
    site = hall(boxes=[((2.1, 0, 0), (0.2, 1, 0.6)), ((3.1, 0, 1.4), (0.2, 1, 1)), ((0, 1.5, 0), (0.04, 0.04, 2))])
    ahead, left = (site.airspace.ranges((0, 0, 1), way + np.array([0, 0.035]))[:, 0] for way in (0, math.pi / 2))
    assert ahead == pytest.approx((2, FARTHEST_M, 3), abs=0.06) and left == pytest.approx([1.48] * 3, abs=0.06)


def test_a_gates_picture_is_the_renderers_segmentation_of_it():
    gate, tilt = Gate(1.6, 0.5, 0.3, 0.5), (0.1, -0.2)
    scene = Course(np.array([[gate.x, gate.y, 2 + gate.z, gate.facing]])).scene
    size = 4 * PICTURE_WIDTH, 4 * PICTURE_HEIGHT
    bars = render(scene, Eye(0, 0, 2, 0, *tilt, PICTURE_FOV_DEG), size).segments == 1
    covered, picture = bars.reshape(PICTURE_HEIGHT, 4, PICTURE_WIDTH, 4).mean(axis=(1, 3)), gate.picture(*tilt)
    assert picture[covered > 0.8].mean() > 0.8 and covered[picture > 0.85].mean() > 0.8


def test_courses_turn_both_ways_climb_and_descend():
    steps = np.diff(gate_course(0).gates, axis=0)
    assert steps[:, 2:].min(axis=0).max() < -0.3 and steps[:, 2:].max(axis=0).min() > 0.3


@pytest.mark.parametrize("name", [models.CONTROLLER, models.EVOLVED])
def test_both_controllers_fly_an_unseen_course_that_flying_straight_fails(name):
    vae, controller = models.GateVae(), models.Controller(name=name)
    limits = RACER.max_speed, RACER.max_yaw_rate
    assert fly_course(5, lambda gate, at: controller.answer(vae.encode(gate.picture(*at.tilt)), *limits))[0] == GATES
    assert fly_course(5, lambda *_: Command(2))[0] == 0


def test_a_doorway_counts_once_and_only_if_it_is_flown_through():
    site = Site(hall().scene, (Door(0, 2.0, -0.5, 0.5), Door(0, 2.0, 3, 4), Door(1, 5.0, -1, 1)))
    x = np.array([0.5, 1.5, 2.5, 1.5, 2.5, 3.5])
    flight = Flight(np.column_stack([x, 0 * x + 0.1, 0 * x + 1, 0 * x]), np.arange(6.0), 6, False, "flown")
    assert (flight.doorways(site), flight.square_metres()) == (1, 4)
    assert (flight.doorways(site, within_m=1), flight.square_metres(within_m=1)) == (0, 2)
