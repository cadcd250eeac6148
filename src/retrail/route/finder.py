"""Finding the route from wherever the robot stands, and not being taken in by a place that merely looks like it."""

import math
from dataclasses import dataclass, field

import numpy as np

from retrail.core.geometry import between, compose, wrap
from retrail.route.course import Course
from retrail.route.matcher import Pairing
from retrail.route.memory import Memory
from retrail.route.odometer import Motion
from retrail.route.pose_solver import Relation
from retrail.route.sighting import Sighting

INDEXED_PER_FRAME = 24
FARTHEST_M = 1.6  # from a taught view; further off, the way to it is anyone's guess
EXPECTED_WITHIN_M = 1.5
SAME_PLACE_M = 2.5
CLEAR_LEAD = 1.25
# How strong a guess must be: where the robot was expected, anywhere at first sight, and as the best of a full turn.
AS_EXPECTED, AT_FIRST_SIGHT, AFTER_LOOKING_ROUND = 9.0, 14.0, 9.0
AS_RECKONED, OVERRULING = 7.0, 13.0  # where odometry agrees with it, and where it does not
UNTURNED = 0.1


@dataclass
class Guess:
    """A place where the robot may be, and the best strength that each stop's view has shown with it."""

    pose: np.ndarray
    stop: int
    nearest_m: float
    vague: bool = False
    strengths: dict[int, float] = field(default_factory=dict)

    @property
    def strength(self) -> float:
        """The mean of its two best strengths; one view alone is not enough."""
        return sum(sorted(self.strengths.values())[-2:]) / 2


@dataclass
class Reckoned:
    """Where odometry that has not broken puts the robot."""

    pose: np.ndarray
    within_m: float

    def allows(self, pose: np.ndarray, driven_m: float = 0.0) -> bool:
        """`driven_m` is the length of route between the two poses, over which the route's own odometry drifts."""
        x, y, turn = between(self.pose, pose).tolist()
        return math.hypot(x, y) < self.within_m + 0.15 * driven_m and abs(turn) < 0.35 + 0.02 * driven_m


class Finder:
    """`expected` is how far along the course the robot should be: at its start, or where it was last sure."""

    def __init__(self, course: Course, memory: Memory, expected: float, reckoned: Reckoned | None = None) -> None:
        self._course, self._memory, self._expected, self._reckoned = course, memory, expected, reckoned
        by_distance = np.abs(course.along - expected).argsort(kind="stable")
        _, firsts = np.unique(course.keys[by_distance], return_index=True)  # of a key's laps, the nearest
        self._stops = by_distance[np.sort(firsts)]
        self._guesses: list[Guess] = []
        self._frames, self._turned = 0, 0.0
        self._tried: dict[int, int] = {}

    @property
    def indexed(self) -> bool:
        return bool(self._memory.indexed[self._course.keys[self._stops]].all())

    @property
    def best(self) -> Guess | None:
        return max(self._guesses, key=lambda guess: guess.strength, default=None)

    def look(self, live: Sighting, motion: Motion) -> None:
        if motion.broken:
            self._guesses, self._reckoned = [], None
        for guess in self._guesses:
            guess.pose = compose(guess.pose, motion.move)
        if self._reckoned:
            self._reckoned.pose = compose(self._reckoned.pose, motion.move)
        self._frames, self._turned = self._frames + 1, self._turned + abs(motion.move[2])
        stops = self._candidates(live)
        pairings = [Pairing(self._memory.sighting(int(self._course.keys[stop]))) for stop in stops]
        for stop, relation in zip(stops, self._memory.matcher.relate(live, pairings), strict=True):
            if relation.plausible and relation.strength > 5 and math.hypot(*relation.pose[:2]) < 2 * FARTHEST_M:
                self._count(stop, relation)

    def _candidates(self, live: Sighting) -> list[int]:
        if self._frames == 1:
            return self._stops[:3].tolist()
        keys = self._course.keys[self._stops]
        self._memory.index(keys, INDEXED_PER_FRAME)
        stale = np.array([self._frames - self._tried.get(stop, -99) for stop in self._stops.tolist()])
        scores = self._memory.likeness(live)[keys] - 0.06 * (stale < 6) - 0.06 * (stale < 3)
        nearby = np.abs(self._course.along[self._stops] - self._expected) <= EXPECTED_WITHIN_M
        nearby[0] = True
        chosen = {*self._stops[scores.argsort()[-2:]].tolist(), int(self._stops[nearby][scores[nearby].argmax()])}
        if best := self.best:  # views on either side of the leading guess test it, and may better it
            stops = self._course.stops_near(self._course.along[best.stop], SAME_PLACE_M)
            facing = stops[np.abs(wrap(self._course.poses[stops, 2] - best.pose[2])) < 0.8].tolist()
            due = sorted(
                facing, key=lambda stop: (self._frames - self._tried.get(stop, -99) < 8, abs(stop - best.stop))
            )
            chosen.update(due[:2])
        self._tried |= dict.fromkeys(chosen, self._frames)
        return sorted(chosen)

    def _count(self, stop: int, relation: Relation) -> None:
        pose, distance_m = compose(self._course.poses[stop], relation.pose), math.hypot(*relation.pose[:2])
        for guess in self._guesses:
            gap = between(guess.pose, pose)
            near = abs(self._course.along[guess.stop] - self._course.along[stop]) < 2 * SAME_PLACE_M
            if near and math.hypot(gap[0], gap[1]) < 0.4 + 0.45 * (distance_m + guess.nearest_m) and abs(gap[2]) < 0.3:
                break
        else:
            self._guesses = [
                *sorted(self._guesses, key=lambda guess: guess.strength)[-20:],
                guess := Guess(pose, stop, distance_m),
            ]
        guess.strengths[stop] = max(relation.strength, guess.strengths.get(stop, 0.0))
        if relation.strength >= 0.9 * max(guess.strengths.values()):
            guess.pose, guess.stop, guess.nearest_m, guess.vague = pose, stop, distance_m, relation.vague

    def verdict(self, looked_round: bool) -> Guess | None:
        """The place to set off from, once the evidence is good enough."""
        sound = [guess for guess in self._guesses if guess.nearest_m < FARTHEST_M and len(guess.strengths) >= 2]
        if reckoned := self._reckoned:
            sound = [guess for guess in sound if self._squares_with(reckoned, guess)]
        if not sound:
            return None
        strongest = max(guess.strength for guess in sound)
        # Of places that match about equally, such as two passes through one hall, the expected one comes first.
        equals = [guess for guess in sound if guess.strength * CLEAR_LEAD >= strongest]
        first = min(equals, key=self._from_expected)
        strength = first.strength + self._memory.ease
        # Turning round gives a look-alike many chances, so only the first view has the benefit of the doubt.
        enough = AS_EXPECTED if self._turned < UNTURNED else AT_FIRST_SIGHT
        if reckoned and reckoned.allows(first.pose) and strength >= AS_RECKONED:
            return first
        if self._from_expected(first) <= EXPECTED_WITHIN_M and strength >= enough:
            return first
        if not self.indexed or self._frames < 10:
            return None
        if looked_round:
            return first if strength >= AFTER_LOOKING_ROUND else None
        rivals = [g for g in equals if abs(self._course.along[g.stop] - self._course.along[first.stop]) > SAME_PLACE_M]
        return first if strength >= AT_FIRST_SIGHT and not rivals else None

    def _squares_with(self, reckoned: Reckoned, guess: Guess) -> bool:
        """Only a strong match overrules odometry, and none that merely shows another pass through the same place."""
        strong, apart_m = guess.strength + self._memory.ease >= OVERRULING, self._from_expected(guess)
        if apart_m > 2 * SAME_PLACE_M:
            return strong and not reckoned.allows(guess.pose, apart_m)
        return strong or reckoned.allows(guess.pose)

    def _from_expected(self, guess: Guess) -> float:
        return abs(float(self._course.along[guess.stop]) - self._expected)
