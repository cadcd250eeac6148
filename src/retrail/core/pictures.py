"""The one picture preprocessing, shared by training and driving."""

import cv2
import numpy as np


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Halving is OpenCV's fast path, so it does most of the work."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    if image.shape[:2] == (height, width):
        return image
    squeezed = image.shape[1] >= 2 * width or image.shape[0] >= 2 * height
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if squeezed else cv2.INTER_LINEAR)


def thumbnail(image: np.ndarray, size: tuple[int, int], sampled_px: int) -> np.ndarray:
    """A tiny float32 picture for telling frames apart, at a fixed cost: only about `sampled_px` columns are read."""
    stride = max(image.shape[1] // sampled_px, 1)
    return resize(image[::stride, ::stride], *size).astype(np.float32)


def shrink_to(image: np.ndarray, longest_px: int) -> np.ndarray:
    """The same picture, with neither side over `longest_px`."""
    height, width = image.shape[:2]
    scale = min(1.0, longest_px / max(height, width))
    return resize(image, max(1, round(width * scale)), max(1, round(height * scale)))


def encode_jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return data.tobytes()


def decode_picture(data: bytes) -> np.ndarray | None:
    """Upright RGB from the bytes of a picture file, or None if they are not one."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    return None if image is None else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
