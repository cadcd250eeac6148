from contextlib import closing

import cv2
import numpy as np
import pytest

from retrail import Camera
from retrail.lane.ground import Ground
from retrail.lane.ground_fit import fit_ground
from retrail.lane.views import body_edge, rejoining_turns
from retrail.recordings import TurnUnit
from retrail.sim.lane.demonstration import CAR, ROBOT, Demonstration
from retrail.sim.render import Eye, render
from retrail.train.lane.examples import Examples


@pytest.mark.parametrize(("left_m", "turned"), [(0.15, 0.0), (0.0, 0.3), (-0.2, 0.25)])
def test_a_warped_picture_shows_the_floor_as_a_moved_camera_sees_it(left_m, turned):
    track, camera, ground = ROBOT.track(0), Camera(90, 0.2, 22), Ground(0.75, 90, 22)
    here, there = (
        render(track.scene, Eye.on(pose, camera)).colour
        for pose in (track.pose_at(1), track.pose_at(1, left_m, turned))
    )
    pixels = np.stack(np.meshgrid(np.arange(160) - 79.5, np.arange(120) - 59.5), axis=-1)

    source = (160 * ground.seen_from_origin(pixels / 160, 0, left_m / 0.2, turned) + (79.5, 59.5)).astype(np.float32)

    floor = ((source >= 0) & (source <= (159, 119))).all(axis=-1) & (pixels[..., 1] > -10)
    warped = cv2.remap(here, source, None, cv2.INTER_LINEAR)
    assert cv2.absdiff(warped, there)[floor].mean() < 0.35 * cv2.absdiff(here, there)[floor].mean()


def test_rejoining_turns_point_back_to_the_path_and_ease_off():
    turns = rejoining_turns(Ground(0.75), np.array([1.0, 0, -1, 0]), np.array([0, 0.4, 0, 0]))

    assert np.sign(turns[:, 0]).tolist() == [-1, -1, 1, 0]
    assert (np.abs(turns[:3, -1]) < np.abs(turns[:3, 0])).all()


@pytest.mark.parametrize("body", [ROBOT, CAR], ids=["robot", "car"])
def test_the_horizon_and_the_pace_are_found_from_the_pictures(body):
    with closing(Examples([Demonstration(body, [2], 12)], (80, 60), lambda items, *_: items)) as examples:
        found = fit_ground(examples.moves(), examples.aspect, examples.unit, Camera(), examples.speeds[1])

    true = Ground(0.75, body.camera.fov_deg, body.camera.pitch_deg)
    assert found.measured
    assert found.horizon == pytest.approx(true.horizon, abs=0.04)
    assert found.pace == pytest.approx(body.speed / body.camera.height_m, rel=0.35)


def test_with_nothing_to_track_the_stated_camera_is_used():
    ground = fit_ground([], 0.75, TurnUnit.RAD_PER_S, Camera(70, 0.1, 25), usual_speed=0.3)

    assert (ground.fov_deg, ground.pitch_deg, ground.pace, ground.measured) == (70, 25, pytest.approx(3), False)


def test_a_bumper_is_told_from_the_moving_floor():
    pictures = np.random.default_rng(0).integers(100, 200, (50, 60, 80, 3), np.uint8)
    assert body_edge(pictures) == 1

    pictures[:, 51:, 20:60] = 10
    assert body_edge(pictures) == pytest.approx(2 * 50 / 60 - 1)
