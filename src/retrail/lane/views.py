"""Views from beside the driven path, made by warping a picture through the ground, and the turns that lead back."""

import math
from dataclasses import dataclass

import numpy as np

from retrail.lane.ground import Ground

HORIZON_S = (0.0, 0.1, 0.2, 0.35, 0.55)
_NEAREST_AIM, _SOONEST_AIM_S = 2.5, 0.6  # camera heights, and seconds
_WIDEST_SHIFT, _WIDEST_SHARE = 2.3, 0.65  # camera heights or, if that is more, a share of the distance to the aim
_WIDEST_TURN = math.radians(38)
_LEEWAY, _LEEWAY_SHARE = 1.2, 0.85  # camera heights, and how much of a small shift goes uncorrected
_SHAKE = 0.012  # picture widths


@dataclass(frozen=True)
class Views:
    """For each view and pixel, the `source` (x, y), from -1 to 1 across the picture, and whether the picture shows it.

    `rejoining` (views, horizon) is what to add to the driver's turns, in the log's unit.
    """

    source: np.ndarray
    shown: np.ndarray
    rejoining: np.ndarray


def aim_distance(ground: Ground) -> float:
    """How far ahead to rejoin the path: where the robot can see, and not so soon that delay would make it swing."""
    lowest = math.radians(ground.pitch_deg) + math.atan(ground.aspect / 2 / ground.focal)
    return max(_NEAREST_AIM, 1.5 / math.tan(max(lowest, 0.15)), _SOONEST_AIM_S * ground.pace)


def rejoining_turns(ground: Ground, left: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """Pure pursuit of the path, from `left` of it and `turned` from it, played forward over the horizon.

    A driver takes another line on each lap and lets it be, so a small shift is corrected only gently.
    """
    aim, turns = aim_distance(ground), []
    for step_s in np.diff(HORIZON_S, append=0):
        minded = left * (1 - _LEEWAY_SHARE * np.exp(-((left / _LEEWAY) ** 2)))
        rate = -2 * ground.pace / aim * np.sin(np.arctan2(minded, aim) + turned)
        turns.append(rate / ground.turn_gain)
        left, turned = left + ground.pace * np.sin(turned + rate * step_s / 2) * step_s, turned + rate * step_s
    return np.stack(turns, axis=-1)


def random_views(
    ground: Ground, size: tuple[int, int], reach: np.ndarray, body_from: float, rng: np.random.Generator
) -> Views:
    """One view for each `reach`, from 0 (on the path) to 1. From `body_from` down, pictures show the robot itself."""
    left = reach * rng.uniform(-1, 1, len(reach)) * max(_WIDEST_SHIFT, _WIDEST_SHARE * aim_distance(ground))
    turned = reach * rng.uniform(-1, 1, len(reach)) * min(_WIDEST_TURN, 0.45 * math.radians(ground.fov_deg))
    across, down = ((2 * np.arange(side, dtype=np.float32) + 1) / side - 1 for side in size)
    pixels, half = np.stack(np.meshgrid(across, down), axis=-1), np.array([0.5, ground.aspect / 2], np.float32)
    shift, turn = (values.astype(np.float32)[:, None, None] for values in (left, turned))
    source = ground.seen_from_origin(pixels * half, 0.0, shift, turn) / half
    pitch, roll = rng.normal(0, _SHAKE, (2, len(reach), 1, 1)).astype(np.float32)
    source[..., 1] += (pitch + roll * pixels[..., 0]) / half[1]
    shown = (np.abs(source).max(axis=-1) < 1.06) & ((source[..., 1] < body_from) | (body_from >= 1))
    body = down >= body_from
    source[:, body], shown[:, body] = pixels[body], True
    return Views(source.clip(-2, 2), shown, rejoining_turns(ground, left, turned))


def body_edge(pictures: np.ndarray) -> float:
    """Where, from -1 at the top to 1, a bumper or bonnet begins: the highest low edge that stays put all through a log.

    Warped like ground, it would give the label away.
    """
    changes = np.diff(pictures.astype(np.float32).mean(axis=-1), axis=1)
    lasting = np.abs(changes.mean(axis=0))
    fixed = (lasting > 6) & (lasting > 0.9 * np.abs(changes).mean(axis=0))
    rows = np.flatnonzero(fixed.mean(axis=1) > 0.06)
    height = pictures.shape[1]
    return 2 * float(rows[rows > 0.7 * height].min(initial=height)) / height - 1
