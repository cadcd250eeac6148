"""Reading a ROS map_server map: a YAML file and the picture that it names."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from retrail.core.errors import BadInput, require_within
from retrail.core.yaml_files import YAML_FAULTS, cause_of, number_in, read_yaml
from retrail.recordings.picture_files import PICTURE_FORMATS

MAX_MAP_PIXELS = 25_000_000
SAVED_UNKNOWN = 205
_MODES = ("trinary", "scale", "raw")
_MEND = "Give the YAML file that ROS's map_saver writes."


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows run up from `origin`, the pose of the bottom-left corner. Cells neither free nor occupied are unknown."""

    free: np.ndarray
    occupied: np.ndarray
    resolution_m: float
    origin: tuple[float, float, float]


def read_map(path: str | Path) -> Grid:
    """Follow current Nav2, except that the grey which map_saver writes for unknown is never taken for free."""
    path = Path(path)
    try:
        fields = read_yaml(path)
        image, mode = path.parent / str(fields["image"]), str(fields.get("mode", "trinary")).lower()
        resolution_m = _number("resolution", fields["resolution"], 0.005, 1)
        free_at, occupied_at = (_number(key, fields[key], 0, 1) for key in ("free_thresh", "occupied_thresh"))
        negate = bool(_number("negate", fields["negate"], 0, 1))
        if not isinstance(fields["origin"], list) or len(fields["origin"]) != 3:
            raise ValueError("origin is not three numbers [x, y, yaw]")
        x, y, yaw = (_number("origin", value, -1e4, 1e4) for value in fields["origin"])
        if mode not in _MODES:
            raise ValueError(f"mode is {mode!r}, which is none of {', '.join(_MODES)}")
        if free_at >= occupied_at:
            raise ValueError(f"free_thresh ({free_at}) is not below occupied_thresh ({occupied_at})")
    except YAML_FAULTS as error:
        raise BadInput(f"{path} is not a usable map: {cause_of(error)}. {_MEND}") from error

    grey, known = _read_picture(image, path)
    if mode == "raw":
        occupancy, known = grey.round() / 100, grey.round() <= 100
    else:
        occupancy = (grey if negate else 255 - grey) / 255
    free = known & (occupancy <= free_at)
    if mode == "trinary" and not negate and (free & (grey == SAVED_UNKNOWN)).any():
        warnings.warn(
            f"With free_thresh {free_at}, ROS takes the unexplored grey of {path.name} for free space. "
            "It stays unknown here; set free_thresh to 0.196 to make ROS agree.",
            stacklevel=2,
        )
        free &= grey != SAVED_UNKNOWN
    return Grid(free[::-1], (known & (occupancy >= occupied_at))[::-1], resolution_m, (x, y, yaw))


def _number(key: str, value: Any, low: float, high: float) -> float:
    require_within(key, number := number_in(key, value), low, high, "")
    return number


def _read_picture(image: Path, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Grey from 0 to 255, and where the picture is opaque."""
    try:
        with Image.open(image, formats=[*PICTURE_FORMATS, "GIF"]) as picture:
            if picture.width * picture.height > MAX_MAP_PIXELS:
                raise ValueError(f"it has over {MAX_MAP_PIXELS:,} pixels")
            if picture.mode.startswith("I"):
                return np.asarray(picture) / 257, np.ones(picture.size[::-1], bool)
            pixels = np.asarray(picture.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadInput(
            f"Cannot read the picture {image}: {cause_of(error)}. Check the `image` line of {path}."
        ) from error
    return pixels[..., :3].mean(axis=2), pixels[..., 3] == 255
