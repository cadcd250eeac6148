"""The messages in one file of a bag, in the order in which they were written.

ROS 2 parts are read in sequence and without `metadata.yaml`, so one that a crash left unfinished gives all it has.
"""

import shutil
import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from rosbags import rosbag1

from retrail.core.errors import BadInput

MAX_RECORD_BYTES = 512 * 2**20
MAGIC = {"ROS 1 bag": b"#ROSBAG V", "MCAP bag": b"\x89MCAP0", "ROS 2 bag (sqlite3)": b"SQLite format 3"}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Message(NamedTuple):
    topic: str
    type_name: str
    ros_version: int
    time_ns: int  # when the recorder received it
    data: bytes


class DamagedPart(Exception):
    """The rest of this part cannot be read."""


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
        with part.open("rb") as packed, copy.open("wb") as plain:
            try:
                zstandard.ZstdDecompressor().copy_stream(packed, plain)
            except zstandard.ZstdError as error:
                raise BadInput(f"{part} is damaged: {error}. Copy it again.") from error
    elif journal.exists() and journal.stat().st_size:  # after a crash, it holds the newest messages
        shutil.copyfile(part, copy)
        shutil.copyfile(journal, scratch / journal.name)
        with closing(sqlite3.connect(copy)) as database, suppress(sqlite3.Error):
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    else:
        return part
    return copy


def read_part(part: Path, topics: Collection[str] | None = None) -> Iterator[Message]:
    """The messages on `topics`, or on all. Raises DamagedPart where they break off."""
    readers = {"ROS 1 bag": _read_ros1, "MCAP bag": _read_mcap, "ROS 2 bag (sqlite3)": _read_sqlite}
    if (storage := storage_of(part)) is None:
        raise DamagedPart
    try:
        for message in readers[storage](part):
            name = absolute(message.topic)
            if topics is None or name in topics:
                yield message._replace(topic=name, data=_plain(message))
    except BadInput:
        raise
    except _DAMAGE as error:
        raise DamagedPart from error


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


# What the three formats' libraries, and lz4 (RuntimeError) and bz2 (OSError) beneath them, raise on broken bytes.
_DAMAGE = (
    *(McapError, rosbag1.ReaderError, sqlite3.Error, zstandard.ZstdError, struct.error),
    *(ValueError, KeyError, TypeError, RuntimeError, OSError, AssertionError, MemoryError, OverflowError),
)


def _plain(message: Message) -> bytes:
    if message.ros_version == 2 and message.data.startswith(_ZSTD_MAGIC):
        return zstandard.ZstdDecompressor().stream_reader(message.data).read(MAX_RECORD_BYTES)
    return message.data


def _read_ros1(part: Path) -> Iterator[Message]:
    reader = rosbag1.Reader(part)
    try:
        reader.open()
    except rosbag1.ReaderError as error:
        raise BadInput(
            f"{part} is cut short, was never closed, or is damaged ({str(error).rstrip('.')}). "
            "Copy it again, or mend it with: rosbag reindex BAG"
        ) from error
    with closing(reader):
        for connection, time_ns, data in reader.messages():
            yield Message(connection.topic, connection.msgtype, 1, time_ns, data)


def _read_mcap(part: Path) -> Iterator[Message]:
    type_names, channels = {0: "unknown"}, {}
    with part.open("rb") as file:
        for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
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
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic_id, time_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            topic, type_name = topics[topic_id]
            yield Message(str(topic), str(type_name), 2, int(time_ns), bytes(data))
