import math

import numpy as np
import pytest
from routes import CAMERA, across_the_hall, hall
from scipy.interpolate import CubicSpline

from retrail import Frame, Locator
from retrail.route import heading
from retrail.route.view import CELL, COLUMNS
from retrail.sim.render import Eye, render


class Counting(Locator):
    looks = 0

    def locate(self, frame):
        self.looks += 1
        return super().locate(frame)


def film(rate_hz=30, count=40):
    """From taught frame 30 on, a third of a taught frame at a time, turning 0.3 degrees further left at each."""
    poses = np.array(across_the_hall().poses)
    places = 30 + np.arange(count) / 3
    x, y, yaw = (np.interp(places, np.arange(len(poses)), column) for column in poses.T)
    turns = np.radians(0.3) * np.arange(count)
    eyes = [Eye.on(pose, CAMERA) for pose in np.column_stack([x, y, yaw + turns])]
    return [Frame(render(hall(), eye).colour, index / rate_hz) for index, eye in enumerate(eyes)], places, turns


def test_video_is_placed_frame_by_frame_though_few_frames_are_matched():
    (frames, places, turns), locator = film(), Counting(across_the_hall().route)

    given, found = zip(*locator.locate_all(frames), strict=True)

    assert list(given) == frames and locator.looks < len(frames) / 2
    np.testing.assert_allclose([location.taught_frame for location in found], places, atol=3)
    np.testing.assert_allclose([location.heading for location in found], turns, atol=math.radians(1.5))
    assert (np.diff([location.heading for location in found]) != 0).all()


@pytest.mark.parametrize("odd", [14, 15, 38])
def test_one_foreign_frame_in_a_video_is_not_given_its_neighbours_place(odd):
    frames = film()[0]
    frames[odd] = Frame(np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8), frames[odd].time_s)

    found = [location.key is not None for _, location in Locator(across_the_hall().route).locate_all(frames)]

    assert not found[odd] and sum(found) >= len(frames) - 3


def test_every_frame_of_a_slow_recording_is_matched():
    locator = Counting(across_the_hall().route)
    assert len(list(locator.locate_all(film(rate_hz=15, count=8)[0]))) == locator.looks == 8


def test_the_heading_spline_is_scipys():
    values = np.random.default_rng(0).normal(size=2 * COLUMNS - 1)
    expected = CubicSpline(np.arange(len(values)) * CELL, values)(np.arange((len(values) - 1) * CELL + 1))
    np.testing.assert_allclose(heading._spline() @ values, expected, atol=1e-6)
