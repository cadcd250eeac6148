"""How far one view is turned from another, also where they have too little in common for a pose."""

import cv2
import numpy as np
from scipy.interpolate import CubicSpline

from retrail.route.pose_solver import Relation
from retrail.route.sighting import DESCRIPTOR, Sighting
from retrail.route.view import CELL, COLUMNS, ROWS, WIDTH

WEAK_SUPPORT, STRONG_SUPPORT = 50, 80
EDGE_WEIGHT = 0.2
_REACH_PX = WIDTH - CELL


def heading_between(live: Sighting, taught: Sighting, relation: Relation) -> float:
    """The solved turn where the match is strong. A weak match cannot tell a turn from a sidestep, and takes none."""
    trust = min(max((relation.support - WEAK_SUPPORT) / (STRONG_SUPPORT - WEAK_SUPPORT), 0.0), 1.0)
    solved = float(relation.pose[2])
    return solved if trust == 1 else trust * solved + (1 - trust) * _best_shift(live, taught)


def _best_shift(live: Sighting, taught: Sighting) -> float:
    """Slide one view over the other. Features say roughly where they agree, and upright edges say just where."""
    lower = (live.viewer.top - taught.viewer.top) / live.viewer.cell_slope
    (features, seen), (taught_features, taught_seen) = _features(live), _features(taught)
    rows, columns = np.divmod(np.arange(ROWS * COLUMNS), COLUMNS)
    down, across = rows[:, None] - rows - round(lower), columns[:, None] - columns + COLUMNS - 1
    likeness, both_seen, profiles = features @ taught_features.T, np.outer(seen, taught_seen), []
    for step in (0, -1, 1):
        sums, counts = (
            np.bincount(across[down == step], v[down == step], 2 * COLUMNS - 1) for v in (likeness, both_seen)
        )
        profiles.append(sums / np.sqrt(counts + 20))
    shifts_px = np.arange(-_REACH_PX, _REACH_PX + 1)
    rough = CubicSpline(np.arange(1 - COLUMNS, COLUMNS) * CELL, profiles[0] + np.max(profiles, axis=0))(shifts_px)
    padded = np.pad(np.roll(_edges(live), -round(lower * CELL), axis=0), ((3, 3), (_REACH_PX, _REACH_PX)))
    fine = cv2.matchTemplate(padded, _edges(taught), cv2.TM_CCORR).max(axis=0)
    scores = rough / (rough.std() + 1e-9) + EDGE_WEIGHT * fine / (fine.std() + 1e-9)
    return float(shifts_px[scores.argmax()] * live.viewer.cell_bearing / CELL)


def _features(sighting: Sighting) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's descriptor less its row's mean, which holds what the season changes; and which cells are seen."""
    cells = sighting.cells.reshape(ROWS, COLUMNS, -1)
    seen, descriptors = cells[..., -1:], cells[..., :DESCRIPTOR]
    centred = seen * (descriptors - (descriptors * seen).sum(1, keepdims=True) / (seen.sum(1, keepdims=True) + 1e-6))
    return (centred / (np.linalg.norm(centred, axis=2, keepdims=True) + 1e-6)).reshape(-1, DESCRIPTOR), seen.ravel()


def _edges(sighting: Sighting) -> np.ndarray:
    grey = cv2.cvtColor(sighting.view.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    edges = cv2.Sobel(cv2.GaussianBlur(grey, (0, 0), 0.7, sigmaY=2), cv2.CV_32F, 1, 0)
    inside = cv2.erode(sighting.viewer.seen.astype(np.uint8), np.ones((5, 5), np.uint8))
    return edges / (cv2.GaussianBlur(np.abs(edges), (0, 0), 5) + 3) * inside
