"""How far one view is turned from another, also where they have too little in common for a pose."""

from functools import cache

import cv2
import numpy as np

from retrail.route.pose_solver import Relation
from retrail.route.sighting import DESCRIPTOR, Sighting
from retrail.route.view import CELL, COLUMNS, ROWS, WIDTH

WEAK_SUPPORT, STRONG_SUPPORT = 50, 80
EDGE_WEIGHT = 0.2
_REACH_PX = WIDTH - CELL
_ACROSS = 2 * COLUMNS - 1  # shifts by whole cells


def heading_between(live: Sighting, taught: Sighting, relation: Relation) -> float:
    """The solved turn where the match is strong. A weak match cannot tell a turn from a sidestep, and takes none."""
    trust = min(max((relation.support - WEAK_SUPPORT) / (STRONG_SUPPORT - WEAK_SUPPORT), 0.0), 1.0)
    solved = float(relation.pose[2])
    return solved if trust == 1 else trust * solved + (1 - trust) * _best_shift(live, taught)


def _best_shift(live: Sighting, taught: Sighting) -> float:
    """Slide one view over the other. Features say roughly where they agree, and upright edges say just where."""
    lower = (live.viewer.top - taught.viewer.top) / live.viewer.cell_slope
    (features, seen), (taught_features, taught_seen) = _features(live), _features(taught)
    sums, counts = (_by_shift(pairs) for pairs in (features @ taught_features.T, np.outer(seen, taught_seen)))
    downs = np.clip(round(lower) + np.array([0, -1, 1]) + ROWS, 0, 2 * ROWS)
    profiles = sums[downs] / np.sqrt(counts[downs] + 20)
    rough = _spline() @ (profiles[0] + profiles.max(axis=0))
    padded = np.pad(np.roll(_edges(live), -round(lower * CELL), axis=0), ((3, 3), (_REACH_PX, _REACH_PX)))
    fine = cv2.matchTemplate(padded, _edges(taught), cv2.TM_CCORR).max(axis=0)
    scores = rough / (rough.std() + 1e-9) + EDGE_WEIGHT * fine / (fine.std() + 1e-9)
    return float((scores.argmax() - _REACH_PX) * live.viewer.cell_bearing / CELL)


def _by_shift(pairs: np.ndarray) -> np.ndarray:
    """Sum values of all pairs of cells by how far down and across they lie apart. The first and last rows stay 0."""
    return np.bincount(_shifts(), pairs.ravel(), (2 * ROWS + 1) * _ACROSS).reshape(-1, _ACROSS)


@cache
def _shifts() -> np.ndarray:
    rows, columns = np.divmod(np.arange(ROWS * COLUMNS), COLUMNS)
    return ((rows[:, None] - rows + ROWS) * _ACROSS + columns[:, None] - columns + COLUMNS - 1).ravel()


@cache
def _spline() -> np.ndarray:
    """The matrix that takes values at whole cells to a cubic spline's at each pixel. SciPy's takes long to import."""
    cells, pixels = np.linspace(-1, 1, _ACROSS), np.linspace(-1, 1, 2 * _REACH_PX + 1)
    given, wanted = (np.hstack([np.vander(x, 4), (x[:, None] - cells[2:-2]).clip(0) ** 3]) for x in (cells, pixels))
    return wanted @ np.linalg.inv(given)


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
