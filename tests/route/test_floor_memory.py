import math

import numpy as np
import pytest
from routes import CAMERA, VEHICLE, hall, lesson, placed_navigator

from retrail import RoutePilot
from retrail.route.obstacles import DROP, Obstacles
from retrail.route.recall import floor_as_taught
from retrail.sim.changes import with_drop, with_mat
from retrail.sim.paths import resampled
from retrail.sim.robot import SimRobot

EDGE = (4.0, 3.5, 0)


def cleared_when_homing(taught_scene, scene):
    """The floor that is cleared round x = 5 m, seen from 6.3 m by a robot that faces the taught views."""
    taught = lesson(taught_scene, resampled(np.array([[1.5, 3.5], [7.0, 3.5]])), odometry=True)
    frame = SimRobot(scene, np.array([6.3, 3.5, math.pi]), CAMERA, VEHICLE).frame()
    nav = RoutePilot(taught.route, CAMERA, VEHICLE, home=True).navigator_for(frame)
    goal = nav.course.poses[-1]
    nav.tracker.place(goal + (4.8, 0, math.pi), nav.course.length - 4.8, (0.1, 0.1, 0.03))
    return floor_as_taught(
        nav.memory.see(frame.image), 1, nav.memory, nav.tracker, nav.course.length - 3.5, False, True
    )


def matted():
    return with_mat(hall(), np.random.default_rng(1), EDGE, 1.0, 6.8)


def test_a_mat_that_was_driven_over_is_recognised_from_the_other_side():
    assert len(cleared_when_homing(matted(), matted())) > 5


@pytest.mark.parametrize("taught_scene", [hall, matted])
def test_a_new_drop_is_not_cleared_even_where_a_mat_lay(taught_scene):
    assert len(cleared_when_homing(taught_scene(), with_drop(hall(), np.random.default_rng(0), EDGE, 1.0, 6.8))) == 0


def test_the_edge_of_a_drop_does_not_recede_while_any_sign_of_it_is_left():
    nav = placed_navigator((0.05, 0.05, 0.02))

    def stations_free(evidence, from_m):
        nav.lookout.obstacles._evidence[DROP] = 0
        nav.lookout.obstacles._evidence[DROP, :, nav.lookout.obstacles._cells(np.array([from_m, 0]))[1] :] = evidence
        nav.lookout.obstacles._measure()
        return len(nav.outlook().way.points)

    assert stations_free(2, 1.2) == stations_free(2, 1.8) == stations_free(0.5, 1.8) < 8
    assert stations_free(0, 1.8) > 15


def test_a_speck_is_no_drop_and_trust_clears_only_the_floor_nearby():
    obstacles, points = Obstacles(), np.array([[1.0, 0], [2.0, 0], [-1.0, 0]])
    (near, far, behind) = zip(*obstacles._cells(points), strict=True)
    for row, column in (near, far):
        obstacles._evidence[DROP, row - 2 : row + 3, column - 2 : column + 3] = 2
    obstacles._evidence[DROP][behind] = 2
    obstacles.trust(points[:1])
    assert obstacles.drop_at(points).tolist() == [False, True, False]
