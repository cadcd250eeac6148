import numpy as np

from retrail.route.planner import STATION_M, plan

RADIUS_M = 0.2


def bend(radius_m):
    """A line that goes straight for 0.9 m and then turns left, and its directions."""
    turns = (np.arange(17) * STATION_M - 0.9).clip(0, np.pi * radius_m) / radius_m
    directions = np.column_stack([np.cos(turns), np.sin(turns)])
    return STATION_M * (directions.cumsum(axis=0) - directions[0]), directions


def clear_of(centre, radius_m):
    return lambda points: np.linalg.norm(points - centre, axis=-1) - radius_m


def test_it_leaves_the_line_to_pass_a_post():
    line, directions = bend(1e3)
    way = plan(line, directions, clearance_at := clear_of((1.2, 0), 0.15), RADIUS_M)
    assert not way.blocked and clearance_at(way.points).min() > RADIUS_M


def test_it_keeps_to_the_line_where_leaving_it_leads_nowhere():
    line, directions = bend(1e3)
    way = plan(line, directions, lambda points: (1.5 + points[..., 1] - points[..., 0]) / 2**0.5, RADIUS_M)
    assert way.blocked and len(way.points) > 6 and np.abs(way.points[:, 1]).max() < 0.25


def test_it_does_not_hide_inside_a_bend():
    line, directions = bend(0.5)
    way = plan(line, directions, clear_of((2.6, 0.5), 1.55), RADIUS_M)
    assert way.blocked
