"""Placing each frame of a recording on a route, with no commands to predict from.

A recording may stand still, skip ahead or start anywhere, so this keeps a belief over all the key frames, with one
more state for "nowhere on the route". The likeliest key frames are then tested by geometry.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.geometry import between, wrap
from retrail.core.pictures import thumbnail
from retrail.core.pilot import Status
from retrail.route.heading import heading_between
from retrail.route.matcher import Matcher, Pairing, default_matcher
from retrail.route.memory import Memory
from retrail.route.pose_solver import Relation
from retrail.route.route import Route, with_assumptions

STEPS = np.array([0.01, 0.02, 0.05, 0.3, 0.3, 0.15, 0.08, 0.04, 0.03, 0.02])  # chance of moving -3 to 6 key frames
STEPS_BACK = 3
JUMP, LEAVE, RETURN = 0.03, 0.02, 0.05
TESTED_WHEN_SURE, TESTED_IN_DOUBT = 3, 10
EVEN_OVERLAP = 1.0  # the matcher's overlap logit at which a view speaks neither for a place nor against it
SAME_PLACE_KEYS = 4
LINKED_DETAIL = 0.4  # with less in common than this, the move between two key frames is not known well
TURN_AS_M = 0.8  # a radian of heading counts as this far, in choosing the nearest taught view
# Video has far more frames than places. Those that come this fast are held, and placed between the two around them.
VIDEO_GAP_S, LOOK_EVERY_S, MOST_HELD = 0.06, 0.19, 24
STEADY_KEYS, STEADY_TURN = 2.0, math.radians(4)  # the most that the place and the heading may change between those two
THUMBNAIL, GRAIN = (20, 12), 2.0


@dataclass(frozen=True, slots=True)
class Location:
    """`heading` is this view's turn to the left of the taught one. All but `status` are None where none was found."""

    status: Status
    taught_frame: float | None = None
    heading: float | None = None
    progress: float | None = None
    key: int | None = None


class Locator:
    """What `camera` leaves unknown is taken to be as on the route, or else as on a carried phone."""

    def __init__(self, route: Route, camera: Camera | None = None, *, matcher: Matcher | None = None) -> None:
        self.route, self._matcher = route, matcher or default_matcher()
        self.camera = with_assumptions((camera or Camera()).filled_from(route.camera))
        self._memory: Memory | None = None
        self._belief, self._nowhere = np.full(len(route), 0.5 / len(route)), 0.5
        self._indices = np.array([key.index for key in route.key_frames])
        self._ever_found = False

    def locate_all(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Location]]:
        """Each frame with its location. On video this is several times faster than `locate`, and runs 0.2 s behind."""
        looked: tuple[Frame, Location] | None = None
        held: list[Frame] = []
        for frame in frames:
            if looked and looked[1].key is not None and len(held) < MOST_HELD:
                gap_s = frame.time_s - (held[-1] if held else looked[0]).time_s
                if 0 < gap_s < VIDEO_GAP_S and frame.time_s - looked[0].time_s < LOOK_EVERY_S:
                    held.append(frame)
                    continue
            located = self._after(looked, [*held, frame])
            yield from located
            looked, held = located[-1], []
        yield from self._after(looked, held)

    def _after(self, looked: tuple[Frame, Location] | None, frames: list[Frame]) -> list[tuple[Frame, Location]]:
        """Look only at the last frame if the others lie plainly on the way to it, and otherwise take each half so."""
        if len(frames) < 2 or looked is None or looked[1].key is None:
            return [(frame, self.locate(frame)) for frame in frames]
        (first, start), (*middle, last), belief = looked, frames, (self._belief, self._nowhere)
        shares = [(frame.time_s - first.time_s) / max(last.time_s - first.time_s, 1e-9) for frame in middle]
        if _fade_into_each_other([first, *frames], shares):
            end = self.locate(last)
            if (on_the_way := self._interpolated(start, end, shares)) is not None:
                return list(zip(frames, [*on_the_way, end], strict=True))
            self._belief, self._nowhere = belief
        earlier = self._after(looked, frames[: len(frames) // 2])
        return earlier + self._after(earlier[-1], frames[len(frames) // 2 :])

    def _interpolated(self, start: Location, end: Location, shares: list[float]) -> list[Location] | None:
        if start.taught_frame is None or end.taught_frame is None or start.heading is None or end.heading is None:
            return None
        first, last = np.interp([start.taught_frame, end.taught_frame], self._indices, np.arange(len(self.route)))
        turn = wrap(end.heading - start.heading)
        if abs(last - first) > STEADY_KEYS or abs(turn) > STEADY_TURN:
            return None
        return [self._at(float(first + share * (last - first)), start.heading + share * turn) for share in shares]

    def locate(self, frame: Frame) -> Location:
        if self._memory is None:
            self._memory = Memory(self.route, self.camera, (frame.image.shape[1], frame.image.shape[0]), self._matcher)
            for key in reversed(range(len(self.route))):  # the first ones stay at hand
                self._memory.sighting(key)
        memory = self._memory
        live, (prior, nowhere) = memory.see(frame.image), self._predicted()
        promise = np.log(prior) + 40 * memory.likeness(live)
        relations: dict[int, Relation] = {}
        for count in (TESTED_WHEN_SURE, TESTED_IN_DOUBT):
            keys = [key for key in promise.argsort()[::-1][:count].tolist() if key not in relations]
            relations |= zip(
                keys, self._matcher.relate(live, [Pairing(memory.sighting(key)) for key in keys]), strict=True
            )
            if any(relation.overlap > 12 and prior[key] > 0.05 for key, relation in relations.items()):
                break

        evidence = np.full(len(prior), math.exp(-EVEN_OVERLAP))
        for key, relation in relations.items():
            evidence[key] = math.exp(1.5 * (min(relation.strength, relation.overlap) - EVEN_OVERLAP))
        total = prior @ evidence + nowhere
        self._belief, self._nowhere = prior * evidence / total, nowhere / total
        best = max(relations, key=lambda key: self._belief[key])
        if (
            self._belief[max(best - SAME_PLACE_KEYS, 0) : best + SAME_PLACE_KEYS + 1].sum() < 0.7
            or evidence[best] < 0.2
        ):
            return Location(Status.LOST if self._ever_found else Status.SEARCHING)
        self._ever_found = True
        return self._between_keys(best, relations[best], heading_between(live, memory.sighting(best), relations[best]))

    def _predicted(self) -> tuple[np.ndarray, float]:
        moved = np.convolve(self._belief, STEPS)
        kept = moved[STEPS_BACK : STEPS_BACK + len(self._belief)].copy()
        kept[0], kept[-1] = kept[0] + moved[:STEPS_BACK].sum(), kept[-1] + moved[STEPS_BACK + len(kept) :].sum()
        scattered = JUMP * (1 - self._nowhere) + RETURN * self._nowhere
        return (1 - JUMP - LEAVE) * kept + scattered / len(kept), LEAVE * (1 - self._nowhere) + (
            1 - RETURN
        ) * self._nowhere

    def _between_keys(self, key: int, relation: Relation, heading: float) -> Location:
        """Interpolate towards the neighbour that the live view lies nearest to."""
        place, yaw, nearest = float(key), 0.0, math.inf
        live = relation.pose * (1, 1, TURN_AS_M)
        for other in (key - 1, key + 1):
            if 0 <= other < len(self.route) and self.route.key_frames[max(key, other)].detail > LINKED_DETAIL:
                move = between(self.route.poses[key], self.route.poses[other])
                span = move * (1, 1, TURN_AS_M)
                share = min(max(float(live @ span / (span @ span + 1e-9)), 0.0), 1.0)
                if (gap := float(np.linalg.norm(live - share * span))) < nearest:
                    place, yaw, nearest = key + share * (other - key), share * float(move[2]), gap
        return self._at(place, heading - yaw)

    def _at(self, place: float, heading: float) -> Location:
        keys = np.arange(len(self.route))
        progress = float(np.interp(place, keys, self.route.along_m)) / max(self.route.length_m, 1e-9)
        status = Status.ARRIVED if place > len(self.route) - 1.3 else Status.DRIVING
        return Location(status, float(np.interp(place, keys, self._indices)), wrap(heading), progress, round(place))


def _fade_into_each_other(frames: list[Frame], shares: list[float]) -> bool:
    """Whether the inner frames look like blends of the outer two, which a jolt, a cut or a covered lens does not."""
    if not all(0 < share < 1 for share in shares):
        return False
    first, *middle, last = (thumbnail(frame.image, THUMBNAIL, sampled_px=4 * THUMBNAIL[0]) for frame in frames)
    allowed = GRAIN + 0.5 * np.abs(last - first).mean()
    return all(
        np.abs(first + share * (last - first) - small).mean() < allowed
        for small, share in zip(middle, shares, strict=True)
    )
