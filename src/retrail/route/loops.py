"""Whether a route ends where it began."""

import math

import numpy as np

from retrail.core.geometry import compose
from retrail.route.matcher import Matcher, Pairing
from retrail.route.memory import Memory
from retrail.route.route import Route

CLOSED_WITHIN_M, OVERSHOOT_M, SHORTEST_LOOP_M = 1.5, 4.0, 3.0


def closure_of(route: Route, matcher: Matcher) -> np.ndarray | None:
    """The pose of the route's end as seen from its start, or None if it is no loop."""
    memory = Memory(route, route.camera, route.size, matcher)
    early = np.flatnonzero(route.along_m <= min(OVERSHOOT_M, route.length_m - SHORTEST_LOOP_M))[:40].tolist()
    relations = matcher.relate(memory.sighting(len(route) - 1), [Pairing(memory.sighting(key)) for key in early])
    gaps = {
        key: math.hypot(*relation.pose[:2])
        for key, relation in zip(early, relations, strict=True)
        if relation.strength > 9
    }
    if not gaps or min(gaps.values()) > CLOSED_WITHIN_M:
        return None
    key = min(gaps, key=gaps.__getitem__)
    return compose(route.poses[key], relations[key].pose)
