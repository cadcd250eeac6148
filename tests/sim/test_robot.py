import math

import numpy as np
import pytest
from routes import CAMERA, VEHICLE, hall
from scipy import stats

from retrail import Command
from retrail.core.geometry import arc, compose, distances_along
from retrail.route.four_actions import Action
from retrail.sim.buildings import building
from retrail.sim.four_actions import perform, reversed_actions
from retrail.sim.paths import Roadmap
from retrail.sim.robot import Flaws, SimRobot


def test_gains_and_delay_set_the_motion():
    robot = SimRobot(hall(), (2, 3, 0), CAMERA, VEHICLE, Flaws(speed_gain=0.8, turn_gain=1.25, delay_s=0.15))
    for _ in range(10):
        robot.advance(Command(0.5, yaw_rate=0.8), 0.1)
    np.testing.assert_allclose(robot.pose, (2 + 0.4 * math.sin(0.85), 3 + 0.4 * (1 - math.cos(0.85)), 0.85), atol=1e-9)


def test_it_stops_at_a_wall_without_sliding():
    robot = SimRobot(hall(), (8, 3, 0.6), CAMERA, VEHICLE)
    for _ in range(40):
        robot.advance(Command(0.5), 0.1)
    assert robot.touched and 8.6 < robot.pose[0] < 8.78
    assert robot.pose[1] - 3 == pytest.approx((robot.pose[0] - 8) * math.tan(0.6))


def test_the_noise_is_the_papers():
    rng, robot, moves = np.random.default_rng(0), SimRobot(hall(), (4, 3, 0), CAMERA, VEHICLE), {}
    for action in (Action.FORWARD, Action.RIGHT):
        for _ in range(600):
            robot.pose = np.array([4.0, 3, 0])
            perform(robot, action, 0.2, rng)
            moves.setdefault(action, []).append(robot.pose - (4, 3, 0))
    (x, y, veer), turn, limit = np.array(moves[Action.FORWARD]).T, np.array(moves[Action.RIGHT])[:, 2], math.radians(6)
    assert stats.kstest(np.hypot(x, y), stats.truncnorm(-1.6, 1.6, 0.4, 0.05).cdf).pvalue > 0.01
    assert stats.kstest(veer, stats.truncnorm(-limit, limit).cdf).pvalue > 0.01
    assert stats.kstest(turn, stats.truncnorm(-limit, limit, -math.pi / 6).cdf).pvalue > 0.01
    np.testing.assert_allclose(np.arctan2(y, x), veer)


def test_reversed_actions_lead_back_to_the_start():
    actions, pose = (
        [Action.FORWARD, Action.LEFT, Action.FORWARD, Action.RIGHT, Action.RIGHT, Action.FORWARD],
        np.zeros(3),
    )
    for action in [*actions, *[Action.LEFT] * 6, *reversed_actions(actions)]:
        pose = compose(pose, arc(action.value.vx, action.value.yaw_rate))
    np.testing.assert_allclose(pose[:2], 0, atol=1e-9)


def test_a_random_way_has_its_length_and_keeps_clear():
    roadmap = Roadmap(building(1_000_002).plan)
    path = roadmap.wander(np.random.default_rng(0), 40)
    assert distances_along(path)[-1] == pytest.approx(40, rel=0.02) and roadmap.plan.clearance_at(path).min() > 0.3
    assert math.dist(path[0], path[80]) <= roadmap.geodesic_m(path[0], path[80]) <= 8.3
