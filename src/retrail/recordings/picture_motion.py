"""How the picture moves from one frame to the next, which shows which way, and how fast, the robot turned."""

from collections.abc import Sequence

import cv2
import numpy as np

TRACKING_PX = 160
_FEWEST_POINTS, _FEWEST_PAIRS = 8, 15
_CLEAR_CORRELATION, _CLEAR_DEVIATIONS = 0.3, 4.0


def tracked_points(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Corners that can be followed into the next RGB picture and back, as (N, 4): x and y before, then after."""
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (before, after))
    corners = cv2.goodFeaturesToTrack(first, 80, 0.005, 6) if first.shape == second.shape else None
    if corners is None:
        return np.empty((0, 4))
    there, found, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(13, 13))
    back, _, _ = cv2.calcOpticalFlowPyrLK(second, first, there, there.copy(), winSize=(13, 13))
    corners, there, back = (points.reshape(-1, 2) for points in (corners, there, back))
    return np.hstack([corners, there])[(found.ravel() == 1) & (np.hypot(*(back - corners).T) < 0.5)]


def turn_agreement(tracks: Sequence[np.ndarray], turns: Sequence[float]) -> float | None:
    """The correlation of turns with the picture's slide to the right: above 0 if left is positive, None if unclear."""
    pairs = [
        (np.median(points[:, 2] - points[:, 0]), turn)
        for points, turn in zip(tracks, turns, strict=True)
        if len(points) >= _FEWEST_POINTS
    ]
    if len(pairs) < _FEWEST_PAIRS or np.std(pairs, axis=0).min() < 1e-6:
        return None
    correlation = float(np.corrcoef(np.transpose(pairs))[0, 1])
    return correlation if abs(correlation) >= max(_CLEAR_CORRELATION, _CLEAR_DEVIATIONS / len(pairs) ** 0.5) else None
