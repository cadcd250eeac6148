"""The matcher: what one view shows, and where one view was taken from relative to others."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.models import WEIGHTS, load_model
from retrail.route.floor import FreeFloor, floor_inputs
from retrail.route.polish import polish
from retrail.route.pose_solver import Relation, solve
from retrail.route.sighting import Sighting
from retrail.route.view import COLUMNS, RANGES, ROWS, Viewer

KIND, LAYOUT = "matcher", 2  # the layout changes with the view or the meaning of an input or output
# The input `task` picks one of three networks, which share their outputs' names.
ENCODE, PAIR, FLOOR = range(3)
OUTPUTS = [
    "a",
    "b",
    "c",
]  # cells, estimates, signature; places and precisions, found, overlap; chances, ranges and errors, sunken
SHIPPED = WEIGHTS / "matcher.onnx"
BLANK = 1.0  # contrast, out of 255; two blank views match, which says nothing
CHOICE_VARIABLE = "RETRAIL_MATCHER"


@dataclass(frozen=True)
class Pairing:
    """A view to relate to. `guess` is the expected pose, and `same_mount` says that one rigid camera took both.

    `finest` is the least error, in cells, to polish the matches to. None saves that time.
    """

    other: Sighting
    guess: np.ndarray | None = None
    same_mount: bool = False
    finest: float | None = None


class Matcher:
    def __init__(self, path: str | Path) -> None:
        self.path, model = Path(path), load_model(path, KIND)
        if model.about.get("layout") != LAYOUT:
            raise BadInput(f"{path} is a matcher for another version of retrail. Upgrade retrail, or train it again.")
        self._session = model.session
        self._unused = {  # ONNX wants every input, whichever network reads it
            given.name: np.zeros(
                [size if isinstance(size, int) else 0 for size in given.shape],
                np.uint8 if given.type == "tensor(uint8)" else np.float32,
            )
            for given in self._session.get_inputs()
        }

    def see(self, viewer: Viewer, image: np.ndarray) -> Sighting:
        view = viewer.view(image)
        (cells,), (estimates,), (signature,) = self._run(
            ENCODE, pixels=view.pixels[None], geometry=viewer.geometry[None]
        )
        values, errors = np.exp(estimates.T)
        distances = values * np.float32(viewer.height_m)
        depths, ranges = slice(ROWS * COLUMNS), slice(-2 - RANGES, -2)
        return Sighting(
            viewer=viewer,
            view=view,
            cells=cells,
            signature=signature * viewer.column_seen[:, None],
            estimates=estimates[:-2],
            depths_m=distances[depths],
            depth_errors=errors[depths],
            ranges_m=distances[ranges],
            range_errors=errors[ranges],
            tilt=estimates[-2:, 0],
            tilt_errors=errors[-2:],
        )

    def relate(self, live: Sighting, pairings: Sequence[Pairing]) -> list[Relation]:
        """The pose of the body that saw `live`, as seen from the body that saw each other view."""
        if not pairings:
            return []
        others = [pairing.other for pairing in pairings]
        firsts, seconds = np.array([live.cells] * len(others)), np.array([other.cells for other in others])
        where, found, overlap = self._run(PAIR, firsts=firsts, seconds=seconds)
        for matches, pairing in zip(where, pairings, strict=True):
            if pairing.finest:
                polish(matches, live, pairing.other, pairing.finest)
        blank = [min(live.view.contrast, other.view.contrast) < BLANK for other in others]
        overlap[blank] = np.minimum(overlap[blank], 0)
        guesses, same_mounts = [p.guess for p in pairings], [p.same_mount for p in pairings]
        return solve(live, others, where, found[:, 0], overlap.ravel(), guesses, same_mounts)

    def free_floor(self, live: Sighting, taught: Relation | None, earlier: Relation | None) -> FreeFloor:
        """Judge the live view's floor against its relations with a taught view and with one from a moment ago."""
        (chances,), (ranges, errors), (sunken,) = self._run(FLOOR, **floor_inputs(live, taught, earlier))
        return FreeFloor(chances, ranges * np.float32(live.viewer.height_m), errors, sunken)

    def _run(self, task: int, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(OUTPUTS, self._unused | inputs | {"task": np.array(task)})


def default_matcher() -> Matcher:
    """The shipped matcher, or the one that the environment variable RETRAIL_MATCHER names."""
    return _opened(os.environ.get(CHOICE_VARIABLE) or SHIPPED)


_opened = cache(Matcher)
