import numpy as np
import pytest

from retrail.core.errors import BadInput
from retrail.core.frame import Frame

IMAGE = np.zeros((16, 20, 3), np.uint8)


@pytest.mark.parametrize(
    "image", [None, IMAGE / 255, IMAGE[..., 0], IMAGE[:8], np.zeros((20, 20, 4), np.uint8), IMAGE.transpose(2, 0, 1)]
)
def test_anything_but_an_rgb_picture_is_refused(image):
    with pytest.raises(BadInput, match=r"\(H, W, 3\)"):
        Frame(image, 0.0)


@pytest.mark.parametrize("time_s", [None, np.nan, np.inf, "1.5"])
def test_a_time_must_be_a_finite_number(time_s):
    with pytest.raises(BadInput, match="time"):
        Frame(IMAGE, time_s)


@pytest.mark.parametrize("odometry", [(0, 0), (0, np.nan, 0), 3.0, "xyz"])
def test_odometry_must_be_three_finite_numbers(odometry):
    with pytest.raises(BadInput, match="odometry"):
        Frame(IMAGE, 0.0, odometry)


def test_numpy_numbers_are_accepted():
    assert list(Frame(IMAGE, np.float32(1), np.arange(3)).odometry) == [0, 1, 2]
