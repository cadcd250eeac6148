"""Videos, folders of pictures, ROS bags and driving logs, all behind `open_recording`."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from retrail.core.errors import BadInput, require_within
from retrail.recordings.recording import DEFAULT_FPS, ReadOptions, Recording, Sample, TurnUnit

__all__ = ["Recording", "Sample", "TurnUnit", "open_recording"]

# As "module.Class". The first that recognises a path reads it; the last two take any folder and any file.
READERS = [
    "bag.Bag",
    "tub.Tub",
    "csv_logs.UdacityLog",
    "csv_logs.JetBotRuns",
    "csv_logs.CsvLog",
    "folder.PictureFolder",
    "video.Video",
]


def open_recording(
    source: str | Path,
    fps: float | None = None,
    topic: str | Sequence[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    turn_unit: TurnUnit | None = None,
    left_positive: bool | None = None,
) -> Recording:
    """Open any recording. Iterate over it, as often as you like, for its frames.

    `fps` spaces the pictures of a source that holds no times (default 10). `topic` names the camera, odometry or
    command topics to read from a bag that has several. The rest describe a CSV log whose column names do not:
    `columns` maps "image", "turn", "speed" or "time" to a column's name, or its number from 1.
    """
    if fps is not None:
        require_within("--fps", fps, 0.01, 1000, "Give the pictures taken each second.")
    topics = (topic,) if isinstance(topic, str) else tuple(topic or ())
    options = ReadOptions(fps or DEFAULT_FPS, topics, tuple((columns or {}).items()), turn_unit, left_positive)
    path = Path(source)
    try:
        if not path.exists():
            raise BadInput(f"There is no file or folder at {path}. Check the path.")
        if path.is_file() and path.stat().st_size == 0:
            raise BadInput(f"{path} is empty (0 bytes). Copy or record it again.")
        for name in READERS:
            module, _, class_name = name.partition(".")
            reader: type[Recording] = getattr(import_module(f"{__name__}.{module}"), class_name)
            if reader.recognises(path):
                return reader(path, options)
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or path}: {error.strerror}. Check the path and rights.") from error
    raise BadInput(f"{path} is a device or a pipe, not a recording. Record it first, with `retrail record`.")
