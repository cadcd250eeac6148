"""The folder of recordings, routes and models that the cockpit works in, and what it can make of them."""

import re
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import retrail
from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import Pilot, Vehicle
from retrail.drive.robot import CameraSettings
from retrail.recordings import open_recording
from retrail.recordings.picture_files import files_in
from retrail.route.pilot import RoutePilot
from retrail.route.route import Route
from retrail.route.teaching import teach

SUFFIXES = {"recordings": ".mcap", "routes": ".route", "models": ".onnx"}
JOBS = {"repeat": "routes", "home": "routes", "lane": "models"}
_TEACH_PX = 640


class Shelf:
    """A page may name only files that the shelf lists, and never replaces one."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise BadInput(f"The folder {folder} does not exist. Make it first, or choose another with --folder.")
        self.folder = folder

    def listing(self) -> dict[str, list[str]]:
        try:
            files = files_in(self.folder, set(SUFFIXES.values()))
        except OSError:  # an unplugged disk must not take the stop button with it
            files = []
        return {kind: [file.name for file in files if file.suffix == suffix] for kind, suffix in SUFFIXES.items()}

    def find(self, kind: str, name: str) -> Path:
        if name not in self.listing()[kind]:
            raise BadInput(f"{name!r} is not among the {kind} in {self.folder}. Choose one from the list.")
        return self.folder / name

    def new_recording(self, name: str) -> Path:
        stem = name.strip().removesuffix(".mcap") or time.strftime("drive-%Y%m%d-%H%M%S")
        if not re.fullmatch(r"\w[\w .-]{0,59}", stem):
            raise BadInput(f"{stem!r} cannot name a file. Use up to 60 letters, digits, spaces, points and dashes.")
        return self._free(stem, ".mcap")

    def pilot(self, job: str, path: Path, camera: Camera, vehicle: Vehicle) -> Pilot:
        if job == "lane":
            return retrail.LanePilot(path, vehicle)
        return RoutePilot(Route.load(path), camera, vehicle, home=job == "home")

    def teach(self, path: Path, settings: CameraSettings, report: Callable[[float], None]) -> tuple[Path, list[str]]:
        """Make a route beside the recording, reporting progress from 0 to 1. Returns it, with any warnings."""
        recording = open_recording(path)

        def frames() -> Iterator[Frame]:
            for frame in recording.frames(_TEACH_PX):
                report((frame.index or 0) / (recording.count or 1))
                yield frame

        route = teach(frames(), settings.over(recording.camera))
        route.save(made := self._free(path.stem, ".route"))
        return made, [*recording.problems, *route.summary()["problems"]]

    def _free(self, stem: str, suffix: str) -> Path:
        paths = (self.folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
        return next(path for path in paths if not path.exists())
