import math

import numpy as np
import pytest

from retrail import Command
from retrail.drive import Robot
from retrail.sim.link import open_sim
from retrail.sim.serve import SCAN_BEARINGS, laser_ranges


def sim(options="", **settings):
    return open_sim(Robot().at(f"sim:?length=2&width=64&{options}"), **settings)


def demonstrate(link, frames):
    link.report({"status": "recording"})
    return [link.observe(0) for _ in range(frames)]


def test_the_same_url_gives_the_same_run_and_another_seed_another():
    first, second, other = (demonstrate(sim(options), 5)[-1] for options in ("", "", "seed=1"))
    assert np.array_equal(first.image, second.image) and not np.array_equal(first.image, other.image)
    assert first.time_s == pytest.approx(0.5)


def test_homing_starts_where_the_expert_stops_and_the_robot_is_then_carried_back():
    link, at_end = sim(), sim(homing=True).robot.pose
    start = link.robot.pose.copy()
    demonstrate(link, 60)
    np.testing.assert_allclose(link.robot.pose[:2], at_end[:2], atol=0.1)
    assert abs(math.remainder(link.robot.pose[2] - at_end[2], math.tau)) < 0.2
    link.report({"status": "recorded"})
    np.testing.assert_array_equal(link.robot.pose, start)


def test_the_expert_laps_a_lane_track_untouched():
    link = sim("track=0")
    demonstrate(link, 300)
    assert link.robot.travelled_m > 11 and not link.robot.touched


def test_the_laser_measures_the_way_to_the_first_bump():
    robot = sim().robot
    ahead_m = laser_ranges(robot, (0, 0, 0))[np.abs(SCAN_BEARINGS).argmin()]
    assert laser_ranges(robot, (0, 0, math.pi))[0] == pytest.approx(ahead_m, abs=0.02)
    robot.advance(Command(0.5), 40)
    assert robot.touched and robot.travelled_m < ahead_m
