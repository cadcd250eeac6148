"""How the robot answers its commands: its delay and its gains, learned from the pictures while it drives."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from retrail.core.frame import Frame
from retrail.core.geometry import arc, between
from retrail.core.pilot import Command
from retrail.route.pose_solver import Relation

VISION_SCALE_ERROR = 0.15  # of distances seen, over a whole place
REMEMBERED_M, REMEMBERED_TURN = 15.0, 30.0


@dataclass(frozen=True)
class Actuation:
    """What is known beforehand of how well a robot does as it is told. Errors are shares of the motion."""

    gain_error: float = 0.2  # steady, and so learned
    distance_noise: float = 0.08
    turn_noise: float = 0.08
    veer: float = 0.04  # radians per metre
    longest_delay_s: float = 0.5


WHEEL_ODOMETRY = Actuation(gain_error=0.05, distance_noise=0.03, turn_noise=0.04, veer=0.03)


class Dynamics:
    """Predicts each move from wheel odometry where frames have it, and from the commands where they do not."""

    def __init__(self, actuation: Actuation) -> None:
        self._commanded = self._actuation = actuation
        self._delays = np.arange(0, actuation.longest_delay_s + 1e-9, 0.025)
        self._history: deque[tuple[float, float, float]] = deque()  # time, and all the distance and turn commanded
        self._odometry: tuple[float, float, float] | None = None
        self._turn_products, self._turn_squares = np.zeros((2, len(self._delays)))
        self._seen_m = self._predicted_m = 0.0
        self._turned, self._driven = np.zeros(len(self._delays)), 0.0  # as predicted, since the last `learn`
        self._last_seen: np.ndarray | None = None
        self._anchor: object = None
        self._delay = len(self._delays) // 5
        self.period_s = 0.1

    @property
    def delay_s(self) -> float:
        return float(self._delays[self._delay])

    @property
    def turn_gain(self) -> float:
        prior = 2e-4 * self.period_s / self._commanded.gain_error**2
        return min(
            max((self._turn_products[self._delay] + prior) / (self._turn_squares[self._delay] + prior), 0.3), 3.0
        )

    @property
    def _seen_per_predicted(self) -> float:
        return min(max((self._seen_m + 0.3) / (self._predicted_m + 0.3), 0.25), 4.0)

    @property
    def _blame(self) -> float:
        """The share of any disagreement in distance that is the wheels' fault rather than the camera's."""
        return self._actuation.gain_error**2 / (self._actuation.gain_error**2 + VISION_SCALE_ERROR**2)

    @property
    def speed_gain(self) -> float:
        return self._seen_per_predicted**self._blame

    @property
    def metres_per_seen(self) -> float:
        return self._seen_per_predicted ** (self._blame - 1)

    def predict(self, frame: Frame, applied: Command) -> tuple[np.ndarray, np.ndarray]:
        """The move since the previous frame, and its standard deviations."""
        before_s, distance, turn = self._history[-1] if self._history else (frame.time_s, 0.0, 0.0)
        if not 0 <= (dt_s := frame.time_s - before_s) < 60:  # the clock was set
            self._history.clear()
            before_s, dt_s = frame.time_s, 0.0
        self.period_s += 0.5 * (min(dt_s, 1.0) - self.period_s) * (dt_s > 0)
        self._history.append((frame.time_s, distance + applied.vx * dt_s, turn + applied.yaw_rate * dt_s))
        while len(self._history) > 2 and self._history[1][0] < before_s - self._delays[-1]:
            self._history.popleft()
        self._times, self._distances, self._turns = np.array(self._history).T
        window = np.array([before_s - self._delays, frame.time_s - self._delays])
        turned_before, turned_now = np.interp(window, self._times, self._turns)
        turned = turned_now - turned_before

        if frame.odometry is not None and self._odometry is not None:
            self._actuation, move = WHEEL_ODOMETRY, between(self._odometry, frame.odometry)
            driven, mistimed = float(move[0]), 0.0
            move[:2] *= self.speed_gain
        else:
            start, end = np.interp(window[:, self._delay], self._times, self._distances).tolist()
            self._actuation, driven = self._commanded, end - start
            move = arc(driven * self.speed_gain, turned[self._delay] * self.turn_gain)
            mistimed = 0.3 * float(np.ptp(turned[max(self._delay - 3, 0) : self._delay + 4]))
        self._odometry, self._turned, self._driven = frame.odometry, self._turned + turned, self._driven + driven
        return move, self._errors(move) + (0, 0, mistimed)

    def _errors(self, move: np.ndarray) -> np.ndarray:
        known, length, turn = self._actuation, math.hypot(move[0], move[1]), abs(move[2])
        unlearned = known.gain_error / (1 + self._predicted_m)
        slip = 0.015 * turn  # no robot turns about exactly the point that its owner measured from
        along, across = (known.distance_noise + unlearned) * length, 0.4 * known.veer * length
        return np.array([along + slip, across + slip, (known.turn_noise + unlearned) * turn + known.veer * length])

    def learn(self, anchor: object, relation: Relation | None) -> None:
        """`relation` is the newest frame's pose from the odometer's `anchor` view."""
        before = self._last_seen if anchor is self._anchor else np.zeros(3)
        self._anchor, self._last_seen = anchor, relation.pose if relation and relation.firm else None
        if before is not None and self._last_seen is not None:
            self._compare(between(before, self._last_seen))
        self._turned, self._driven = np.zeros(len(self._delays)), 0.0

    def _compare(self, seen: np.ndarray) -> None:
        (ahead_m, aside_m, turned), driven_m = seen.tolist(), abs(self._driven)
        if abs(turned - self._turned[self._delay]) < 0.15 + 0.5 * np.abs(self._turned).max():  # not a push
            kept = math.exp(-abs(turned) / REMEMBERED_TURN)
            self._turn_products = kept * self._turn_products + turned * self._turned
            self._turn_squares = kept * self._turn_squares + self._turned**2
            if self._turn_squares.min() > 0.1 * self.period_s:
                self._delay = int((self._turn_products * np.abs(self._turn_products) / self._turn_squares).argmax())
        stalled = driven_m > 0.2 and math.hypot(ahead_m, aside_m) < 0.5 * driven_m * self._seen_per_predicted
        if driven_m > 0.3 * abs(turned) * self.period_s and not stalled:
            kept = math.exp(-driven_m / REMEMBERED_M)
            self._seen_m = kept * self._seen_m + ahead_m * math.copysign(1, self._driven)
            self._predicted_m = kept * self._predicted_m + driven_m

    def pending(self) -> np.ndarray:
        """The move that commands already sent will still make, before a new one takes effect."""
        since_s = self._times[-1] - self.delay_s
        distance = self._distances[-1] - np.interp(since_s, self._times, self._distances)
        turn = self._turns[-1] - np.interp(since_s, self._times, self._turns)
        return arc(distance * self.speed_gain, turn * self.turn_gain)
