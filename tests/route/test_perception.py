import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from routes import CAMERA, hall

from retrail import Calibration, Camera
from retrail.core.geometry import attitude, compose
from retrail.route.matcher import SHIPPED, Pairing, default_matcher
from retrail.route.planner import STATION_M, plan
from retrail.route.pose_solver import solve
from retrail.route.view import Viewer
from retrail.sim.render import Eye, render

SPAN, POSE = math.radians(80), np.array([4.0, 3.0, 0.4])


def seen(pose, camera=CAMERA, size=(160, 120)):
    return default_matcher().see(Viewer(camera, *size, SPAN), render(hall(), Eye.on(pose, camera), size).colour)


def test_the_shipped_matcher_is_small():
    assert SHIPPED.stat().st_size < 8e6


@pytest.mark.parametrize("move", [(0.3, 0, 0), (-0.2, 0.2, 0.2), (0.1, -0.3, -0.3)])
@pytest.mark.parametrize("camera", [CAMERA, Camera(100, 0.35, pitch_deg=10, forward_m=0.2)])
def test_the_pose_between_two_views(move, camera):
    (relation,) = default_matcher().relate(seen(compose(POSE, move), camera, (320, 240)), [Pairing(seen(POSE))])
    assert relation.plausible and np.all(np.abs(relation.pose - move) < (0.15, 0.15, 0.035))


def test_the_solver_recovers_an_exact_pose_through_a_third_of_outliers():
    rng, live, move = np.random.default_rng(0), replace(seen(POSE), tilt=np.zeros(2)), np.array([0.5, -0.3, 0.25])
    points = live.viewer.cell_rays * live.depths_m[:, None] @ attitude(move[2], 0, 0).T + (*move[:2], 0)
    where = np.vstack([live.viewer.cells(points).T, np.full((2, 160), 2.5), np.zeros(160)]).astype(np.float32)
    where[:2, ::3] = rng.uniform(0, 9, (2, 54))
    (relation,) = solve(live, [live], where[None], np.ones((1, 160), np.float32), np.array([9.0]), [None], [True])
    np.testing.assert_allclose(relation.pose, move, atol=0.01)
    assert relation.support == pytest.approx(106, abs=6)


def test_ranges_reach_the_wall():
    live = seen((7.0, 3.5, 0))
    np.testing.assert_allclose(live.ranges_m[8:-8] * np.cos(live.viewer.range_bearings[8:-8]), 1.94, rtol=0.15)


def test_a_fisheye_and_a_pinhole_give_the_same_view():
    wide = render(hall(), Eye(*POSE[:2], 0.5, POSE[2], fov_deg=130), (1000, 800)).colour
    focal, matrix, bend = (
        500 / math.tan(math.radians(65)),
        np.array([[170.0, 0, 159.5], [0, 170, 119.5], [0, 0, 1]]),
        np.array([0.05, -0.02, 0, 0]),
    )
    pixels = np.mgrid[:240, :320][::-1].transpose(1, 2, 0).reshape(-1, 1, 2).astype(np.float32)
    source = cv2.fisheye.undistortPoints(pixels, matrix, bend).reshape(240, 320, 2) * focal + np.float32([499.5, 399.5])
    fisheye = Camera(
        height_m=0.5, calibration=Calibration(320, 240, 170, 170, 159.5, 119.5, "equidistant", tuple(bend))
    )
    live = default_matcher().see(Viewer(fisheye, 320, 240, SPAN), cv2.remap(wide, source, None, cv2.INTER_LINEAR))
    (relation,) = default_matcher().relate(live, [Pairing(seen(POSE))])
    assert relation.convincing and np.all(np.abs(relation.pose) < (0.06, 0.06, 0.015))


@pytest.mark.parametrize(("half_width", "blocked"), [(0.2, False), (3.0, True)])
def test_the_planner_passes_what_it_can(half_width, blocked):
    def clearance_at(points):
        return np.hypot(points[..., 0] - 1.2, np.maximum(np.abs(points[..., 1] - 0.05) - half_width, 0))

    line = np.column_stack([np.arange(17) * STATION_M, np.zeros(17)])
    way = plan(line, np.tile([1.0, 0.0], (17, 1)), clearance_at, 0.2)
    assert way.blocked == blocked and clearance_at(way.points).min() >= 0.15
    assert way.points[-1, 0] < 1.1 if blocked else way.points[:, 1].min() < -0.4 < way.points[-1, 1]
