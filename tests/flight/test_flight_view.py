import math

import numpy as np
import pytest
from flights import hall
from pinhole import pixels_of

from retrail import Camera, Frame
from retrail.drive.route_flight import levelled
from retrail.flight.view import BOTTOM_SLOPE, HEIGHT, SPAN, TOP_SLOPE, WIDTH, Viewer, bearings_seen
from retrail.sim.render import Eye, render

POINT = np.array([3.0, 0.9, -0.6])


def dot_seen_by(eye, size):
    rows, columns = np.mgrid[: size[1], : size[0]]
    column, row = pixels_of(POINT, eye, size)
    spot = 255 * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (size[0] / 40) ** 2)
    return np.dstack([spot] * 3).astype(np.uint8)


def middle_of(picture):
    weights = picture[..., 0].astype(float)
    return [(weights * index).sum() / weights.sum() for index in np.indices(weights.shape)[::-1]]


@pytest.mark.parametrize(
    ("fov_deg", "size", "pitch_deg", "tilt"),
    [(90, (128, 96), 0, (0, 0)), (65, (1280, 720), 12, (0, 0)), (110, (321, 243), 5, (-0.15, 0.2))],
)
def test_a_point_lands_at_its_bearing_and_slope_whatever_the_camera(fov_deg, size, pitch_deg, tilt):
    eye = Eye(0, 0, 0, 0, tilt[0] + math.radians(pitch_deg), tilt[1], fov_deg)
    column, row = middle_of(Viewer(Camera(fov_deg, pitch_deg=pitch_deg), *size).colour(dot_seen_by(eye, size), tilt))
    assert (0.5 - (column + 0.5) / WIDTH) * SPAN == pytest.approx(math.atan2(0.9, 3), abs=0.025)
    slope = TOP_SLOPE + (row + 0.5) / HEIGHT * (BOTTOM_SLOPE - TOP_SLOPE)
    assert slope == pytest.approx(-0.6 / math.hypot(3, 0.9), abs=0.025)


def test_a_narrow_camera_covers_only_its_own_bearings():
    view = Viewer(Camera(50), 160, 120).colour(np.full((120, 160, 3), 90, np.uint8))
    assert 2 * bearings_seen(view).sum() == pytest.approx(50, abs=3)


def test_depths_along_a_tilted_axis_become_level_distances():
    picture = render(hall(3).scene, Eye(0, 0, 1, 0, 0.2, 0.1, 100), (320, 240))
    ranges_m = Viewer(Camera(100), 320, 240).ranges(picture.depth_m, (0.2, 0.1))
    bearings = (0.5 - (np.arange(WIDTH) + 0.5) / WIDTH) * SPAN
    np.testing.assert_allclose(ranges_m[18, 15:-15], 3 / np.cos(bearings[15:-15]), rtol=0.03)


def test_a_route_pilot_is_shown_the_picture_that_a_level_drone_would_have_taken():
    frame = Frame(dot_seen_by(Eye(0, 0, 0, 0, 0.15, -0.2, 90), (160, 120)), 0.0, tilt=(0.15, -0.2))
    found = middle_of(levelled(frame, Camera(90)).image)
    np.testing.assert_allclose(found, pixels_of(POINT, Eye(0, 0, 0, fov_deg=90), (160, 120)), atol=0.7)
