import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from retrail.core.camera import Calibration, Camera
from retrail.core.errors import BadInput

PLAIN = Calibration(640, 480, 420.0, 415.0, 325.0, 236.0)
LENSES = [
    PLAIN,
    replace(PLAIN, distortion=(-0.28, 0.07, 0.001, -0.002, 0.01)),
    replace(PLAIN, model="rational_polynomial", distortion=(0.5, -0.1, 0.001, 0.002, 0.01, 0.8, -0.05, 0.02)),
    replace(PLAIN, fx=260.0, fy=258.0, model="equidistant", distortion=(-0.02, 0.01, -0.004, 0.0005)),
]
YAML = """\
image_width: 640
image_height: 480
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [420.0, 0, 325.0, 0, 415.0, 236.0, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.28, 0.07, 1e-3, -0.002, 0.01]
"""


def opencv_form(lens):
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]), np.array(lens.distortion or [0.0] * 4)


@pytest.mark.parametrize("lens", LENSES)
def test_projection_agrees_with_opencv(lens):
    optical = np.random.default_rng(0).uniform((-1.4, -1, 2), (1.4, 1, 4), (200, 1, 3))
    project = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    expected, _ = project(optical, np.zeros(3), np.zeros(3), *opencv_form(lens))

    np.testing.assert_allclose(lens.project(optical[..., [2, 0, 1]] * (1, -1, -1)), expected, atol=1e-6)


@pytest.mark.parametrize("lens", LENSES)
def test_field_of_view_agrees_with_opencvs_undistortion(lens):
    undistort = cv2.fisheye.undistortPoints if lens.model == "equidistant" else cv2.undistortPoints
    edges = undistort(np.array([[[-0.5, lens.cy]], [[639.5, lens.cy]]]), *opencv_form(lens))

    assert Camera(calibration=lens).fov_deg == pytest.approx(np.degrees(np.ptp(np.arctan(edges[:, 0, 0]))), abs=0.6)


def test_a_fisheye_sees_behind_its_own_plane():
    lens = Calibration(640, 640, 180, 180, 320, 320, "equidistant", (0, 0, 0, 0))
    angle = np.radians(100)

    np.testing.assert_allclose(lens.project(np.array([[np.cos(angle), np.sin(angle), 0]])), [[320 - 180 * angle, 320]])


def test_rays_behind_a_lens_or_past_the_turn_of_its_polynomial_are_not_seen():
    assert np.isnan(PLAIN.project(np.array([[-1.0, 0.1, 0]]))).all()
    assert np.isnan(replace(PLAIN, distortion=(-0.3, 0, 0, 0)).project(np.array([[1.0, 1.8, 0]]))).all()


def test_a_field_of_view_spans_the_pictures_width():
    edges = Camera(fov_deg=90).lens(200, 100).project(np.array([[1.0, 1, 0], [1, -1, 0], [1, 0, 0.5]]))

    np.testing.assert_allclose(edges, [[-0.5, 49.5], [199.5, 49.5], [99.5, -0.5]], atol=1e-9)


def test_a_calibration_follows_a_resized_picture_but_not_a_cropped_one():
    camera, ray = Camera(calibration=LENSES[1]), np.array([[1, 0.3, -0.2]])

    np.testing.assert_allclose(camera.lens(160, 120).project(ray) + 0.5, (LENSES[1].project(ray) + 0.5) / 4)
    with pytest.raises(BadInput, match="another shape"):
        camera.lens(640, 360)


def test_a_ros_calibration_file_is_read(tmp_path):
    (tmp_path / "ost.yaml").write_text(YAML)

    assert Calibration.load(tmp_path / "ost.yaml") == LENSES[1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("image_width: 640\n", "", "image_width"),
        ("420.0", "0", "fx is 0"),
        ("plumb_bob", "equidistant", "equidistant"),
        ("420.0", "420,5", "not a usable"),
        (YAML, "", "not a usable"),
        ("image_width: 640", "image_width:", "image_width is None, not a number"),
        (YAML, "a:\n\tb: 1", "line 2 is not YAML"),
        ("front", "x" * 200_000, "larger than"),
    ],
    ids=["no width", "uncalibrated", "wrong model", "decimal comma", "empty", "empty width", "not yaml", "huge"],
)
def test_a_bad_calibration_file_is_refused(tmp_path, old, new, cause):
    (tmp_path / "ost.yaml").write_text(YAML.replace(old, new))

    with pytest.raises(BadInput, match=cause):
        Calibration.load(tmp_path / "ost.yaml")


@pytest.mark.parametrize(
    "setting", [{"fov_deg": 1.2}, {"fov_deg": 180}, {"height_m": 60}, {"height_m": np.nan}, {"pitch_deg": 90}]
)
def test_senseless_settings_are_refused(setting):
    with pytest.raises(BadInput, match="must be a number"):
        Camera(**setting)


def test_an_unknown_field_of_view_is_never_guessed():
    assert Camera(height_m=1).unknowns == ["field of view"]
    with pytest.raises(BadInput, match="--fov"):
        Camera().lens(640, 480)


def test_a_given_field_of_view_replaces_a_calibration():
    camera = Camera(height_m=0.5, calibration=PLAIN)

    assert camera.overridden(fov_deg=100, height_m=None) == Camera(fov_deg=100, height_m=0.5)


def test_a_camera_survives_json():
    camera = Camera(height_m=0.5, pitch_deg=10, forward_m=0.1, calibration=LENSES[3])

    assert Camera.from_dict(json.loads(json.dumps(camera.to_dict()))) == camera
