"""From the distances in one view to points, each graded by how far it is to be believed."""

from typing import NamedTuple

import numpy as np

from retrail.flight.view import BEARINGS

FAINT, SUSPECTED, FIRM = range(3)  # an intent overrules one grade, and so does having waited
SUSPECT, SURE = 0.55, 0.7  # of the cautious distance over the likely one
LIVES = 2.6, 1.7  # of a sure point and of any other
BESIDE_M = np.array([0.36, 0.5, 0.65], np.float32)  # off the drone's axis
_RAYS = np.exp(1j * BEARINGS).astype(np.complex64)
_GRADES = np.array([[FIRM], [SUSPECTED]]).repeat(len(BEARINGS), axis=1)


class Points(NamedTuple):
    """Places x + iy. A point is remembered while it has life."""

    places: np.ndarray
    grades: np.ndarray
    lives: np.ndarray


def sighted(cautious_m: np.ndarray, likely_m: np.ndarray, seen: np.ndarray) -> Points:
    """A firm point at each likely distance, and a suspected one where the cautious distance is much less."""
    least_m, before_m, after_m = least_beside(likely_m), likely_m[:-2], likely_m[2:]
    torn = np.zeros(len(seen), bool)  # at an edge, a distance may fall between the near side and the far
    torn[1:-1] = (least_m[1:-1] < 0.85 * likely_m[1:-1]) & (likely_m[1:-1] < 0.85 * np.maximum(before_m, after_m))
    wanted = np.array([~torn, cautious_m < SUSPECT * least_m]) & seen
    lives = np.where((_GRADES == FIRM) & (cautious_m > SURE * likely_m), *LIVES)
    return Points((np.array([likely_m, cautious_m]) * _RAYS)[wanted], _GRADES[wanted], lives[wanted])


def beside_view(seen: np.ndarray) -> np.ndarray:
    """Places along both edges of the view, which a drone would sweep if it flew near an edge."""
    edges = _RAYS[seen][[0, -1], None] if seen.any() else _RAYS[:0, None]
    return (edges * BESIDE_M / np.maximum(np.abs(edges.imag), 0.3)).ravel()


def least_beside(distances_m: np.ndarray) -> np.ndarray:
    """The least of each and its two neighbours, since an edge may lie in either."""
    least_m = distances_m.copy()
    least_m[..., 1:-1] = np.minimum(distances_m[..., 1:-1], np.minimum(distances_m[..., :-2], distances_m[..., 2:]))
    return least_m
