"""A small map of what stands round the robot, which remembers what has passed out of view."""

import math

import cv2
import numpy as np

from retrail.core.geometry import to_body, to_world
from retrail.route.floor import SUNKEN, FreeFloor
from retrail.route.sighting import Sighting
from retrail.route.view import COLUMNS, RANGES, ROWS

CELL_M, SIDE = 0.05, 128
FARTHEST_M = 2.8
HINTED, OCCUPIED, CERTAIN = 0.1, 1.0, 3.0
TALL, LOW, DROP, TRUSTED = range(4)
TRUSTED_WITHIN_M = 0.4
TRUSTED_FADE = 0.4  # of the evidence for a drop, at each look; so only a glaring one overrules trust
TRUSTED_LOOKS = 20  # then it must be earned again, since something may have been put there
ENDED = 0.4  # the chance at which the free floor is taken to have ended
DROP_GAIN, DROP_FADE = 2.0, 0.6  # how fast evidence comes and goes
SPECK, DROP_MARGIN, NEIGHBOURS = (np.ones(shape, np.uint8) for shape in [(3, 3), (9, 9), (5, 1)])
HIDDEN_BULK = (0.24, 0.25), (0.12, 0.5), (0.0, 1.0)  # things go on behind their fronts: how far, and how likely
_COARSE = 2  # cells to one sample of a drop's evidence, which is a blurred thing anyway
_GRID = np.mgrid[:SIDE:_COARSE, :SIDE:_COARSE][::-1].transpose(1, 2, 0) + (_COARSE - 1) / 2


class Obstacles:
    """Evidence per cell, in the odometer's frame.

    Close in, the floor is below the picture. Seeing nothing there shows that a tall thing has gone, but says nothing
    of a low one or of a drop, so they are kept apart.
    """

    def __init__(self) -> None:
        self._evidence = np.zeros((4, SIDE, SIDE), np.float32)
        self._corner = np.array([-SIDE // 2, -SIDE // 2])  # in cells
        self._drops, self._betrayed = np.zeros((SIDE, SIDE), bool), False
        self._clearance = np.full((SIDE, SIDE), np.inf, np.float32)

    def add(self, live: Sighting, floor: FreeFloor, pose: np.ndarray, metres_per_seen: float, weight: float) -> None:
        """`weight` is how much of a fresh look this view is, up to 1."""
        self._centre_on(pose)
        viewer, seen = live.viewer, live.viewer.range_seen
        ranges, errors, chances = (values[seen] for values in floor.nearest(ENDED))
        ranges = ranges * metres_per_seen
        directions = viewer.range_bearings[seen] + pose[2]
        rays = np.array([np.cos(directions), np.sin(directions)], order="F").T / CELL_M
        camera = to_world(pose, np.array([viewer.camera.forward_m, 0])) / CELL_M - self._corner

        def cells(distances: np.ndarray) -> np.ndarray:
            return np.rint(camera + rays * distances[:, None]).astype(np.int32)

        # An edge is easily misplaced by a ray or two, so the floor counts as free only where neighbours agree.
        free_m = np.minimum(ranges * (1 - np.minimum(errors, 0.6)) - CELL_M, FARTHEST_M)
        free_m = cv2.erode(free_m[:, None], NEIGHBOURS, borderValue=0).ravel()
        near_m = np.minimum(free_m, viewer.nearest_floor_m)
        freed = np.zeros((2, SIDE, SIDE), np.uint8)
        cv2.fillPoly(freed[TALL], [np.vstack([cells(near_m), cells(0 * near_m)[:1]])], 1, cv2.LINE_4)
        band = np.vstack([cells(free_m), cells(near_m)[::-1]])
        for layer in freed:
            cv2.fillPoly(layer, [band], 3, cv2.LINE_4)
        self._evidence[:DROP] -= freed * np.float32(0.3 * weight)

        depths = live.depths_m.reshape(ROWS, COLUMNS)[np.abs(viewer.geometry[2, :, 0]).argmin()]
        tall = (depths.repeat(RANGES // COLUMNS)[seen] * metres_per_seen < 1.4 * ranges) | (
            ranges < 0.8 * viewer.nearest_floor_m
        )
        sure = (
            np.clip(0.2 / (errors * ranges + 0.05), 0, 1)
            * (ranges < FARTHEST_M)
            * np.clip(chances / 0.7, 0, 1)
            * np.clip((0.28 - errors) / 0.12, 0, 1)
        )
        hits = np.zeros((2, SIDE, SIDE), np.float32)
        for behind_m, share in HIDDEN_BULK:
            columns, rows = cells(np.minimum(ranges, FARTHEST_M) + behind_m).clip(1, SIDE - 2).T
            hits[np.where(tall, TALL, LOW), rows, columns] = share * sure * weight
        hits[LOW] *= 0.65  # a pattern on the floor may pass for one, and close in it can no longer be disproved
        self._evidence[:DROP] += cv2.dilate(hits.reshape(-1, SIDE), np.ones((3, 3), np.uint8)).reshape(hits.shape)
        self._add_drops(live, floor, pose, metres_per_seen, weight)
        self._evidence[TRUSTED] -= weight / TRUSTED_LOOKS
        np.clip(self._evidence, 0, CERTAIN, out=self._evidence)
        self._measure()

    def _add_drops(
        self, live: Sighting, floor: FreeFloor, pose: np.ndarray, metres_per_seen: float, weight: float
    ) -> None:
        """A drop's near edge soon passes below the picture, so its whole opening is marked, not only that edge."""
        viewer = live.viewer
        seen = (viewer.geometry[0] > 0.3).repeat(RANGES // COLUMNS, axis=1) & (viewer.geometry[2, :, :1] < -0.1)
        excess = (floor.sunken - SUNKEN) * seen
        if excess.max() <= 0 and not self._evidence[DROP].any():
            return
        around = to_body(pose, (_GRID + self._corner) * CELL_M) / metres_per_seen
        places = (live.floor_places(around) + 0.5) * np.array([RANGES // COLUMNS, 1], np.float32) - 0.5
        news = cv2.remap(np.where(excess > 0, DROP_GAIN * excess, DROP_FADE * excess), places, None, cv2.INTER_LINEAR)
        news *= weight * np.clip(FARTHEST_M - np.hypot(around[..., 0], around[..., 1]), 0, 1)
        self._evidence[DROP] += cv2.resize(news, (SIDE, SIDE))
        trusted = self._evidence[TRUSTED] > 0
        self._evidence[DROP, trusted] *= 1 - TRUSTED_FADE
        if (self._evidence[DROP, trusted] >= OCCUPIED).sum() > SPECK.size:
            self._betrayed = True
            self.distrust()

    def _occupied(self) -> np.ndarray:
        """Something low that is seen at one place time after time leaves more than a speck or a thread."""
        hit = self._evidence[TALL] + self._evidence[LOW] >= OCCUPIED
        solid = cv2.morphologyEx(hit.view(np.uint8), cv2.MORPH_OPEN, SPECK).view(bool)
        return solid | (hit & (self._evidence[TALL] > OCCUPIED / 2)) | self._drops

    def _measure(self) -> None:
        self._evidence[LOW] *= self._evidence[TRUSTED] == 0
        sunken = cv2.erode((self._evidence[DROP] >= OCCUPIED).view(np.uint8), SPECK)
        self._drops = cv2.dilate(sunken, DROP_MARGIN).view(bool)
        self._betrayed = self._betrayed and bool(self._drops.any())
        free = (~self._occupied()).view(np.uint8)
        self._clearance = (cv2.distanceTransform(free, cv2.DIST_L2, 3) + 1) * np.float32(CELL_M)  # hits were widened

    def felt(self, pose: np.ndarray, reach_m: float) -> None:
        """The robot at `pose` has run into something that it did not see, `reach_m` ahead."""
        column, row = np.rint(to_world(pose, np.array([reach_m, 0.0])) / CELL_M - self._corner).astype(int)
        self._evidence[LOW, row - 1 : row + 2, column - 1 : column + 2] = CERTAIN
        self.distrust()
        self._measure()

    def distrust(self) -> None:
        self._evidence[TRUSTED] = 0

    def trust(self, points: np.ndarray) -> None:
        """The floor round these points is known to be sound, so nothing low blocks it.

        Once a drop has shown itself on such floor, nothing is taken on trust until it has gone.
        """
        if self._betrayed:
            return
        before = self._evidence[TRUSTED] > 0
        for row, column in zip(*self._cells(points), strict=True):
            cv2.circle(self._evidence[TRUSTED], (column, row), round(TRUSTED_WITHIN_M / CELL_M), 1, cv2.FILLED)
        self._evidence[DROP, (self._evidence[TRUSTED] > 0) & ~before] = 0
        self._measure()

    def trusted_at(self, points: np.ndarray) -> np.ndarray:
        return self._evidence[TRUSTED][self._cells(points)] > 0

    def suspect_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether the floor at each point is well on its way to being taken for something low, and for a drop."""
        cells = self._cells(points)
        low, drop = (self._evidence[layer][cells] > OCCUPIED / 3 for layer in (LOW, DROP))
        return low, drop | self._drops[cells]

    def clearance_at(self, points: np.ndarray) -> np.ndarray:
        return self._clearance[self._cells(points)]

    def hinted_at(self, points: np.ndarray) -> bool:
        """Whether there is the least sign of anything at any of these points."""
        rows, columns = self._cells(points)
        return bool(self._evidence[:TRUSTED, rows, columns].max() > HINTED)

    def walled_at(self, points: np.ndarray) -> bool:
        return bool(self._evidence[TALL][self._cells(points)].max() >= OCCUPIED)

    def drop_at(self, points: np.ndarray) -> np.ndarray:
        return self._drops[self._cells(points)]

    def drop_evidence_at(self, points: np.ndarray) -> float:
        return float(self._evidence[DROP][self._cells(points)].max())

    def _cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = np.rint(points / CELL_M - self._corner).astype(int).clip(0, SIDE - 1)
        return cells[..., 1], cells[..., 0]

    def occupied_points(self) -> np.ndarray:
        return (np.argwhere(self._occupied())[:, ::-1] + self._corner) * CELL_M

    def _centre_on(self, pose: np.ndarray) -> None:
        shift = np.rint(pose[:2] / CELL_M).astype(int) - SIDE // 2 - self._corner
        if math.hypot(*shift) > 4:
            self._corner += shift
            slide = np.array([[1, 0, -shift[0]], [0, 1, -shift[1]]], float)
            for layer in self._evidence:
                layer[:] = cv2.warpAffine(layer, slide, (SIDE, SIDE), flags=cv2.INTER_NEAREST)
