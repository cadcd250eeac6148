"""One run's way through a route: its key frames in driving order, and the line to drive."""

import math
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from retrail.core.geometry import between, compose, distances_along, points_at, wrap
from retrail.route.route import Route

SPACING_M = 0.05
STANDING_M = 0.12  # key frames closer than this were taken while turning on the spot
CORNER = math.radians(75)  # sharper than this, the robot drives right up to the bend and turns there


class Course:
    """A *stop* is a place in this order. Stop `i` is the key frame `keys[i]`, at `poses[i]` and `along[i]` on the line.

    All lengths are the route's own, which need not be true metres.
    """

    def __init__(self, route: Route, keys: np.ndarray, poses: np.ndarray) -> None:
        self.keys, self.poses = keys, poses
        kept = [0]
        for stop in range(1, len(poses)):
            if math.dist(poses[stop, :2], poses[kept[-1], :2]) > STANDING_M:
                kept.append(stop)
        kept[max(len(kept) - 1, 1) :] = [len(poses) - 1]
        vertices = poses[kept, :2]
        reach = distances_along(vertices) + 1e-6 * np.arange(len(kept))
        self.along, self.length = np.interp(np.arange(len(poses)), kept, reach), float(reach[-1])
        headings = np.arctan2(*np.diff(vertices, axis=0).T[::-1])
        self.corners = np.append(reach[1:-1][np.abs(wrap(np.diff(headings))) > CORNER], self.length)

        self._places = np.linspace(0, self.length, int(self.length / SPACING_M) + 2)
        self._line = points_at(vertices, reach, self._places)
        self._directions = np.zeros_like(self._line)
        for start, end in pairwise([0, *np.searchsorted(self._places, self.corners[:-1]), len(self._places)]):
            if end - start > 1:
                self._directions[start:end] = gaussian_filter1d(np.gradient(self._line[start:end], axis=0), 5, axis=0)
        self._directions /= np.hypot(*self._directions.T)[:, None] + 1e-12

        link_errors = np.array([key.move_error for key in route.key_frames])[np.maximum(keys[1:], keys[:-1])]
        self._variances = np.vstack([np.zeros(2), np.cumsum(link_errors**2, axis=0)])
        self.details = np.array([key.detail for key in route.key_frames])[keys]
        self.marks = sorted(
            (float(self.along[stop]), name) for name, key in route.marks.items() for stop in np.flatnonzero(keys == key)
        )

    @classmethod
    def of(cls, route: Route, home: bool, goal: int, laps: int = 1, closure: np.ndarray | None = None) -> "Course":
        """To the key frame `goal` of the last lap. `closure` is the pose of the route's end as seen from its start."""
        keys, poses = [np.arange(len(route))], [route.poses]
        if closure is not None:
            # Where the teacher overshot the start, each further lap begins past the end of the one before.
            first = int(np.hypot(*(route.poses[: len(route) // 2, :2] - closure[:2]).T).argmin()) + 1
            if not home and goal < first:  # the further laps pass that place at their end
                goal = len(route) - 1
            start_from_end = between(closure, np.zeros(3))
            for _ in range(laps - 1):
                keys.append(np.arange(first, len(route)))
                poses.append(compose(compose(poses[-1][-1], start_from_end), route.poses[first:]))
        all_keys, all_poses = np.concatenate(keys)[:: -1 if home else 1], np.concatenate(poses)[:: -1 if home else 1]
        end = np.flatnonzero(all_keys == goal)[-1] + 1
        return cls(route, all_keys[:end], all_poses[:end])

    def points(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points on the line, and its directions there."""
        nearest = np.rint(np.clip(along / self.length, 0, 1) * (len(self._line) - 1)).astype(int)
        return self._line[nearest], self._directions[nearest]

    def nearest(self, point: np.ndarray, low: float, high: float) -> tuple[float, float]:
        """How far along the line, between `low` and `high`, it comes closest to `point`; and how close."""
        first, last = np.searchsorted(self._places, (min(low, self.length), high))
        distances = np.hypot(*(self._line[first : last + 1] - point[:2]).T)
        return float(self._places[first + distances.argmin()]), float(distances.min())

    def stops_near(self, along: float, reach: float) -> np.ndarray:
        first, end = np.searchsorted(self.along, (along - reach, along + reach))
        return np.arange(max(first - 1, 0), min(end + 1, len(self.along)))

    def variances_up_to(self, along: float) -> np.ndarray:
        """The summed variances of position and yaw in the taught moves, from the start."""
        after = min(max(int(np.searchsorted(self.along, along)), 1), len(self.along) - 1)
        share = (along - self.along[after - 1]) / (self.along[after] - self.along[after - 1])
        return self._variances[after - 1] + min(share, 1.0) * (self._variances[after] - self._variances[after - 1])
