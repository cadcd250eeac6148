"""Judging a route as it is taught: which stretches may not repeat well, and what to do about each."""

import math
from collections import defaultdict

import cv2
import numpy as np

from retrail.route.matcher import Matcher, Pairing
from retrail.route.memory import Memory, likeness
from retrail.route.odometer import Motion
from retrail.route.pose_solver import Relation
from retrail.route.route import Route, Weakness, with_assumptions
from retrail.route.sighting import Sighting

ADVICE = {
    "still": "hardly moves. Record while walking or driving the whole way.",
    "dark": "is too dark. Put the lights on, and teach it again.",
    "blurred": "is blurred. Move more slowly or add light, and clean the lens.",
    "featureless": "shows almost nothing to recognise. Point the camera along the way, or hang something on the walls.",
    "fast": "changes too fast to follow from picture to picture. Turn and walk more slowly, or record more often.",
    "alike": "looks like another stretch. Start the robot away from it, or add a landmark to one of them.",
    "level": "climbs or descends. A wheeled robot may not manage it; teach a level way.",
    "slipping": "has odometry that disagrees with the pictures. Check the odometry's units and signs, and the camera's "
    "field of view and height.",
}
SHORTEST_ROUTE_M = 0.5
DARK, BLURRED, CLIMB_M, STEEP = 18.0, 0.16, 0.3, 0.12
ALIKE, MISTAKABLE = (
    0.86,
    10.0,
)  # likeness of signatures that earns a full match, and the strength of one that could mislead
ALIKE_APART_M, MOST_COMPARED = 6.0, 300
LEAST_KEYS = {"dark": 2, "blurred": 3, "featureless": 3, "alike": 5, "slipping": 4}  # one odd picture does no harm


class Judge:
    def __init__(self) -> None:
        self._flags: dict[str, set[int]] = defaultdict(set)
        self._signatures: list[np.ndarray] = []
        self._rises: list[float] = []

    def motion(self, key: int, motion: Motion) -> None:
        """Note a step of visual odometry on the way to key frame `key`."""
        if motion.broken or abs(motion.move[2]) > 0.7:
            self._flags["fast"].add(key)

    def key_frame(self, live: Sighting, link: Relation | None, measured: np.ndarray | None) -> None:
        key = len(self._signatures)
        self._signatures.append(live.signature.astype(np.float16))
        self._rises.append(link.rise_m if link and link.convincing else 0.0)
        if live.view.brightness < DARK:
            self._flags["dark"].add(key)
        elif live.view.contrast > 15 and sharpness(live) < BLURRED:
            self._flags["blurred"].add(key)
        elif link and (not link.plausible or live.view.contrast < 4) and key not in self._flags["fast"]:
            self._flags["featureless"].add(key)
        if link and link.convincing and measured is not None:
            gap = link.pose - measured
            if math.hypot(gap[0], gap[1]) > 0.08 + 0.6 * math.hypot(measured[0], measured[1]) or abs(gap[2]) > 0.12:
                self._flags["slipping"].add(key)

    def weaknesses(self, route: Route, matcher: Matcher) -> tuple[Weakness, ...]:
        if np.hypot(*np.ptp(route.poses[:, :2], axis=0)) < SHORTEST_ROUTE_M:
            self._flags["still"] = set(range(len(route)))
        window = np.ones(min(8, len(route)))
        climbs, runs = (np.convolve(v, window, "same") for v in (self._rises, np.diff(route.along_m, prepend=0)))
        self._flags["level"] = set(np.flatnonzero(np.abs(climbs) > np.maximum(CLIMB_M, STEEP * runs)).tolist())
        self._flags["alike"] = self._alike(route, matcher) - self._flags["featureless"] - self._flags["dark"]
        found = []
        for kind, keys in self._flags.items():
            ordered = np.array(sorted(key for key in keys if key < len(route)), int)
            for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > 3) + 1):
                if len(run) >= min(LEAST_KEYS.get(kind, 1), len(route) - 1):
                    found.append(Weakness(kind, int(run[0]), int(run[-1])))
        return tuple(sorted(found, key=lambda weakness: weakness.first))

    def _alike(self, route: Route, matcher: Matcher) -> set[int]:
        """Key frames that resemble one far along the route, unless the path shows it to be the same place."""
        signatures, memory = (
            np.array(self._signatures, np.float32),
            Memory(route, with_assumptions(route.camera), route.size, matcher),
        )
        gists = signatures.sum(axis=1)
        gists /= np.linalg.norm(gists, axis=1, keepdims=True) + 1e-9
        alike, stride = set[int](), len(route) // MOST_COMPARED + 1
        for key in range(0, len(route), stride):
            apart_m, gap_m = (
                np.abs(route.along_m - route.along_m[key]),
                np.hypot(*(route.poses - route.poses[key])[:, :2].T),
            )
            elsewhere = np.flatnonzero((apart_m > ALIKE_APART_M) & (gap_m > 3 + 0.08 * apart_m))
            rivals = elsewhere[(gists[elsewhere] @ gists[key]).argsort()[-8:]]
            if len(rivals) and (scores := likeness(signatures[key], signatures[rivals])).max() > ALIKE:
                (relation,) = matcher.relate(
                    memory.sighting(key), [Pairing(memory.sighting(int(rivals[scores.argmax()])))]
                )
                alike.update(range(key, key + stride) if relation.strength > MISTAKABLE else ())
        return alike


def sharpness(live: Sighting) -> float:
    """How steep the strongest edges are for their height: about 1/3 or more when sharp, whatever the scene."""
    grey = cv2.cvtColor(live.view.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    seen = live.viewer.seen[:, 8:] & live.viewer.seen[:, :-8]
    fine, wide = np.abs(grey[:, 5:-3] - grey[:, 4:-4])[seen], np.abs(grey[:, 8:] - grey[:, :-8])[seen]
    return float(np.sqrt(np.sqrt(np.mean(fine**4) / (np.mean(wide**4) + 1e-6))))


def problems(route: Route) -> list[str]:
    """The verdict in sentences."""
    sentences, keys = [], route.key_frames
    if unknown := route.camera.unknowns:
        sentences.append(
            f"The camera's {' and '.join(unknown)} {'are' if len(unknown) > 1 else 'is'} unknown, so distances are "
            "guesses and it cannot be driven. Teach it again (the route will do as the source) with --fov and --height."
        )
    for weakness in route.weaknesses:
        start = max(weakness.first - 1, 0)
        first, last = keys[start], keys[weakness.last]
        where = f"{route.along_m[start]:.1f} to {route.along_m[weakness.last]:.1f} m"
        advice = ADVICE.get(weakness.kind, f"is {weakness.kind}.")
        sentences.append(f"The stretch from {where} (frames {first.index} to {last.index}) {advice}")
    return sentences
