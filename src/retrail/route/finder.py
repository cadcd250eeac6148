"""Finding the route from wherever the robot stands, and not being taken in by a place that merely looks like it."""

import math
from dataclasses import dataclass, field

import numpy as np

from retrail.core.geometry import between, compose, wrap
from retrail.route.course import Course
from retrail.route.matcher import Pairing
from retrail.route.memory import Memory
from retrail.route.pose_solver import Relation
from retrail.route.sighting import Sighting

INDEXED_PER_FRAME = 24
FARTHEST_M = 1.6  # from a taught view; further off, the way to it is anyone's guess
EXPECTED_WITHIN_M = 1.5
SAME_PLACE_M = 2.5
CLEAR_LEAD = 1.25


@dataclass
class Guess:
    """A place where the robot may be, and the support that each stop's view has given it at best."""

    pose: np.ndarray
    stop: int
    nearest_m: float
    supports: dict[int, float] = field(default_factory=dict)
    frames: int = 0

    @property
    def strength(self) -> float:
        return sum(sorted(self.supports.values())[-3:])


class Finder:
    """`expected` is how far along the course the robot should be: at its start, or where it was last sure."""

    def __init__(self, course: Course, memory: Memory, expected: float) -> None:
        self._course, self._memory, self._expected = course, memory, expected
        by_distance = np.abs(course.along - expected).argsort(kind="stable")
        _, firsts = np.unique(course.keys[by_distance], return_index=True)  # of a key's laps, the nearest
        self._stops = by_distance[np.sort(firsts)]
        self._guesses: list[Guess] = []
        self._frames = 0
        self._tried: dict[int, int] = {}

    @property
    def indexed(self) -> bool:
        return bool(self._memory.indexed[self._course.keys[self._stops]].all())

    @property
    def best(self) -> Guess | None:
        return max(self._guesses, key=lambda guess: guess.strength, default=None)

    def look(self, live: Sighting, move: np.ndarray) -> None:
        for guess in self._guesses:
            guess.pose = compose(guess.pose, move)
        self._frames += 1
        stops = self._candidates(live)
        pairings = [Pairing(self._memory.sighting(int(self._course.keys[stop]))) for stop in stops]
        for stop, relation in zip(stops, self._memory.matcher.relate(live, pairings), strict=True):
            if relation.convincing and math.hypot(*relation.pose[:2]) < 2 * FARTHEST_M:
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
        if best := self.best:  # the views nearest to the leading guess test it best
            stops = self._course.stops_near(self._course.along[best.stop], 2 * FARTHEST_M)
            offsets = self._course.poses[stops] - best.pose
            closest = stops[(np.hypot(offsets[:, 0], offsets[:, 1]) + np.abs(wrap(offsets[:, 2]))).argsort()[:3]]
            chosen.add(int(closest[self._frames % len(closest)]))
        self._tried |= dict.fromkeys(chosen, self._frames)
        return sorted(chosen)

    def _count(self, stop: int, relation: Relation) -> None:
        pose, distance_m = compose(self._course.poses[stop], relation.pose), math.hypot(*relation.pose[:2])
        for guess in self._guesses:
            gap = between(guess.pose, pose)
            near = abs(self._course.along[guess.stop] - self._course.along[stop]) < 2 * SAME_PLACE_M
            if near and math.hypot(gap[0], gap[1]) < 0.4 + 0.35 * (distance_m + guess.nearest_m) and abs(gap[2]) < 0.3:
                break
        else:
            self._guesses = [
                *sorted(self._guesses, key=lambda guess: guess.strength)[-20:],
                guess := Guess(pose, stop, distance_m),
            ]
        guess.supports[stop], guess.frames = max(relation.support, guess.supports.get(stop, 0.0)), self._frames
        if relation.support >= 0.9 * max(guess.supports.values()):
            guess.pose, guess.stop, guess.nearest_m = pose, stop, distance_m

    def verdict(self, looked_round: bool) -> Guess | None:
        """The place to set off from, once the evidence is good enough."""
        sound = [
            g
            for g in self._guesses
            if g.nearest_m < FARTHEST_M and len(g.supports) >= 2 and g.frames > self._frames - 5
        ]
        if not sound:
            return None
        best = max(sound, key=lambda guess: guess.strength)
        # Of places that match about equally, such as two passes through one hall, the expected one comes first.
        equals = [guess for guess in sound if guess.strength * CLEAR_LEAD >= best.strength]
        first = min(equals, key=self._from_expected)
        if self._from_expected(first) <= EXPECTED_WITHIN_M:
            return first
        if not self.indexed or self._frames < 10 or len(first.supports) < 3:
            return None
        rivals = [g for g in equals if abs(self._course.along[g.stop] - self._course.along[first.stop]) > SAME_PLACE_M]
        return first if looked_round or not rivals else None

    def _from_expected(self, guess: Guess) -> float:
        return abs(float(self._course.along[guess.stop]) - self._expected)
