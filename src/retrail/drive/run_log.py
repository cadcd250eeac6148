"""What an unattended run leaves behind: its result, a photo at each mark and at its end, and a log of bounded size."""

import itertools
import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retrail.core.errors import BadInput
from retrail.core.files import atomic_path
from retrail.core.pictures import encode_jpeg
from retrail.drive.result import Tick

FORMAT_VERSION = 1
LINE_EVERY_S = 0.5
MAX_LOG_BYTES = 2_000_000  # for each of the log and the part before it


class RunLog:
    """Writes into a new folder under `parent`. A full disk never ends the run; `failure` then says what happened."""

    def __init__(self, parent: Path, job: str) -> None:
        self.folder = _new_folder(parent, f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{job}")
        self.failure = ""
        self._photos: list[str] = []
        self._last: Tick | None = None
        self._written_at = -math.inf

    def add(self, tick: Tick) -> None:
        self._last, mark = tick, tick.step.mark if tick.step else None
        if mark or tick.elapsed_s - self._written_at >= LINE_EVERY_S:
            self._written_at = tick.elapsed_s
            with self._noting_failure():
                self._append(json.dumps(tick.to_dict()))
        if mark:
            self._photograph(tick, mark)

    def finish(self, result: dict[str, Any]) -> None:
        if self._last:
            self._photograph(self._last, "end")
        with self._noting_failure(), atomic_path(self.folder / "result.json") as draft:
            draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **result, "photos": self._photos}, indent=2))

    def _append(self, line: str) -> None:
        log = self.folder / "log.jsonl"
        with log.open("a") as file:
            print(line, file=file)
            full = file.tell() >= MAX_LOG_BYTES
        if full:
            log.replace(self.folder / "log-earlier.jsonl")

    def _photograph(self, tick: Tick, label: str) -> None:
        harmless = re.sub(r"\W+", "-", label)[:40].strip("-")
        name = f"{len(self._photos) + 1:03}_{harmless}.jpg"
        with self._noting_failure():
            (self.folder / name).write_bytes(encode_jpeg(tick.frame.image))
            self._photos.append(name)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, BadInput) as error:
            self.failure = f"Not everything could be written to {self.folder}: {error}"


def _new_folder(parent: Path, name: str) -> Path:
    try:
        names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        folder = next(parent / name for name in names if not (parent / name).exists())
        folder.mkdir(parents=True)
    except OSError as error:
        raise BadInput(f"Cannot make a folder in {parent}: {error.strerror}. Choose another place.") from error
    return folder
