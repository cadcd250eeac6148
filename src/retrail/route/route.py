"""A route: the pictures taken along a path, and the moves between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.geometry import compose, distances_along
from retrail.core.pictures import decode_picture

ASSUMED_FOV_DEG, ASSUMED_HEIGHT_M = 65.0, 1.2  # a phone, carried
MAX_KEY_FRAMES = 200_000
MAX_MARK_LENGTH = 100


@dataclass(frozen=True, slots=True)
class KeyFrame:
    jpeg: bytes = field(repr=False)
    index: int  # in the source
    time_s: float
    move: tuple[float, float, float]  # the body's pose as seen from the previous key frame
    move_error: tuple[float, float]  # standard deviations of its position and its yaw
    measured: bool  # by odometry, rather than estimated from the pictures
    detail: float  # the share of the picture that could be found again in its neighbour

    @property
    def image(self) -> np.ndarray:
        if (image := decode_picture(self.jpeg)) is None:
            raise BadInput(
                f"The route's picture of frame {self.index} is damaged. Copy the route again, or re-teach it."
            )
        return image


@dataclass(frozen=True, slots=True)
class Weakness:
    """A stretch, from key frame `first` to `last`, that may not repeat well."""

    kind: str
    first: int
    last: int


@dataclass(frozen=True)
class Route:
    """`size` is the pictures' (width, height). `marks` gives names to key frames."""

    camera: Camera
    size: tuple[int, int]
    key_frames: tuple[KeyFrame, ...]
    marks: Mapping[str, int] = field(default_factory=dict)
    weaknesses: tuple[Weakness, ...] = ()

    def __len__(self) -> int:
        return len(self.key_frames)

    def __repr__(self) -> str:
        return f"<Route of {self.length_m:.1f} m, {len(self)} key frames>"

    @cached_property
    def poses(self) -> np.ndarray:
        """Each key frame's (x, y, yaw) from the first. Errors add up along the way, so it is true only locally."""
        return np.array(list(accumulate((key.move for key in self.key_frames), compose)))

    @cached_property
    def along_m(self) -> np.ndarray:
        return distances_along(self.poses)

    @property
    def length_m(self) -> float:
        return float(self.along_m[-1])

    @property
    def measured(self) -> bool:
        """Whether odometry gave every move."""
        return all(key.measured for key in self.key_frames[1:])

    def frames(self) -> Iterator[Frame]:
        """The key frames as a recording, from which the route can be taught again with another camera setting."""
        measured = self.measured
        for key, (x, y, yaw) in zip(self.key_frames, self.poses.tolist(), strict=True):
            yield Frame(key.image, key.time_s, (x, y, yaw) if measured else None, index=key.index)

    def with_mark(self, name: str, *, frame: int | None = None, time_s: float | None = None) -> "Route":
        """Name the place seen at a source `frame`, or `time_s` after the route's start."""
        if not name.strip() or not name.isprintable() or len(name) > MAX_MARK_LENGTH:
            raise BadInput(f"{name!r} cannot name a mark. Use 1 to {MAX_MARK_LENGTH} printable characters.")
        if (wanted := time_s if frame is None else frame) is None:
            raise BadInput("A mark needs a place. Give frame= or time_s=.")
        start_s = self.key_frames[0].time_s
        places = np.array([key.time_s - start_s if frame is None else key.index for key in self.key_frames])
        if not places[0] <= wanted <= places[-1] + 1:
            unit = "seconds" if frame is None else "frames"
            raise BadInput(
                f"The mark {name!r} is at {wanted:g}, but the route spans {places[0]:g} to {places[-1]:g} {unit}."
            )
        return replace(self, marks={**self.marks, name: int(np.abs(places - wanted).argmin())})

    def key_of(self, mark: str) -> int:
        if mark not in self.marks:
            known = ", ".join(map(repr, self.marks)) or "none; add one with `retrail mark`"
            raise BadInput(f"The route has no mark {mark!r}. Its marks are: {known}.")
        return self.marks[mark]

    def summary(self) -> dict[str, Any]:
        """What `retrail info` says, ready for JSON."""
        from retrail.route.verdict import problems

        keys = self.key_frames
        return {
            "key_frames": len(keys),
            "length_m": round(self.length_m, 2),
            "duration_s": round(keys[-1].time_s - keys[0].time_s, 2),
            "distances": "measured by odometry" if self.measured else "estimated from the pictures",
            "camera": self.camera.to_dict(),
            "marks": {
                name: {"along_m": round(float(self.along_m[key]), 2), "frame": keys[key].index}
                for name, key in self.marks.items()
            },
            "problems": problems(self),
        }

    def save(self, path: str | Path) -> None:
        """Write the route; the file appears whole or not at all."""
        from retrail.route.route_file import write_route

        write_route(self, Path(path))

    @staticmethod
    def load(path: str | Path) -> "Route":
        from retrail.route.route_file import read_route

        return read_route(Path(path))


def with_assumptions(camera: Camera) -> Camera:
    """`camera`, with a carried phone's values in place of those that are unknown."""
    return camera.filled_from(Camera(ASSUMED_FOV_DEG, ASSUMED_HEIGHT_M))
