"""Visual odometry against an anchor view, fused with whatever else predicts the motion."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from retrail.core.geometry import between, compose, wrap
from retrail.route.matcher import Pairing
from retrail.route.polish import IN_THE_SAME_LIGHT
from retrail.route.pose_solver import Relation
from retrail.route.sighting import Sighting
from retrail.route.view import COLUMNS, ROWS

RENEW_M, RENEW_TURN = 0.25, 0.25  # small moves are measured no better than larger ones, so errors add up per anchor
FADED, SLIP_M = 0.8, 0.025
SAME_COLOUR = 0.08  # as a share of the brightness
DEPTH_ERROR = 0.1  # shared by a whole view


@dataclass(frozen=True, slots=True)
class Motion:
    """A move since the previous frame. `seen` means that the pictures confirmed it.

    `broken` means that the view, from being rich in detail, changed beyond recognition: the robot may be anywhere.
    """

    move: np.ndarray
    variances: np.ndarray  # added to those of x, y and yaw
    seen: bool
    broken: bool


class Odometer:
    """Call `expect` with the predicted move, relate the new view to `pairing`, then call `correct`."""

    def __init__(self, rigid: bool) -> None:
        """`rigid` says that the camera is fixed to a robot, so that its tilt and height do not change."""
        self._rigid = rigid
        self.pose = np.zeros(3)  # from the first frame
        self._anchor: Sighting | None = None
        self._was_rich = False
        self._restart(None)

    def _restart(self, anchor: Sighting | None) -> None:
        self._anchor, self._best_support = anchor, 0.0
        self.offset = np.zeros(3)  # from the anchor
        self._reckoned, self._reckoned_errors, self._reported = np.zeros((3, 3))
        self._expected = self.offset

    def expect(self, move: np.ndarray, errors: np.ndarray) -> None:
        """`errors` are standard deviations. They add up linearly, since a wrong gain errs the same way every time."""
        self._move, self._errors = move, errors
        self._expected, self._reckoned = compose(self.offset, move), compose(self._reckoned, move)
        self._reckoned_errors = self._reckoned_errors + errors

    def skip(self, move: np.ndarray, anchor: Sighting | None = None) -> None:
        """Take a move on trust, and go on from `anchor` if there is a picture."""
        self.pose = compose(self.pose, move)
        self._restart(anchor)

    def pairing(self, metres_per_seen: float = 1.0, precise: bool = True) -> list[Pairing]:
        """`precise` costs time, and is not worth it while taught views correct the drift."""
        if self._anchor is None:
            return []
        guess = self._expected / (metres_per_seen, metres_per_seen, 1) if self._rigid else None
        return [Pairing(self._anchor, guess, self._rigid, IN_THE_SAME_LIGHT if precise else None)]

    def correct(self, live: Sighting, relation: Relation | None, metres_per_seen: float = 1.0) -> Motion:
        if relation is None or not relation.plausible:
            broken = self._was_rich and relation is not None and not _goes_on(relation.other, live, self._expected[2])
            self._was_rich = False
            self.skip(self._move, live)
            return Motion(self._move, 3 * self._errors**2, seen=False, broken=broken)

        seen = relation.pose * (metres_per_seen, metres_per_seen, 1)
        offset, variances = self._fused(seen, relation)
        if self._slipped_back(offset):
            self.skip(self._move, live)
            return Motion(self._move, self._errors**2 / 4, seen=True, broken=False)
        self._best_support = max(self._best_support, relation.support)
        faded = relation.support < FADED * self._best_support
        move, added = between(self.offset, offset), np.maximum(variances - self._reported, 0)
        self.pose, self.offset, self._reported = compose(self.pose, move), offset, self._reported + added
        self._was_rich = relation.convincing
        renew_m = min(RENEW_M, 0.6 * live.viewer.height_m)  # the floor streams past a low camera
        if (
            math.hypot(offset[0], offset[1]) > renew_m
            or abs(offset[2]) > RENEW_TURN
            or faded
            or not relation.convincing
        ):
            self._restart(live)
        return Motion(move, added, seen=True, broken=False)

    def _slipped_back(self, offset: np.ndarray) -> bool:
        """Tiles and planks repeat, so a view some way on can match the anchor as if it had hardly moved."""
        before_m, expected_m, seen_m = (math.hypot(pose[0], pose[1]) for pose in (self.offset, self._expected, offset))
        return expected_m > before_m + 0.005 and seen_m < before_m - SLIP_M

    def _fused(self, seen: np.ndarray, relation: Relation) -> tuple[np.ndarray, np.ndarray]:
        vision = relation.covariance + DEPTH_ERROR**2 * np.outer(seen * (1, 1, 0), seen * (1, 1, 0))
        surprise = seen - self._reckoned
        surprise[2] = wrap(surprise[2])
        reckoning = self._reckoned_errors**2 + 1e-6
        if relation.firm:  # wheels slip, and robots are bumped and pushed; then the picture is right
            reckoning = np.maximum(reckoning, surprise**2 / 4 - 2 * vision.diagonal())
        gain = np.diag(reckoning) @ np.linalg.inv(np.diag(reckoning) + vision)
        return self._reckoned + gain @ surprise, (gain @ vision).diagonal()


def _goes_on(anchor: Sighting, live: Sighting, turn: float) -> bool:
    """Whether most of what two views should share has kept its colour, as a plain wall does while a robot turns."""
    before, now = (
        cv2.resize(each.view.colours, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA) for each in (anchor, live)
    )
    shift = round(turn / live.viewer.cell_bearing)
    if abs(shift) > COLUMNS // 2:
        return False
    columns = np.arange(max(shift, 0), COLUMNS + min(shift, 0))
    changes = cv2.absdiff(now[:, columns], before[:, columns - shift]).max(axis=2)
    return bool(np.quantile(changes, 0.7) < SAME_COLOUR * anchor.view.brightness)
