"""The paper's visual servoing. It may try each action in the simulator, and knows when it has reached a picture."""

import cv2
import numpy as np

from retrail.core.geometry import arc, between, compose
from retrail.sim.four_actions import ACTIONS, FORWARD, LEFT, RIGHT, STAY
from retrail.sim.render import Eye
from retrail.sim.retracing import CAMERA, Attempt, Trial

SIZE = (224, 224)
FEWEST_MATCHES = 4
METRES_PER_RADIAN = 0.5

Features = tuple[np.ndarray, np.ndarray]  # pixels (N, 2) and descriptors (N, 128)


def matched(first: np.ndarray, second: np.ndarray, ratio: float = 0.8) -> np.ndarray:
    """Index pairs (N, 2) of descriptors that are each other's nearest, and pass Lowe's ratio test."""
    if min(len(first), len(second)) < 2:
        return np.empty((0, 2), int)
    gaps = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    rows, nearest, backwards = np.arange(len(first)), gaps.argmin(axis=1), gaps.argmin(axis=0)
    least = gaps[rows, nearest]
    gaps[rows, nearest] = np.inf
    return np.column_stack([rows, nearest])[(backwards[nearest] == rows) & (least < ratio**2 * gaps.min(axis=1))]


def _features(image: np.ndarray) -> Features:
    sift = cv2.SIFT.create(contrastThreshold=0.01)  # below the usual, for plain walls
    keypoints, descriptors = sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None)
    return np.array([point.pt for point in keypoints]), np.empty((0, 128)) if descriptors is None else descriptors


def _misalignment(seen: Features, target: Features) -> float:
    pairs = matched(seen[1], target[1])
    if len(pairs) < FEWEST_MATCHES:
        return np.inf
    return float(np.median(np.hypot(*(seen[0][pairs[:, 0]] - target[0][pairs[:, 1]]).T)))


def servo(trial: Trial) -> Attempt:
    targets, reached = [_features(image) for image in trial.pictures_at(trial.path, SIZE)], 0

    def choose(attempt: Attempt) -> int:
        nonlocal reached
        pose = attempt.robot.pose
        # Only progress counts, since no action mends a sideways error: how far past each pose it is, and how turned.
        past_m, _, turned = between(trial.path[reached : reached + 4], pose).T
        reached += int((np.abs(past_m) + METRES_PER_RADIAN * np.abs(turned)).argmin())
        if reached == len(targets) - 1:
            return STAY
        errors = {}
        for action in (FORWARD, LEFT, RIGHT):
            after = compose(pose, arc(ACTIONS[action].value.vx, ACTIONS[action].value.yaw_rate))
            errors[action] = _misalignment(
                _features(attempt.robot.picture(Eye.on(after, CAMERA))), targets[reached + 1]
            )
        best = min(errors, key=errors.__getitem__)
        return best if np.isfinite(errors[best]) else int(trial.actions[reached])

    return Attempt(trial, SIZE).run(choose)
