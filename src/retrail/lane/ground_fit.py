"""Working out the camera's view of the ground from the motion in a log's pictures, so that nothing need be measured."""

import math
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy.optimize import minimize

from retrail.core.camera import Camera
from retrail.core.geometry import attitude
from retrail.core.pictures import resize
from retrail.lane.ground import Ground
from retrail.recordings import TurnUnit

_NARROWEST_DEG, _WIDEST_DEG = 45.0, 130.0
_FEWEST_MOVES, _FEWEST_POINTS, _MOVES_WARPED = 10, 8, 100
_WIDTH = 80
_LEAST_EXPLAINED = 0.15
_PITCHES_DEG, _STEPS = np.arange(-4, 58, 6), np.geomspace(0.01, 1.5, 14)  # steps are camera heights a frame


@dataclass(frozen=True)
class Move:
    """Two pictures in a row and the pixels (N, 4) tracked between them. `haste` is speed as a share of the usual."""

    before: np.ndarray
    after: np.ndarray
    pixels: np.ndarray
    seconds: float
    turn: float
    haste: float


def fit_ground(
    moves: list[Move], aspect: float, unit: TurnUnit, camera: Camera, usual_speed: float, timed: bool = True
) -> Ground:
    """What `camera` states is kept. With too little to track, the rest is assumed, and `measured` is False.

    Unless `timed`, the seconds between frames are a guess, so a turn in rad/s says nothing of the lens.
    """
    fov_deg = min(camera.fov_deg or Ground.fov_deg, _WIDEST_DEG)
    assumed = Ground(
        aspect, fov_deg, camera.pitch_deg or Ground.pitch_deg, turn_gain=2 if unit is TurnUnit.STICK else 1
    )
    if unit is TurnUnit.RAD_PER_S and camera.height_m and usual_speed:
        assumed = replace(assumed, pace=usual_speed / camera.height_m)
    moves = [move for move in moves if len(move.pixels) >= _FEWEST_POINTS]
    if len(moves) < _FEWEST_MOVES:
        return assumed
    turns, floor = _Turns(moves), _Floor(moves, aspect)
    ground = replace(assumed, pace=0.0)
    for search in (True, False):
        gain = turns.gain(ground)
        if gain and timed and unit is TurnUnit.RAD_PER_S and camera.fov_deg is None:  # a known turn shows the lens
            fov_deg = 2 * math.degrees(math.atan(0.5 / ground.focal / gain))
            ground = replace(ground, fov_deg=min(max(fov_deg, _NARROWEST_DEG), _WIDEST_DEG))
        ground, explained = floor.fit(ground, turns.of_moves(ground), search, pitch_known=bool(camera.pitch_deg))
    if explained < _LEAST_EXPLAINED:
        return replace(assumed, turn_gain=turns.gain(assumed) or assumed.turn_gain)
    return replace(ground, turn_gain=turns.gain(ground) or assumed.turn_gain, measured=True)


class _Turns:
    """The turn of each move, by its tracked points, since no robot turns exactly as it is told."""

    def __init__(self, moves: list[Move]) -> None:
        self._moves, self._counts = moves, [len(move.pixels) for move in moves]
        points = [(m.pixels + 0.5 - np.tile(m.before.shape[1::-1], 2) / 2) / m.before.shape[1] for m in moves]
        self._before, self._after = np.hsplit(np.vstack(points), 2)
        self._paced_s = np.repeat([move.seconds * move.haste for move in moves], self._counts)

    def of_moves(self, ground: Ground) -> np.ndarray:
        turns, slide_per_radian = np.zeros(len(self._moves)), ground.focal + self._after[:, 0] ** 2 / ground.focal
        for _ in range(3):
            seen = ground.seen_from_origin(self._after, ground.pace * self._paced_s, 0, np.repeat(turns, self._counts))
            missing = np.split((seen - self._before)[:, 0] / slide_per_radian, np.cumsum(self._counts)[:-1])
            turns += [np.median(part) for part in missing]
        return turns

    def gain(self, ground: Ground) -> float | None:
        """The rad/s that a turn of 1 in the log gives, if the two go together."""
        told = np.array([move.turn for move in self._moves])
        rates = self.of_moves(ground) / [move.seconds for move in self._moves]
        if told.std() < 1e-6 or rates.std() < 1e-6 or np.corrcoef(told, rates)[0, 1] < 0.3:
            return None
        return float(rates.std() / told.std())  # both are noisy, so regressing either on the other would be biased


class _Floor:
    """Finds the pitch and pace that best carry the lower half of each picture into the next. It needs no corners."""

    def __init__(self, moves: list[Move], aspect: float) -> None:
        self._height = 2 * max(4, round(_WIDTH * aspect / 2))
        self._chosen = slice(None, None, 1 + len(moves) // _MOVES_WARPED)
        moves = moves[self._chosen]
        self._before = [self._detail(move.before) for move in moves]
        self._after = np.array([self._detail(move.after)[self._height // 2 :] for move in moves]).ravel()
        self._paced_s = np.array([move.seconds * move.haste for move in moves])
        self._period_s = float(np.median([move.seconds for move in moves]))

    def _detail(self, image: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(resize(image, _WIDTH, self._height), cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.5)
        return detail / (np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3)) + 1)

    def _carried(self, ground: Ground, turns: np.ndarray) -> np.ndarray:
        to_rays = attitude(0, math.radians(ground.pitch_deg), 0) @ np.array(
            [[0, 0, ground.focal * _WIDTH], [-1, 0, (_WIDTH - 1) / 2], [0, -1, (self._height - 1) / 2]]
        )
        cos, sin, ahead, zero = np.cos(turns), np.sin(turns), ground.pace * self._paced_s, 0 * turns
        motions = np.array([[cos, -sin, -ahead], [sin, cos, -ahead * turns / 2], [zero, zero, zero + 1]])
        lower_half = np.array([[1, 0, 0], [0, 1, self._height // 2], [0, 0, 1]])
        warps = np.linalg.inv(to_rays) @ np.moveaxis(motions, -1, 0) @ to_rays @ lower_half
        size, flags = (_WIDTH, self._height // 2), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pairs = zip(self._before, warps, strict=True)
        return np.array([cv2.warpPerspective(picture, warp, size, flags=flags) for picture, warp in pairs]).ravel()

    def fit(self, ground: Ground, turns: np.ndarray, search: bool, pitch_known: bool) -> tuple[Ground, float]:
        """Lane lines, glare and a bumper all seem to stand still, so only what standing still leaves over counts."""
        turns = turns[self._chosen]

        def trial(values: np.ndarray) -> Ground:
            pitch_deg = ground.pitch_deg if pitch_known else float(np.clip(values[0], -30, 70))
            return replace(ground, pitch_deg=pitch_deg, pace=math.exp(min(values[1], 6)))

        def unexplained(values: np.ndarray) -> float:
            still = self._carried(replace(trial(values), pace=0.0), turns)
            moved, seen = (
                picture - still * (still @ picture) / (still @ still + 1e-9)
                for picture in (self._carried(trial(values), turns), self._after)
            )
            return -float(moved @ seen / (np.linalg.norm(moved) * np.linalg.norm(seen) + 1e-9))

        if search:
            pitches_deg = np.array([ground.pitch_deg]) if pitch_known else _PITCHES_DEG
            start = min(np.array(list(product(pitches_deg, np.log(_STEPS / self._period_s)))), key=unexplained)
        else:
            start = np.array([ground.pitch_deg, math.log(ground.pace)])
        options = {"initial_simplex": start + np.array([[0, 0], [3, 0], [0, 0.2]]), "maxfev": 30}
        best = minimize(unexplained, start, method="Nelder-Mead", options=options)
        return trial(best.x), -best.fun
