"""From matched cells and their depths to the pose between two views.

Robust Gauss-Newton on all six degrees of freedom, with priors that keep the two cameras upright and at their heights.
Only the live view's depths are used, so the answer is in the live camera's metres, whatever took the other view.
Arrays keep the cells on their last axis, where NumPy is quickest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from retrail.core.geometry import attitude
from retrail.route.sighting import Sighting

MATCH_FREEDOM = 3.0  # of the Student distribution that match errors are trained to follow
LENIENCE_FROM_NOTHING = (400.0, 80.0, 12.0, 3.0, 1.0, 1.0)  # outliers are let in at first, and shut out by degrees
LENIENCE_FROM_A_GUESS = (30.0, 3.0, 1.0)
AGREEMENT = 6.0  # squared, whitened error at which a cell half counts as support
SHARED_ERRORS = 30.0  # neighbouring cells err together, so the true variance is larger than the sum says
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


@dataclass(frozen=True, slots=True)
class Relation:
    """The live body's pose (x, y, yaw) as seen from another view's body."""

    pose: np.ndarray
    covariance: np.ndarray
    rise_m: float  # how much higher the live camera is than the two mountings explain
    support: float  # how many cells agree with the pose
    agreeing: np.ndarray  # each cell's share in that
    offered: float  # how many cells the matcher claimed to have found
    overlap: float  # logit that the views show the same surfaces
    other: Sighting
    matches: np.ndarray  # (6, cells): each cell's column, row, precision and chance
    turn: np.ndarray  # with `shift`, takes points from the live camera's level frame to the other view's own
    shift: np.ndarray

    @property
    def agreement(self) -> float:
        return self.support / (self.offered + 1)

    @property
    def strength(self) -> float:
        """The overlap, discounted where the matches fit no one pose, as between places that only look alike."""
        return self.overlap * min(self.agreement / 0.72, 1.0) ** 2

    @property
    def weakness(self) -> float:
        return weakness_of(self.strength)

    @property
    def plausible(self) -> bool:
        """Good enough to use where the pose was expected anyway."""
        return self.overlap > 2.0 and self.support > 8 and (self.agreement > 0.55 or self.support > 35)

    @property
    def convincing(self) -> bool:
        """Good enough to believe with nothing else to go on."""
        return self.overlap > 5.5 and self.support > 22 and (self.agreement > 0.65 or self.support > 55)

    @property
    def vague(self) -> bool:
        """It gives a heading but hardly a position, as when the views share only what is far off."""
        return bool(self.covariance[0, 0] + self.covariance[1, 1] > 0.8**2)

    @property
    def firm(self) -> bool:
        """Good enough to overrule the wheels."""
        return self.convincing and self.overlap > 13


def weakness_of(strength: float) -> float:
    """How far a match falls short of the strength at which its pose is as good as poses get."""
    return max(16 - strength, 0.0)


def solve(
    live: Sighting,
    others: Sequence[Sighting],
    where: np.ndarray,
    found: np.ndarray,
    overlaps: np.ndarray,
    guesses: Sequence[np.ndarray | None],
    same_mounts: Sequence[bool],
) -> list[Relation]:
    """`where` (pairs, 5, cells) holds each match's column, row and precision; `found` its probability."""
    count, trust = len(others), found**4  # cells that are merely likely lean towards no parallax at all
    bearings, gauges = _gauges(others, where)
    levels = np.array(
        [attitude(0, *(live if same else other).tilt) for other, same in zip(others, same_mounts, strict=True)]
    )
    gauges = (levels.astype(np.float32) @ gauges.reshape(count, 3, -1)).reshape(gauges.shape)
    rays = (attitude(0, *live.tilt) @ live.viewer.cell_rays.T).astype(np.float32)
    shifts = _weighted_medians(bearings - live.viewer.geometry[1].ravel(), found**2)

    expected, stiffness = np.zeros((count, 6)), np.zeros((count, 6))  # x, y, z, roll, pitch, yaw of the camera
    for k, (other, guess, same) in enumerate(zip(others, guesses, same_mounts, strict=True)):
        expected[k, [0, 1, 5]] = (0, 0, shifts[k]) if guess is None else _between_cameras(guess, live, other)
        expected[k, 2] = live.viewer.height_m - other.viewer.height_m
        stiffness[k] = _prior_errors(live, other, same) ** -2.0
    positions, turns = expected[:, :3].copy(), np.array([attitude(yaw, 0, 0) for yaw in expected[:, 5]])
    priors, offsets = stiffness[:, :, None] * np.eye(6), np.zeros((count, 6))

    for lenience in LENIENCE_FROM_NOTHING if any(guess is None for guess in guesses) else LENIENCE_FROM_A_GUESS:
        normal, errors = _normal_equations(live, rays, gauges, trust, turns, positions, lenience)
        offsets[:, :3], offsets[:, 3], offsets[:, 4] = positions - expected[:, :3], turns[:, 2, 1], -turns[:, 2, 0]
        offsets[:, 3:5] = (turns[:, :2, :2] @ offsets[:, 3:5, None])[..., 0]
        covariances = np.linalg.inv(normal[:, :6, :6] + priors)
        steps = -(covariances @ (normal[:, :6, 6] + stiffness * offsets)[..., None])[..., 0]
        positions += steps[:, :3]
        turns = np.array([cv2.Rodrigues(step)[0] for step in steps[:, 3:]]) @ turns

    agreeing = found / (1 + (errors / AGREEMENT) ** 2)
    supports, offered = agreeing.sum(axis=1).tolist(), found.sum(axis=1).tolist()
    relations, matches = [], np.concatenate([where, found[:, None]], axis=1)
    for k, other in enumerate(others):
        (x, y, z), yaw = positions[k].tolist(), math.atan2(turns[k, 1, 0], turns[k, 0, 0])
        ahead, cos, sin = live.viewer.camera.forward_m, math.cos(yaw), math.sin(yaw)
        pose = np.array([x + other.viewer.camera.forward_m - ahead * cos, y - ahead * sin, yaw])
        to_body = np.array([[1, 0, 0, 0, 0, ahead * sin], [0, 1, 0, 0, 0, -ahead * cos], [0, 0, 0, 0, 0, 1]])
        covariance = SHARED_ERRORS * to_body @ covariances[k] @ to_body.T
        relations.append(
            Relation(
                pose,
                covariance,
                rise_m=z - expected[k, 2],
                support=supports[k],
                agreeing=agreeing[k],
                offered=offered[k],
                overlap=float(overlaps[k]),
                other=other,
                matches=matches[k],
                turn=levels[k].T @ turns[k],
                shift=positions[k] @ levels[k],
            )
        )
    return relations


def _gauges(others: Sequence[Sighting], where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each match's bearing, and three vectors (pairs, xyz, 3, cells) that gauge a point against it.

    The first two, over the third, give the point's whitened error across and down the view.
    """
    grids = np.array(
        [[o.viewer.span / 2, o.viewer.top, o.viewer.cell_bearing, o.viewer.cell_slope] for o in others], np.float32
    )
    bearings, slopes = (grids[:, :2, None] - (where[:, :2] + 0.5) * grids[:, 2:, None]).transpose(1, 0, 2)
    across, down = (np.exp(np.minimum(where[:, 2:4], 4.5)) / grids[:, 2:, None]).transpose(1, 0, 2)
    skew, cos, sin = where[:, 4] / grids[:, 3:], np.cos(bearings), np.sin(bearings)
    rise_x, rise_y = -slopes * cos, -slopes * sin
    gauges = np.array(
        [
            [skew * rise_x - across * sin, down * rise_x, cos],
            [skew * rise_y + across * cos, down * rise_y, sin],
            [skew, down, 0 * down],
        ]
    )
    return bearings, np.ascontiguousarray(gauges.transpose(2, 0, 1, 3))


def _normal_equations(
    live: Sighting,
    rays: np.ndarray,
    gauges: np.ndarray,
    trust: np.ndarray,
    turns: np.ndarray,
    positions: np.ndarray,
    lenience: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The 7x7 weighted product of [Jacobian, error] with itself, and each cell's squared error.

    A cell's uncertain depth lets it slide along its epipolar line, which is taken out of its error.
    """
    turned = turns.astype(np.float32) @ rays
    parallax = positions.astype(np.float32)[:, :, None] / live.depths_m
    from_parallax = np.einsum("kxgn,kxn->kgn", gauges, parallax)
    gauged = np.einsum("kxgn,kxn->kgn", gauges, turned) + from_parallax
    nearness = 1 / np.maximum(gauged[:, 2:], 0.2)
    errors = gauged[:, :2] * nearness
    # The divisor is held still: its gradient would pay the solver for moving forward, which shrinks every error.
    gradient = gauges[:, :, :2] * nearness[:, None]
    slide = from_parallax[:, :2] * (nearness * (1.4 * live.depth_errors))
    lever = turned[:, :, None]
    spin = lever[:, _NEXT] * gradient[:, _LAST] - lever[:, _LAST] * gradient[:, _NEXT]
    rows = np.concatenate([gradient / live.depths_m, spin, errors[:, None]], axis=1)
    slid = np.einsum("kpgn,kgn->kpn", rows, slide) / np.sqrt(1 + np.einsum("kgn,kgn->kn", slide, slide))[:, None]
    squared = np.maximum(np.einsum("kgn,kgn->kn", errors, errors) - slid[:, 6] ** 2, 0)
    weights = np.sqrt(trust * (MATCH_FREEDOM + 2) / (MATCH_FREEDOM * lenience + squared))[:, None]
    rows, slid = (rows * weights[:, None]).reshape(len(rows), 7, -1).astype(float), (slid * weights).astype(float)
    return rows @ rows.transpose(0, 2, 1) - slid @ slid.transpose(0, 2, 1), squared


def _prior_errors(live: Sighting, other: Sighting, same_mount: bool) -> np.ndarray:
    if same_mount:
        return np.array([1.0, 1.0, 0.015 * live.viewer.height_m + 0.004, 0.006, 0.006, 1.0])
    pitch, roll = 1.5 * np.hypot(live.tilt_errors, other.tilt_errors) + 0.004
    heights = live.viewer.height_m, other.viewer.height_m
    rise = 0.05 * heights[0] if heights[0] == heights[1] else 0.35 * max(heights)  # a phone's stated height is a guess
    return np.array([3.0, 3.0, rise, roll, pitch, 1.0])


def _between_cameras(body_pose: np.ndarray, live: Sighting, other: Sighting) -> tuple[float, float, float]:
    (x, y, yaw), ahead = body_pose.tolist(), live.viewer.camera.forward_m
    return x + ahead * math.cos(yaw) - other.viewer.camera.forward_m, y + ahead * math.sin(yaw), yaw


def _weighted_medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    pairs, order = np.arange(len(values)), values.argsort(axis=1)
    mass = weights[pairs[:, None], order].cumsum(axis=1)
    return values[pairs, order[pairs, (mass >= mass[:, -1:] / 2).argmax(axis=1)]]
