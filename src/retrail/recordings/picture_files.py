"""Finding, ordering and reading picture files."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from retrail.core.frame import MIN_SIDE_PX
from retrail.core.pictures import shrink_to

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
MAX_PICTURE_PIXELS = 80_000_000
UNREADABLE = "Pictures skipped as missing, damaged or of an impossible size"
PICTURE_FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM"]


def natural_key(path: Path) -> tuple[list[str | float], str]:
    """Sorts img2 before img10. A long number with a point is a time in seconds, so its .25 comes before .3."""
    parts = re.split(r"([0-9]{9,}\.[0-9]+|[0-9]+)", path.stem.casefold())
    key = [(float(part) if "." in part else int(part)) if place % 2 else part for place, part in enumerate(parts)]
    return key, path.name


def files_in(folder: Path, suffixes: set[str] = PICTURE_SUFFIXES) -> list[Path]:
    """The files of these kinds in natural order, without hidden ones such as macOS's `._` twins."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted((path for path in found if path.is_file()), key=natural_key)


def read_picture(source: Path | BinaryIO, longest_px: int | None = None) -> np.ndarray | None:
    """Upright RGB, or None if the file is missing, cut short, damaged, tiny or over MAX_PICTURE_PIXELS."""
    try:
        with _without_warnings(), Image.open(source, formats=PICTURE_FORMATS) as picture:
            if picture.width * picture.height > MAX_PICTURE_PIXELS:
                return None
            if longest_px is not None:  # a JPEG decodes much faster straight to a fraction of its size
                scale = longest_px / max(picture.size)
                picture.draft("RGB", (max(1, round(picture.width * scale)), max(1, round(picture.height * scale))))
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith("I"):
                image = np.dstack([to_8_bits(np.asarray(picture))] * 3)
            else:
                image = np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return fitted(image, longest_px)


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Pillow warns of each oddity in a camera's EXIF, and of sizes that we refuse ourselves."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def fitted(image: np.ndarray, longest_px: int | None) -> np.ndarray | None:
    """The picture shrunk to `longest_px`, or None if it is too small to be a frame."""
    image = image if longest_px is None else shrink_to(image, longest_px)
    return image if min(image.shape[:2]) >= MIN_SIDE_PX else None


def to_8_bits(samples: np.ndarray) -> np.ndarray:
    """16-bit samples often hold only 10, 12 or 14 bits, which dropping the low byte would leave nearly black."""
    bits = max(10, int(samples.max(initial=0)).bit_length())
    return (samples >> (bits + bits % 2 - 8)).astype(np.uint8)
