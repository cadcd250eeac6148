"""Real footage that the matcher was never trained on: Gardens Point and Stromovka.

Choices were made on the first half of each set, so the second half is reported beside the whole.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from retrail.bench.statistics import Figure, rate
from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.recordings import open_recording
from retrail.route.heading import heading_between
from retrail.route.locating import Locator
from retrail.route.matcher import Pairing, default_matcher
from retrail.route.memory import Memory
from retrail.route.route import ASSUMED_FOV_DEG, Route, with_assumptions
from retrail.route.teaching import teach

WITHIN_FRAMES = 2
STROMOVKA_WIDTH_PX, WITHIN_PX = 1024, 35
REPLAYS, SHORTLIST = 5, 10


def footage_figures(data: Path, first_half_only: bool = False) -> dict[str, Figure]:
    def frames(folder: str) -> list[Frame]:
        every = list(open_recording(data / "routes" / folder))
        return every[: len(every) // 2] if first_half_only else every

    right, left = frames("gardens_point/day_right"), frames("gardens_point/day_left")
    summer, winter = frames("stromovka/season_00"), frames("stromovka/season_01")
    campus, park = teach(right), teach(summer)
    shifts = np.loadtxt(data / "routes/stromovka/season_00/displacements.txt")[: len(summer), 0]
    outcomes = {
        "gardens_point_single": _best_single(campus, left),
        "gardens_point_tracked": _tracked(campus, left),
        "stromovka": _shifts_found(park, summer, winter, shifts),
    }
    figures = {}
    for name, (places, hits) in outcomes.items():
        figures[name] = rate(hits)
        if not first_half_only:
            figures[f"{name}_second_half"] = rate(hits[places > places.max() / 2])
    strangers = [(campus, summer), (campus, winter), (campus, frames("redkitchen")), (park, left)]
    figures["another_place_located"] = rate(
        [found is not None for route, other in strangers for found in _placed(route, other)]
    )
    return figures


def _placed(route: Route, frames: list[Frame]) -> list[float | None]:
    locator = Locator(route)
    return [locator.locate(replace(frame, time_s=step / 10)).taught_frame for step, frame in enumerate(frames)]


def _tracked(route: Route, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
    """Replays from an unknown start, with stops and skips, since counting frames would otherwise score 100%."""
    places, hits = [], []
    for seed in range(REPLAYS):
        rng = np.random.default_rng(seed)
        steps = rng.choice([0, 1, 2, 3, 8], 2 * len(frames), p=[0.1, 0.68, 0.13, 0.07, 0.02])
        order = rng.integers(len(frames) // 3) + np.cumsum(np.repeat(steps, np.where(steps == 0, 4, 1)))
        order = order[order < len(frames)]
        found = _placed(route, [frames[place] for place in order])
        places += order.tolist()
        hits += [
            frame is not None and abs(frame - place) <= WITHIN_FRAMES for frame, place in zip(found, order, strict=True)
        ]
    return np.array(places), np.array(hits)


def _best_single(route: Route, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
    """Each frame on its own, against the whole route."""
    memory, hits = _memory(route), []
    memory.index(np.arange(len(route)))
    for place, frame in enumerate(frames):
        live = memory.see(frame.image)
        keys = memory.likeness(live).argsort()[-SHORTLIST:].tolist()
        strengths = [r.strength for r in memory.matcher.relate(live, [Pairing(memory.sighting(key)) for key in keys])]
        hits.append(abs(route.key_frames[keys[int(np.argmax(strengths))]].index - place) <= WITHIN_FRAMES)
    return np.arange(len(frames)), np.array(hits)


def _shifts_found(
    route: Route, taught: list[Frame], live: list[Frame], shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The heading that `locate` would give for each pair, as a shift at the middle of the original picture."""
    memory, focal = _memory(route), STROMOVKA_WIDTH_PX / 2 / math.tan(math.radians(ASSUMED_FOV_DEG) / 2)
    headings = []
    for before, now in zip(taught, live, strict=True):
        then, seen = memory.see(before.image), memory.see(now.image)
        headings.append(heading_between(seen, then, memory.matcher.relate(seen, [Pairing(then)])[0]))
    return np.arange(len(live)), np.abs(focal * np.tan(headings) - shifts) <= WITHIN_PX


def _memory(route: Route) -> Memory:
    return Memory(route, with_assumptions(Camera()), route.size, default_matcher())
