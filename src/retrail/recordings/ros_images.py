"""The pixels of ROS's Image and CompressedImage, as RGB."""

import re
from io import BytesIO
from typing import Any

import cv2
import numpy as np

from retrail.core.errors import BadInput
from retrail.recordings.picture_files import read_picture, to_8_bits

# OpenCV names a Bayer pattern by the second row's second and third pixels, ROS by the top left four.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
# Channels, and OpenCV's conversion to RGB. With 8 or 16 appended, these are the encodings' names.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, conversion) for pattern, conversion in _BAYER.items()},
}
_PACKED_YUV = {"uyvy": cv2.COLOR_YUV2RGB_UYVY, "yuyv": cv2.COLOR_YUV2RGB_YUY2}
_PLANAR_YUV = {"nv21": cv2.COLOR_YUV2RGB_NV21, "nv12": cv2.COLOR_YUV2RGB_NV12}
# The bare OpenCV types name no colour order, but come from OpenCV programs, which keep blue first.
_ALIASES = {"yuv422": "uyvy", "yuv422_yuy2": "yuyv", "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc3": "bgr16"}
_DEPTH = re.compile(r"16[us]c1|32[fs]c1|64fc1|compresseddepth")


def is_depth(message: Any) -> bool:
    """Whether an Image or CompressedImage holds distances, and so is not a picture."""
    return bool(_DEPTH.search((message.encoding if hasattr(message, "encoding") else message.format).lower()))


def picture_of(message: Any) -> np.ndarray:
    """RGB uint8 (H, W, 3) from an Image or a CompressedImage. Raises BadInput if it is empty, damaged or depth."""
    if is_depth(message):
        raise BadInput("The image holds depth, not a picture. Choose the colour or grey camera's topic.")
    if not len(message.data):
        raise BadInput("The camera sent an empty image. Check its cable and driver.")
    return _raw_picture(message) if hasattr(message, "encoding") else _compressed_picture(message)


def _compressed_picture(message: Any) -> np.ndarray:
    if (image := read_picture(BytesIO(message.data))) is None:
        raise BadInput(
            f"A compressed image of format {message.format!r} is damaged, or is not JPEG, PNG or TIFF. "
            "Choose the camera's raw or JPEG topic."
        )
    form = message.format.lower()
    if bayer := re.match(r"bayer_(rggb|bggr|gbrg|grbg)", form):
        is_mosaic = np.array_equal(image[..., 0], image[..., 2])
        return cv2.cvtColor(image[..., 0], _BAYER[bayer[1]]) if is_mosaic else image
    # This names the order in which the channels were handed to OpenCV's encoder, which assumes blue first.
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if "compressed rgb" in form else image


def _raw_picture(message: Any) -> np.ndarray:
    encoding = _ALIASES.get(message.encoding.lower(), message.encoding.lower())
    height, width = message.height, message.width
    if encoding in _PACKED_YUV:
        pairs = _rows(message, height, 2 * width).reshape(height, width, 2)
        return cv2.cvtColor(pairs[:, : width & ~1], _PACKED_YUV[encoding])
    if encoding in _PLANAR_YUV and height % 2 == width % 2 == 0:
        return cv2.cvtColor(_rows(message, height * 3 // 2, width), _PLANAR_YUV[encoding])
    if encoding == "nv24":
        return _nv24_picture(message)
    named = re.fullmatch(r"(\D+)(8|16)", encoding)
    if named is None or named[1] not in _LAYOUTS:
        raise BadInput(
            f"retrail cannot read {width}x{height} images encoded as {message.encoding!r}. "
            "Set the camera's driver to rgb8, bgr8 or mono8, or choose its compressed topic."
        )
    (channels, conversion), sample_bytes = _LAYOUTS[named[1]], int(named[2]) // 8
    samples = _rows(message, height, width * channels * sample_bytes)
    if sample_bytes == 2:
        wide = np.ascontiguousarray(samples).view(">u2" if message.is_bigendian else "<u2")
        samples = to_8_bits(wide)
    image = samples.reshape(height, width, channels)
    return image.copy() if conversion is None else cv2.cvtColor(image, conversion)


def _nv24_picture(message: Any) -> np.ndarray:
    height, width = message.height, message.width
    planes = _rows(message, 3 * height, width, keep_padding=True)
    chroma = planes[height:].reshape(height, -1, 2)[:, :width]
    # OpenCV converts video-range YUV only from 4:2:2, so each pixel is written twice and read once.
    doubled = np.dstack([planes[:height, :width], chroma[..., 0], planes[:height, :width], chroma[..., 1]])
    return np.ascontiguousarray(cv2.cvtColor(doubled.reshape(height, -1, 2), cv2.COLOR_YUV2RGB_YUY2)[:, ::2])


def _rows(message: Any, count: int, row_bytes: int, keep_padding: bool = False) -> np.ndarray:
    data = np.frombuffer(message.data, np.uint8)
    # Some drivers leave `step` at zero or count it in pixels; the data's length then shows that rows are not padded.
    step = row_bytes if len(data) == count * row_bytes else message.step
    if min(message.width, message.height) < 2 or step < row_bytes or len(data) < count * step:
        raise BadInput(
            f"A {message.width}x{message.height} {message.encoding} image with step {message.step} cannot be made of "
            f"its {len(data)} bytes. Check the camera's driver."
        )
    return data[: count * step].reshape(count, step)[:, : step if keep_padding else row_bytes]
