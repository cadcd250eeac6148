"""A route's pictures as the matcher sees them. Each is encoded when first needed, so a long route starts at once."""

from functools import lru_cache

import numpy as np

from retrail.core.camera import Camera
from retrail.route.matcher import Matcher
from retrail.route.route import Route, with_assumptions
from retrail.route.sighting import Sighting
from retrail.route.view import Viewer, cached_viewer, natural_span, shared_span

KEPT_SIGHTINGS = 96
UNLIKE_CAMERAS_EASE = 2.0  # added to the strength of matches: they share less, at the right place as at wrong ones


class Memory:
    """Made for one live camera and picture size, because both sides must be viewed over the same span."""

    def __init__(self, route: Route, camera: Camera, size: tuple[int, int], matcher: Matcher) -> None:
        self.route, self.matcher = route, matcher
        taught = with_assumptions(route.camera)
        self.span = shared_span(natural_span(taught, *route.size), natural_span(camera, *size))
        self.camera, self.taught_viewer = camera, cached_viewer(taught, *route.size, self.span)
        self.ease = UNLIKE_CAMERAS_EASE * (route.camera != camera)
        self.sighting = lru_cache(KEPT_SIGHTINGS)(self._encode)
        self._signatures: np.ndarray | None = None
        self.indexed = np.zeros(len(route), bool)

    def live_viewer(self, image: np.ndarray) -> Viewer:
        return cached_viewer(self.camera, image.shape[1], image.shape[0], self.span)

    def see(self, image: np.ndarray) -> Sighting:
        return self.matcher.see(self.live_viewer(image), image)

    def _encode(self, key: int) -> Sighting:
        sighting = self.matcher.see(self.taught_viewer, self.route.key_frames[key].image)
        self.remember(key, sighting)
        return sighting

    def remember(self, key: int, sighting: Sighting) -> None:
        if self._signatures is None:
            self._signatures = np.zeros((len(self.route), *sighting.signature.shape), np.float32)
        self._signatures[key], self.indexed[key] = sighting.signature, True

    def index(self, keys: np.ndarray, most: int | None = None) -> None:
        """Make the first `most` of `keys` that are not yet so available to `likeness`."""
        for key in keys[~self.indexed[keys]][:most]:
            self._encode(int(key))

    def likeness(self, live: Sighting) -> np.ndarray:
        """How alike each indexed key frame looks, up to 1, at a small part of the cost of relating to it."""
        if self._signatures is None:
            return np.zeros(len(self.route))
        return likeness(live.signature, self._signatures)


def likeness(signature: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """The mean, over the columns that one view sees, of their best match in each of many views."""
    seen = signature[signature.any(axis=1)]
    scores = signatures.reshape(-1, signatures.shape[2]) @ seen.T
    return scores.reshape(len(signatures), -1, len(seen)).max(axis=1).mean(axis=1)
