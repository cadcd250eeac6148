"""Pairing a bag's pictures with the odometry and commands around them. Times are in seconds, on one clock."""

import numpy as np

from retrail.core.geometry import wrap

MAX_STAMP_LAG_S = 1.0
MAX_ODOMETRY_GAP_S = 1.0
ODOMETRY_REACH_S = 0.2
ANSWER_WITHIN_S = 0.25
COMMAND_HOLDS_S = 0.5  # a ROS base stops after this long without a command


def stamps_agree(stamps_s: np.ndarray, received_s: np.ndarray) -> bool:
    """Whether header stamps are capture times on the recorder's clock, rather than zero, stuck or another clock's."""
    lag_s = np.abs(received_s - stamps_s)
    advancing = len(stamps_s) < 2 or np.mean(np.diff(stamps_s) > 0) > 0.9
    return bool(advancing and np.median(lag_s) < MAX_STAMP_LAG_S and lag_s.max() < 10 * MAX_STAMP_LAG_S)


def increasing(times_s: np.ndarray) -> np.ndarray:
    """The same times, with each step that stands still or goes back made a tiny step forward."""
    mended_s = np.maximum(1e-5 - np.diff(times_s, prepend=-np.inf), 0)
    return times_s + np.cumsum(mended_s)


def poses_at(times_s: np.ndarray, pose_times_s: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Poses (N, 3) interpolated at `times_s`; NaN where the odometry was silent."""
    order = np.argsort(pose_times_s, kind="stable")
    order = order[np.isfinite(poses[order]).all(axis=1)]
    if not len(order):
        return np.full((len(times_s), 3), np.nan)
    known_s, (x, y, yaw) = pose_times_s[order], poses[order].T
    found = np.stack([np.interp(times_s, known_s, column) for column in (x, y, np.unwrap(yaw))], axis=-1)
    found[:, 2] = wrap(found[:, 2])
    before_s, after_s = _gaps_around(times_s, known_s)
    found[(before_s + after_s > MAX_ODOMETRY_GAP_S) & (np.minimum(before_s, after_s) > ODOMETRY_REACH_S)] = np.nan
    return found


def answers_to(times_s: np.ndarray, command_times_s: np.ndarray, held: bool) -> np.ndarray:
    """For each picture, the index of the command that answered it, or -1.

    That is the first command after the picture came. Where commands are `held`, the one still in force will also do.
    """
    order = np.argsort(command_times_s, kind="stable")
    known_s = command_times_s[order]
    # A recorder takes longer over a picture than over a command, and so may write the answer first.
    slack_s = np.clip(np.diff(times_s, prepend=-np.inf) / 4, 0, 0.02) if held else 0.0
    following = np.searchsorted(known_s, times_s - slack_s)
    before_s, after_s = _gaps_around(times_s - slack_s, known_s)
    answered = after_s <= (ANSWER_WITHIN_S if held else 0)
    in_force = held & (before_s <= COMMAND_HOLDS_S)
    return np.where(answered | in_force, order[np.where(answered, following, following - 1)], -1)


def _gaps_around(times_s: np.ndarray, known_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How long before and after each of `times_s` the nearest of the sorted `known_s` lie."""
    padded, following = np.concatenate([[-np.inf], known_s, [np.inf]]), np.searchsorted(known_s, times_s)
    return times_s - padded[following], padded[following + 1] - times_s
