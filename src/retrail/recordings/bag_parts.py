"""The messages in one file of a bag, in the order in which they were written.

ROS 2 parts are read in sequence and without `metadata.yaml`, so one that a crash left unfinished gives all it has.
"""

import bz2
import shutil
import sqlite3
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1

from retrail.core.errors import BadInput

MAX_RECORD_BYTES = 512 * 2**20
_PACKING = 200  # the most that a part may grow by unpacking
MAGIC = {"ROS 1 bag": b"#ROSBAG V", "MCAP bag": b"\x89MCAP0", "ROS 2 bag (sqlite3)": b"SQLite format 3"}
_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x28\xb5\x2f": lambda packed: zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True),
    b"\x04\x22\x4d": lz4.frame.open,
    b"BZh": bz2.open,
}


class Message(NamedTuple):
    topic: str
    type_name: str
    ros_version: int
    time_ns: int  # when the recorder received it
    data: bytes


class DamagedPart(Exception):
    """The rest of this part cannot be read."""


class _TooLarge(Exception):
    pass


def storage_of(path: Path) -> str | None:
    """The key of MAGIC that this file starts with."""
    with path.open("rb") as file:
        start = file.read(16)
    return next((name for name, magic in MAGIC.items() if start.startswith(magic)), None)


def unpacked(part: Path, scratch: Path) -> Path:
    """`part`, or a copy in `scratch` where it is compressed, or where reading it in place would write beside it."""
    copy = scratch / part.name.removesuffix(".zstd")
    journal = part.with_name(f"{part.name}-wal")
    if part.suffix == ".zstd":
        _unpack(part, copy)
    elif journal.exists() and journal.stat().st_size:  # after a crash, it holds the newest messages
        shutil.copyfile(part, copy)
        shutil.copyfile(journal, scratch / journal.name)
        with closing(sqlite3.connect(copy)) as database, suppress(sqlite3.Error):
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    else:
        return part
    return copy


def _unpack(part: Path, copy: Path) -> None:
    believable, room = _PACKING * max(part.stat().st_size, 2**20), shutil.disk_usage(copy.parent).free // 2
    with part.open("rb") as packed, copy.open("wb") as plain:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        try:
            while block := reader.read(2**20):
                size = plain.tell() + len(block)
                if size > min(believable, room):
                    limit = (
                        f"{_PACKING} times its size" if size > believable else f"half the room in {copy.parent.parent}"
                    )
                    raise BadInput(f"{part} unpacks to over {limit}. If you trust it, unpack it first: zstd -d FILE")
                plain.write(block)
        except zstandard.ZstdError as error:
            raise BadInput(f"{part} is damaged: {error}. Copy it again.") from error


def read_part(part: Path, topics: Collection[str] | None = None) -> Iterator[Message]:
    """The messages on `topics`, or on all. Raises DamagedPart where they break off."""
    readers = {"ROS 1 bag": _read_ros1, "MCAP bag": _read_mcap, "ROS 2 bag (sqlite3)": _read_sqlite}
    if (storage := storage_of(part)) is None:
        raise DamagedPart
    try:
        for message in readers[storage](part):
            name = absolute(message.topic)
            if topics is None or name in topics:
                yield message._replace(
                    topic=name, data=_inflated(message.data) if message.ros_version == 2 else message.data
                )
    except BadInput:
        raise
    except _TooLarge:
        raise BadInput(
            f"{part} has a chunk or message that unpacks to over {MAX_RECORD_BYTES // 2**20} MB, the limit. "
            "If it is not damaged, convert it to smaller chunks."
        ) from None
    except _DAMAGE as error:
        raise DamagedPart from error


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


# What the three formats' libraries, and lz4 (RuntimeError) and bz2 (OSError) beneath them, raise on broken bytes.
_DAMAGE = (
    *(McapError, rosbag1.ReaderError, sqlite3.Error, zstandard.ZstdError, struct.error, EOFError),
    *(ValueError, LookupError, TypeError, RuntimeError, OSError, AssertionError, MemoryError, OverflowError),
)


def _inflated(data: bytes) -> bytes:
    """`data`, unpacked if it is packed. The formats' own libraries would unpack it to any size."""
    if (unpacker := _UNPACKERS.get(data[:3])) is None:
        return data
    with unpacker(BytesIO(data)) as packed, BytesIO() as plain:
        while plain.write(packed.read(2**20)):
            if plain.tell() > MAX_RECORD_BYTES:
                raise _TooLarge
        return plain.getvalue()


def _read_ros1(part: Path) -> Iterator[Message]:
    reader = rosbag1.Reader(part)
    try:
        reader.open()
    except rosbag1.ReaderError as error:
        raise BadInput(
            f"{part} is cut short, was never closed, or is damaged ({str(error).rstrip('.')}). "
            "Copy it again, or mend it with: rosbag reindex BAG"
        ) from error
    reader.chunks = {place: chunk._replace(decompressor=_inflated) for place, chunk in reader.chunks.items()}
    with closing(reader):
        for connection, time_ns, data in reader.messages():
            yield Message(connection.topic, connection.msgtype, 1, time_ns, data)


def _mcap_records(file: BinaryIO) -> Iterator[records.McapRecord]:
    for record in StreamReader(file, emit_chunks=True, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
        if not isinstance(record, records.Chunk):
            yield record
        else:
            yield from breakup_chunk(replace(record, compression="", data=_inflated(record.data)), validate_crc=True)


def _read_mcap(part: Path) -> Iterator[Message]:
    type_names, channels = {0: "unknown"}, {}
    with part.open("rb") as file:
        for record in _mcap_records(file):
            if isinstance(record, records.Schema):
                package, _, name = record.name.replace("/msg/", "/").partition("/")
                type_names[record.id] = f"{package}/msg/{name}" if name else package
            elif isinstance(record, records.Channel):
                channels[record.id] = record
            elif isinstance(record, records.Message):
                channel = channels[record.channel_id]
                version = 1 if channel.message_encoding == "ros1" else 2
                yield Message(channel.topic, type_names[channel.schema_id], version, record.log_time, record.data)


def _read_sqlite(part: Path) -> Iterator[Message]:
    with closing(sqlite3.connect(f"{part.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema=ON")  # lets SQLite read a file that is shorter than its header says
        if database.execute(
            "SELECT 1 FROM sqlite_master WHERE type = 'view' AND name IN ('topics', 'messages')"
        ).fetchone():
            raise DamagedPart  # a query in a table's place could run for ever
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic_id, time_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            topic, type_name = topics[topic_id]
            yield Message(str(topic), str(type_name), 2, int(time_ns), bytes(data))
