"""The frozen encoder under every learned method's φ. It needs no torch, because the benchmark runs it too."""

from pathlib import Path

import cv2
import numpy as np

from retrail.core.models import WEIGHTS, load_model
from retrail.sim.retracing import CAMERA, PICTURE_SIZE

SHIPPED = WEIGHTS / "rpf"
ENCODER_KIND, ENCODER_FILE = "rpf encoder", "encoder.onnx"
CONTROLLER_KIND = "rpf controller"
# A picture's features are a grid. Its columns run from left to right, and its rows are these three groups.
COLUMNS, RANGES, DEPTHS, LOOKS = 16, 3, 5, 16
CHANNELS = RANGES + DEPTHS + LOOKS
PIXEL_SIZE = (224, 224)  # for the paper's own φ


class View:
    """A copy of the route pilot's view, for this one camera, which stays as it was when the encoder was frozen."""

    def __init__(self, bearings: list[float], slopes: list[float]) -> None:
        lens, (across, up) = CAMERA.lens(*PICTURE_SIZE), np.meshgrid(bearings, slopes)
        pixels = lens.project(np.stack([np.cos(across), np.sin(across), up], axis=-1)).astype(np.float32)
        self._maps = cv2.convertMaps(pixels[..., 0].copy(), pixels[..., 1].copy(), cv2.CV_16SC2)
        self._seen = np.all(np.abs(pixels - (lens.cx, lens.cy)) <= np.divide(PICTURE_SIZE, 2), axis=2).astype(np.uint8)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        pixels = cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        means, deviations = cv2.meanStdDev(pixels, mask=self._seen)
        gain = 54 / (deviations.mean() + 0.06 * means.mean() + 1.5)
        levelled = cv2.transform(pixels, np.hstack([gain * np.eye(3), 128 - gain * (0.4 * means.mean() + 0.6 * means)]))
        return cv2.copyTo(levelled, self._seen, np.full_like(pixels, 128))


class Encoder:
    def __init__(self, path: Path) -> None:
        model = load_model(path, ENCODER_KIND)
        self._session, self._view = model.session, View(**model.about["view"])

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Features (CHANNELS, COLUMNS) of a picture of PICTURE_SIZE."""
        return self._session.run(None, {"pixels": self._view(image)[None]})[0]
