import numpy as np
import pytest
from routes import VEHICLE, placed_navigator

from retrail.route.obstacles import CELL_M, DROP, LOW, SIDE, TALL
from retrail.route.planner import STATION_M

SURE, UNSURE = (0.03, 0.03, 0.02), (0.3, 0.3, 0.02)
Y, X = (np.mgrid[:SIDE, :SIDE] - SIDE // 2) * CELL_M
WALL = abs(X - 1.3) < 0.12
DOOR_TO_THE_LEFT, POST = WALL & (abs(Y - 0.7) > 0.5), WALL & (abs(Y) < 0.12)


def placed(errors=SURE, left_m=None, marks=()):
    """Its map has those (layer, cells, evidence)."""
    nav = placed_navigator(errors, left_m)
    for mark in marks:
        marked(nav, *mark)
    return nav


def marked(nav, layer, cells, evidence):
    nav.lookout.obstacles._evidence[layer] = cells * evidence
    nav.lookout.obstacles._measure()
    return nav.outlook().way


def test_an_unsure_robot_takes_the_doorway_beside_its_line_for_the_taught_one():
    nav = placed(UNSURE, marks=[(TALL, DOOR_TO_THE_LEFT, 3)])
    before = nav.tracker.pose.copy()
    assert nav.lookout.fit_to_walls()
    assert -0.75 < nav.tracker.pose[1] - before[1] < -0.35
    assert nav.outlook().way.narrowest_m > VEHICLE.radius_m


@pytest.mark.parametrize(
    ("errors", "left_m", "marks"),
    [
        (SURE, None, [(TALL, DOOR_TO_THE_LEFT, 3)]),
        (UNSURE, None, [(TALL, WALL, 3)]),
        (UNSURE, None, [(LOW, DOOR_TO_THE_LEFT, 3)]),
        (UNSURE, None, [(TALL, DOOR_TO_THE_LEFT, 3), (DROP, X > 1.5, 0.8)]),
        (UNSURE, 1.5, [(TALL, WALL, 3)]),
    ],
    ids=["sure", "no doorway", "no wall", "sign of a drop", "door shut before the goal"],
)
def test_the_position_is_not_blamed(errors, left_m, marks):
    nav = placed(errors, left_m, marks)
    before = nav.tracker.pose.copy()
    assert not nav.lookout.fit_to_walls() and (nav.tracker.pose == before).all()


def test_it_goes_round_nothing_while_there_is_a_sign_of_a_drop():
    nav = placed()
    assert not marked(nav, LOW, POST, 3).blocked
    assert marked(nav, DROP, (X > 1) & (Y > 0.5), 0.8).blocked


def test_a_thread_across_the_floor_does_not_block_but_a_kerb_does():
    assert not marked(placed(), LOW, abs(X - 1.3) < 0.03, 1.2).blocked
    assert marked(placed(), LOW, abs(X - 1.3) < 0.07, 1.2).blocked


def test_standing_on_a_mark_is_no_licence_to_cross_others():
    nav = placed(marks=[(TALL, np.hypot(X, Y) < 0.1, 3)])
    assert not nav.outlook().way.blocked
    way = marked(nav, TALL, (np.hypot(X, Y) < 0.1) | WALL, 3)
    assert way.blocked and len(way.points) * STATION_M < 1.4


def test_a_plain_drop_is_kept_in_mind_through_a_search_but_a_suspicion_fades():
    plain, suspected = placed(marks=[(DROP, X > 1.2, 2)]), placed(marks=[(DROP, X > 1.2, 1.1)])
    assert suspected.outlook().way.blocked and not marked(suspected, DROP, X > 1.2, 0.5).blocked
    plain.search()
    plain.settle(plain.tracker.pose.copy(), 0.0, SURE)
    assert marked(plain, DROP, X > 1.2, 0.5).blocked
