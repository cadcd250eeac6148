"""Any recording as a folder of JPEG pictures and one CSV table, which other tools and `open_recording` read."""

import csv
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pictures import encode_jpeg
from retrail.recordings.recording import Recording, Sample, TurnUnit

FORMAT_VERSION = 1
TABLE, CAMERA = "log.csv", "camera.json"
COMMAND_COLUMNS = {
    TurnUnit.RAD_PER_S: ("speed_m_s", "turn_left_rad_s"),
    TurnUnit.STICK: ("speed_stick", "turn_left_stick"),
}
_QUALITY = 95


def export(recording: Recording, folder: Path, watch: Callable[[Iterable[Any]], Iterable[Any]] = iter) -> int:
    """Write `folder`, which appears only when whole and never replaces anything. Returns the number of frames."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise BadInput(f"{folder} already exists. Choose a new or empty folder.")
        with tempfile.TemporaryDirectory(prefix=".retrail-", dir=folder.resolve().parent) as scratch:
            draft = Path(scratch) / "export"
            count = _write(recording, draft, watch)
            draft.replace(folder.resolve())
    except OSError as error:
        raise BadInput(f"Cannot write {folder}: {error.strerror}. Choose another place.") from error
    return count


def _write(recording: Recording, folder: Path, watch: Callable[..., Any]) -> int:
    (folder / "images").mkdir(parents=True)
    about = {"format_version": FORMAT_VERSION, "camera": recording.camera.to_dict()}
    (folder / CAMERA).write_text(json.dumps(about, indent=2), encoding="utf-8")
    command_columns = COMMAND_COLUMNS[recording.turn_unit or TurnUnit.RAD_PER_S]
    count = 0
    with (folder / TABLE).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", "time_s", *command_columns, "stretch", "takeover", "x_m", "y_m", "yaw_rad"])
        for frame, sample in watch(_frames_with_samples(recording)):
            name = f"images/{frame.index:06d}.jpg"
            (folder / name).write_bytes(encode_jpeg(frame.image, _QUALITY))
            answer = (sample.command.vx, sample.turn, sample.stretch, int(sample.takeover)) if sample else ("",) * 4
            table.writerow([name, f"{frame.time_s:.6f}", *answer, *(frame.odometry or ("",) * 3)])
            count += 1
    return count


def _frames_with_samples(recording: Recording) -> Iterator[tuple[Frame, Sample | None]]:
    samples = iter(()) if recording.turn_unit is None else recording.samples(160)  # their pictures are not used
    sample = next(samples, None)
    for frame in recording:
        while sample is not None and (sample.frame.index or 0) < (frame.index or 0):
            sample = next(samples, None)
        yield frame, sample if sample is not None and sample.frame.index == frame.index else None
