import numpy as np
import pytest
from routes import CAMERA, VEHICLE, circle, hall, lesson

from retrail import RoutePilot
from retrail.route.finder import Finder, Reckoned
from retrail.route.odometer import Motion

STILL, BROKEN = (Motion(np.zeros(3), np.zeros(3), seen=not broken, broken=broken) for broken in (False, True))


@pytest.fixture(scope="module")
def loop():
    return lesson(hall(), circle(), odometry=True)


def found_at(loop, frame, odometry_at, first_motion=STILL):
    """The share of the loop at which `frame` is found, when odometry says that the robot is at a share of it."""
    nav = RoutePilot(loop.route, CAMERA, VEHICLE).navigator_for(loop.frames[0])
    course, live = nav.course, nav.memory.see(loop.frames[frame].image)
    stop = round(odometry_at * (len(course.along) - 1))
    finder = Finder(course, nav.memory, course.along[stop], Reckoned(course.poses[stop].copy(), 0.7))
    for motion in [first_motion] + [STILL] * 15:
        finder.look(live, motion)
    found = finder.verdict(looked_round=True)
    return course.along[found.stop] / course.length


def test_a_search_at_the_end_of_a_loop_does_not_start_it_again(loop):
    assert found_at(loop, -2, odometry_at=1) > 0.85


@pytest.mark.parametrize("motion", [STILL, BROKEN])
def test_a_strong_match_elsewhere_overrules_odometry(loop, motion):
    assert found_at(loop, len(loop.frames) // 3, odometry_at=1, first_motion=motion) == pytest.approx(1 / 3, abs=0.1)
