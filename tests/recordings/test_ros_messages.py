import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from retrail import BadInput, Camera, Command
from retrail.recordings import ros_messages as ros

R, G, B = 200, 120, 40
Y, U, V = 132, 81, 169  # the same colour in video-range BT.601
PIXELS = {
    "rgb": [[[R, G, B]]],
    "bgr": [[[B, G, R]]],
    "rgba": [[[R, G, B, 255]]],
    "bgra": [[[B, G, R, 255]]],
    "bayer_rggb": [[[R], [G]], [[G], [B]]],
    "bayer_bggr": [[[B], [G]], [[G], [R]]],
    "bayer_gbrg": [[[G], [B]], [[R], [G]]],
    "bayer_grbg": [[[G], [R]], [[B], [G]]],
}


def raw_image(encoding, rows, width, height=None, padding=3, big_endian=False):
    rows = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    shape = {"height": height or len(rows), "width": width, "step": padded.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=big_endian, data=padded.tobytes(), **shape)


def compressed(form, stored, codec=".png"):
    return SimpleNamespace(format=form, data=cv2.imencode(codec, stored)[1].tobytes())


def assert_is_our_colour(image, width, height):
    assert (image.shape, image.dtype) == ((height, width, 3), np.uint8)
    np.testing.assert_allclose(image, np.broadcast_to((R, G, B), image.shape), atol=3)


@pytest.mark.parametrize(("bits", "dtype"), [(8, "u1"), (16, "<u2"), (16, ">u2")])
@pytest.mark.parametrize("layout", PIXELS)
def test_every_layout_with_an_odd_width_and_padded_rows(layout, bits, dtype):
    rows = (np.tile(PIXELS[layout], (20, 21, 1))[:20, :21] << (bits - 8)).astype(dtype)
    message = raw_image(f"{layout}{bits}", rows, 21, big_endian=dtype[0] == ">")
    assert_is_our_colour(ros.picture_of(message), 21, 20)


@pytest.mark.parametrize(
    ("encoding", "pair"),
    [("yuv422", (U, Y, V, Y)), ("uyvy", (U, Y, V, Y)), ("yuv422_yuy2", (Y, U, Y, V)), ("yuyv", (Y, U, Y, V))],
)
def test_packed_yuv(encoding, pair):
    assert_is_our_colour(ros.picture_of(raw_image(encoding, np.tile(np.uint8(pair), (20, 12)), 24)), 24, 20)


@pytest.mark.parametrize(
    ("encoding", "chroma", "chroma_rows", "padding"),
    [("nv21", (V, U), 10, 4), ("nv12", (U, V), 10, 0), ("nv24", (U, V), 40, 0)],
)
def test_planar_yuv(encoding, chroma, chroma_rows, padding):
    rows = np.vstack([np.full((20, 24), Y, np.uint8), np.tile(np.uint8(chroma), (chroma_rows, 12))])
    assert_is_our_colour(ros.picture_of(raw_image(encoding, rows, 24, 20, padding)), 24, 20)


@pytest.mark.parametrize(
    ("encoding", "value"),
    [("mono8", np.uint8(200)), ("8UC1", np.uint8(200)), *[("mono16", np.uint16(200 << s)) for s in (2, 4, 8)]],
)
def test_grey_is_not_dark_even_if_it_holds_only_10_or_12_bits(encoding, value):
    image = ros.picture_of(raw_image(encoding, np.full((20, 21), value), 21))
    np.testing.assert_array_equal(image, np.full((20, 21, 3), 200))


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        *[(form, PIXELS["bgr"]) for form in ("", "jpg", "jpeg", "rgb8; jpeg compressed bgr8")],
        ("rgb8; jpeg compressed rgb8", PIXELS["rgb"]),
        ("bgra8; png compressed bgra8", PIXELS["bgra"]),
        ("bayer_rggb8; png compressed ", PIXELS["bayer_rggb"]),
    ],
)
def test_compressed_images(form, stored):
    message = compressed(form, np.tile(np.uint8(stored), (20, 24, 1))[:20, :24], ".png" if "png" in form else ".jpg")
    assert_is_our_colour(ros.picture_of(message), 24, 20)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw_image("16UC1", np.ones((20, 20), np.uint16), 20), "depth"),
        (raw_image("32FC1", np.ones((20, 20), np.float32), 20), "depth"),
        (SimpleNamespace(format="32FC1; compressedDepth png", data=b"x"), "depth"),
        (SimpleNamespace(format="jpeg", data=b""), "empty"),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1"), "h264"),
        (raw_image("rgb8", np.ones((10, 60), np.uint8), 20, height=20), "cannot be made of"),
        (raw_image("cmyk8", np.ones((20, 80), np.uint8), 20), "cmyk8"),
    ],
)
def test_what_is_not_a_picture_is_refused_not_replaced(message, cause):
    with pytest.raises(BadInput, match=cause):
        ros.picture_of(message)


@pytest.fixture(params=[ros.ros1, ros.ros2])
def messages(request):
    return request.param()


def test_calibration_follows_binning_and_crop(messages):
    info = messages.camera_info(Camera(fov_deg=90).lens(1280, 960), 0)
    assert ros.calibration_of(info).fov_deg == pytest.approx(90, abs=0.5)

    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 320, 240, 640, 480
    lens = ros.calibration_of(info)

    assert (lens.width, lens.height, lens.fx) == (320, 240, pytest.approx(320))
    assert lens.fov_deg == pytest.approx(2 * math.degrees(math.atan(0.5)), abs=0.5)


def test_uncalibrated_fisheye_and_rectified_cameras():
    info = ros.ros2().camera_info(Camera(fov_deg=90).lens(640, 480), 0)
    info.distortion_model, info.d, info.p[0] = "equidistant", np.zeros(4), 320 * math.sqrt(3)
    assert ros.calibration_of(info).fov_deg == pytest.approx(math.degrees(2), abs=0.5)  # 320 px at 320 px a radian
    assert ros.calibration_of(info, rectified=True).fov_deg == pytest.approx(60, abs=0.5)
    info.k[0] = 0
    assert ros.calibration_of(info) is None


def test_a_left_turn_is_positive_about_z(messages):
    odometry = messages.odometry((1.0, 2.0, math.pi / 2), 3.25)
    facing = odometry.pose.pose.orientation
    assert (facing.z, facing.w) == pytest.approx((math.sqrt(0.5), math.sqrt(0.5)))
    facing.z, facing.w = -0.5, math.sqrt(0.75)
    assert ros.pose_of(odometry) == pytest.approx((1, 2, -math.pi / 3))
    assert ros.stamp_of(odometry) == 3.25


def test_a_twist_on_the_wire_is_six_doubles(messages):
    command = Command(0.5, 0.25, -0.125, 1.5)
    wire = messages.encode(messages.twist(command))
    assert np.frombuffer(wire[-48:], "<f8").tolist() == [0.5, 0.25, -0.125, 0, 0, 1.5]
    assert (
        ros.command_of(messages.decode(wire, ros.TWIST))
        == command
        == ros.command_of(messages.twist_stamped(command, 1))
    )
    with pytest.raises(BadInput, match="not a ROS"):
        messages.decode(wire[:20], ros.TWIST)
    with pytest.raises(BadInput, match="not a ROS"):
        messages.decode(wire, "own_msgs/msg/Twist")
