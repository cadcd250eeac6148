"""The route file: a zip of `route.json` and one JPEG per key frame. docs/formats.md describes it."""

import io
import json
import math
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from PIL import Image

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.files import atomic_path
from retrail.route.route import MAX_KEY_FRAMES, KeyFrame, Route, Weakness

FORMAT, FORMAT_VERSION = "retrail route", 1
INDEX = "route.json"
MAX_INDEX_BYTES, MAX_PICTURE_BYTES, MAX_UNPACKED_BYTES = 100_000_000, 5_000_000, 8_000_000_000
MAX_SIDE_PX, MAX_MOVE_M, MAX_LENGTH_M = 4096, 1000.0, 1e6
_PACKING = 100  # the most that a route may grow by unpacking; JPEG hardly packs at all
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, KeyError, TypeError, ValueError, RuntimeError, ArithmeticError)


class _Newer(Exception):
    pass


def write_route(route: Route, path: Path) -> None:
    index = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "camera": route.camera.to_dict(),
        "size": route.size,
        "key_frames": [{k: v for k, v in asdict(key).items() if k != "jpeg"} for key in route.key_frames],
        "marks": dict(route.marks),
        "weaknesses": [asdict(weakness) for weakness in route.weaknesses],
    }
    with atomic_path(path) as draft, ZipFile(draft, "w") as archive:
        archive.writestr(ZipInfo(INDEX), json.dumps(index, default=lambda number: number.item()), ZIP_DEFLATED)
        for number, key in enumerate(route.key_frames):
            archive.writestr(ZipInfo(_picture_name(number)), key.jpeg)


def read_route(path: Path) -> Route:
    if not path.is_file():
        raise BadInput(f"There is no route file at {path}. Check the path, or make one with `retrail teach`.")
    try:
        with ZipFile(path) as archive:
            return _parse(archive, path.stat().st_size)
    except _Newer as newer:
        raise BadInput(
            f"{path} has route format {newer}, but this retrail reads up to {FORMAT_VERSION}. Upgrade retrail."
        ) from None
    except _DAMAGE as error:
        cause = f"missing: {error}" if isinstance(error, KeyError) else error
        raise BadInput(
            f"{path} is damaged or is not a route ({cause}). Copy it again, or make one with `retrail teach`."
        ) from error


def _picture_name(number: int) -> str:
    return f"key_frames/{number:06d}.jpg"


def _parse(archive: ZipFile, file_bytes: int) -> Route:
    unpacked = sum(member.file_size for member in archive.infolist())
    _require(unpacked <= MAX_UNPACKED_BYTES, "it unpacks to over 8 GB")
    _require(unpacked <= _PACKING * max(file_bytes, 100_000), f"it unpacks to over {_PACKING} times its size")
    index = json.loads(_read(archive, INDEX, MAX_INDEX_BYTES))
    _require(index["format"] == FORMAT, "it is of another format")
    if index["format_version"] > FORMAT_VERSION:
        raise _Newer(index["format_version"])
    count, (width, height) = len(index["key_frames"]), map(int, index["size"])
    _require(2 <= count <= MAX_KEY_FRAMES, f"it has {count} key frames, not 2 to {MAX_KEY_FRAMES}")
    _require(16 <= min(width, height) <= max(width, height) <= MAX_SIDE_PX, f"its pictures are {width}x{height}")
    keys = tuple(
        _key_frame(archive, number, fields, (width, height)) for number, fields in enumerate(index["key_frames"])
    )
    length_m = sum(math.hypot(*key.move[:2]) for key in keys)
    _require(length_m <= MAX_LENGTH_M, f"it is over {MAX_LENGTH_M / 1000:.0f} km long")
    marks = {name: int(key) for name, key in dict(index["marks"]).items()}
    weaknesses = tuple(Weakness(str(w["kind"]), int(w["first"]), int(w["last"])) for w in index["weaknesses"])
    named = [*marks.values(), *(key for weakness in weaknesses for key in (weakness.first, weakness.last))]
    _require(all(0 <= key < count for key in named), "it names a key frame that it does not have")
    return Route(Camera.from_dict(dict(index["camera"])), (width, height), keys, marks, weaknesses)


def _key_frame(archive: ZipFile, number: int, fields: dict[str, Any], size: tuple[int, int]) -> KeyFrame:
    jpeg = _read(archive, _picture_name(number), MAX_PICTURE_BYTES)
    try:  # only the header, so that a long route opens quickly; the zip's checksum covers the rest
        _require(Image.open(io.BytesIO(jpeg), formats=["JPEG"]).size == size, f"picture {number} has another size")
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"picture {number} is not a JPEG of the stated size") from error
    x, y, yaw, position_error, yaw_error = numbers = [*map(float, fields["move"]), *map(float, fields["move_error"])]
    time_s, detail = float(fields["time_s"]), float(fields["detail"])
    sound = all(abs(value) <= MAX_MOVE_M for value in [*numbers, detail]) and math.isfinite(time_s)
    _require(sound, f"key frame {number} holds an impossible number")
    return KeyFrame(
        jpeg, int(fields["index"]), time_s, (x, y, yaw), (position_error, yaw_error), bool(fields["measured"]), detail
    )


def _read(archive: ZipFile, name: str, limit: int) -> bytes:
    member = archive.getinfo(name)
    _require(member.file_size <= limit, f"{name} is over {limit // 10**6} MB")
    # Only these two methods, and only when a size is asked for, stop unpacking at a stated size that is false.
    _require(member.compress_type in (ZIP_STORED, ZIP_DEFLATED), f"{name} is packed by another method than deflate")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise ValueError(cause)
