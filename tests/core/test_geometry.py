import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from retrail.core.geometry import arc, attitude, between, compose, distances_along, points_at, to_body, to_world, wrap

POSES = np.random.default_rng(0).uniform(-3, 3, (2, 20, 3))


def matrix(pose):
    x, y, yaw = pose
    return np.array([[np.cos(yaw), -np.sin(yaw), x], [np.sin(yaw), np.cos(yaw), y], [0, 0, 1]])


def test_poses_combine_as_homogeneous_matrices_do():
    for a, b, composed, relative in zip(*POSES, compose(*POSES), between(*POSES), strict=True):
        np.testing.assert_allclose(matrix(composed), matrix(a) @ matrix(b), atol=1e-12)
        np.testing.assert_allclose(matrix(relative), np.linalg.inv(matrix(a)) @ matrix(b), atol=1e-12)
        assert max(abs(composed[2]), abs(relative[2])) <= np.pi


def test_one_pose_combines_with_many():
    np.testing.assert_allclose(compose((1, 2, np.pi / 2), [(1, 0, 0), (0, 1, 0)])[:, :2], [(1, 3), (0, 2)], atol=1e-12)


def test_west_is_to_the_left_of_a_body_that_faces_north():
    pose = (1, 2, np.pi / 2)

    np.testing.assert_allclose(to_body(pose, np.array([[-2.0, 3]])), [[1, 3]])
    np.testing.assert_allclose(to_world(pose, np.array([[1.0, 3]])), [[-2, 3]])


def test_wrapping_keeps_the_direction():
    angles = np.linspace(-20, 20, 101)

    np.testing.assert_allclose(wrap(angles), np.angle(np.exp(1j * angles)), atol=1e-12)


@pytest.mark.parametrize(
    ("distance", "turn", "end"), [(2, 0, (2, 0)), (np.pi, np.pi / 2, (2, 2)), (np.pi, -np.pi, (0, -2)), (0, 1, (0, 0))]
)
def test_an_arc_ends_on_its_circle(distance, turn, end):
    np.testing.assert_allclose(arc(distance, turn), (*end, turn), atol=1e-12)


def test_attitude_is_yaw_then_pitch_then_roll():
    for angles in POSES[0]:
        np.testing.assert_allclose(attitude(*angles), Rotation.from_euler("ZYX", angles).as_matrix(), atol=1e-12)


def test_a_polyline_is_measured_and_sampled():
    line = np.array([(0.0, 0, 10), (3, 4, 20), (3, 6, 30)])

    np.testing.assert_allclose(distances_along(line), [0, 5, 7])
    np.testing.assert_allclose(points_at(line, np.array([0, 5, 7]), [2.5, 6, 99]), [(1.5, 2, 15), (3, 5, 25), line[-1]])
