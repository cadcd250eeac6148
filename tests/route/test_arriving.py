import numpy as np
import pytest
from routes import CAMERA, VEHICLE, across_the_hall, placed_navigator

from retrail import Command, Frame, RoutePilot, Status
from retrail.route import following
from retrail.route.docking import Docking, dock
from retrail.route.manoeuvres import Answer, Manoeuvres


@pytest.mark.parametrize(
    ("error_m", "unconfirmed_m", "verdict"),
    [(0.19, 0.3, Docking.ARRIVED), (0.07, 2.0, Docking.ARRIVED), (0.19, 2.0, Docking.LOST)],
)
def test_odometry_alone_vouches_for_a_goal_only_when_it_is_sure(monkeypatch, error_m, unconfirmed_m, verdict):
    def excused(*_, **__):
        return True
        yield

    moves = Manoeuvres(placed_navigator((error_m, error_m, 0.02), left_m=0), VEHICLE, reverse=False)
    moves.nav.doubt.driven_m = unconfirmed_m
    monkeypatch.setattr(moves, "face", excused)
    monkeypatch.setattr(moves, "glance", excused)
    with pytest.raises(StopIteration) as end:
        next(dock(moves))
    assert end.value.value is verdict


def test_a_vague_find_does_not_displace_odometry():
    for vague in (True, False):
        nav = placed_navigator((0.5, 0.5, 0.02))
        nav.confirmations, found = 5, nav.tracker.pose + (0.5, 0, 0)
        nav.settle(found, 0.5, (0.3, 0.3, 0.02), vague)
        assert np.allclose(nav.tracker.pose, found) != vague


def test_it_stays_lost_at_a_goal_that_it_cannot_confirm(monkeypatch):
    def unsure(moves):
        yield Answer(Command())
        return Docking.LOST

    taught = across_the_hall()
    pilot, last = RoutePilot(taught.route, CAMERA, VEHICLE), taught.frames[-1]
    monkeypatch.setattr(following, "dock", unsure)
    monkeypatch.setattr(pilot.navigator_for(last).tracker, "correct", lambda *_: False)
    steps = [pilot.step(Frame(last.image, 0.1 * tick), Command()) for tick in range(80)]
    assert all(step.status is Status.LOST and "goal" in step.reason for step in steps[-40:])
