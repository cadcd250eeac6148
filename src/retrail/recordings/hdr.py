"""HDR video, as recent phones record it, turned into ordinary sRGB. The curves are those of ITU-R BT.2100."""

from functools import cache

import cv2
import numpy as np

PQ, HLG = 16, 18  # transfer characteristics, as numbered in ITU-T H.273
_WHITE_NITS = 203  # where BT.2408 puts diffuse white
_KNEE = 0.7
_LEVELS = 4096
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def tone_map(rgb16: np.ndarray, transfer: int) -> np.ndarray:
    """uint8 sRGB from a uint16 BT.2020 picture with the PQ or HLG curve."""
    light: np.ndarray = cv2.transform(_light_table(transfer).take(rgb16), _BT2020_TO_BT709)
    return _srgb_table().take(light)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """Linear light for each 16-bit signal, with diffuse white at _LEVELS."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    return np.minimum(nits / _WHITE_NITS * _LEVELS, 2**16 - 1).round().astype(np.uint16)


@cache
def _srgb_table() -> np.ndarray:
    """Highlights above the knee roll off instead of clipping, so windows and lamps keep some detail."""
    light = np.arange(2**16) / _LEVELS
    over = np.maximum(light - _KNEE, 0)
    light = np.minimum(light, _KNEE) + (1 - _KNEE) * over / (over + 1 - _KNEE)
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * encoded).round().astype(np.uint8)
