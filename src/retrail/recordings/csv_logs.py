"""Driving logs that are a CSV table beside pictures: any with named columns, Udacity's simulator's, and JetBot runs."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timezone
from itertools import pairwise
from pathlib import Path

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.recordings import export
from retrail.recordings.cell_numbers import is_number, number
from retrail.recordings.columns import Columns, find_columns, header_place, holds_units
from retrail.recordings.driving_log import (
    BAD_RECORDS,
    DrivingLog,
    OutOfRange,
    Record,
    checked_command,
    read_text,
    times_of,
)
from retrail.recordings.log_times import time_in, units_per_second
from retrail.recordings.picture_files import files_in, read_picture
from retrail.recordings.picture_motion import TRACKING_PX, tracked_points, turn_agreement
from retrail.recordings.recording import ReadOptions, TurnUnit
from retrail.recordings.table import HEAD_ROWS, PictureFinder, Row, names_picture, remove_thousands_marks, rows_of

_SUFFIXES = {".csv", ".tsv"}
_UDACITY_TOP_MPH = 30.2
_SIGN_PAIRS = 200
_MOST_OUT_OF_RANGE = 0.05


def _head(table: Path) -> list[Row]:
    with table.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(16_000)
    return rows_of(text[: text.rfind("\n") + 1] or text, table)[:HEAD_ROWS]


def _tables(path: Path, fits: Callable[[Path], bool]) -> list[Path]:
    """The tables at `path`, a file or a folder, that are of one kind."""
    found = []
    for table in files_in(path, _SUFFIXES) if path.is_dir() else [path] * (path.suffix.lower() in _SUFFIXES):
        try:
            found += [table] * (table.is_file() and fits(table))
        except BadInput:
            continue
    return found


class _TableLog(DrivingLog):
    def _only(self, tables: list[Path]) -> Path:
        if len(tables) > 1:
            raise BadInput(f"{self.path} holds several logs: {', '.join(t.name for t in tables[:8])}. Name the files.")
        return tables[0]

    def _parsed(
        self, table: Path, rows: list[Row], parse: Callable[[int, Row], Record], first: int = 0
    ) -> list[Record]:
        records, beyond = [], []
        for index, row in enumerate(rows, first):
            try:
                records.append(parse(index, row))
            except BadInput:
                raise
            except (ValueError, IndexError) as error:
                cause = "too few cells" if isinstance(error, IndexError) else error
                self.note(BAD_RECORDS, f"{table.name} line {row.line}: {cause}")
                beyond += [f"line {row.line}: {error}"] * isinstance(error, OutOfRange)
        if len(beyond) > max(2, _MOST_OUT_OF_RANGE * len(rows)):  # the rest would be only the gentle turns
            raise BadInput(
                f"{table}, {beyond[0]}, as in {len(beyond) - 1} more rows, so the column is in another unit. Convert "
                "it, give the turn's unit with --turn-unit, or leave out the speed with --column speed=none."
            )
        return records


class UdacityLog(_TableLog):
    """The centre camera. Speed becomes a stick position, as a share of the simulator's top speed."""

    kind = "Udacity simulator log"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_tables(path, cls._fits))

    @staticmethod
    def _fits(table: Path) -> bool:
        return any(len(row.cells) >= 7 and all(map(names_picture, row.cells[:3])) for row in _head(table))

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._table = self._only(_tables(path, self._fits))
        self._finder, rows = PictureFinder(self._table), rows_of(read_text(self._table), self._table)
        first = next(place for place, row in enumerate(rows) if names_picture(row.cells[0]))
        self._keep(self._parsed(self._table, rows[first:], self._record), TurnUnit.STICK)
        self.details["sign"] = "right is positive in Udacity's logs, and was turned round"

    def _record(self, index: int, row: Row) -> Record:
        cells = [cell for cell in row.cells[3:] if cell]
        if len(cells) < 4:
            raise IndexError
        readings = {tuple(map(number, cells))} if len(cells) == 4 else set(filter(_plausible, _rejoined(cells, 4)))
        if len(readings) > 1:
            raise BadInput(
                f"{self._table}, line {row.line}: commas are both decimal marks and separators, so {','.join(cells)} "
                "can be read in more than one way. Save it with decimal points, or with semicolons between the cells."
            )
        if not readings:
            raise ValueError("too many cells")
        steering, _, _, mph = readings.pop()
        command = checked_command(min(mph / _UDACITY_TOP_MPH, 1.0), -steering, TurnUnit.STICK)
        stamp = re.search(r"[0-9]{4}(_[0-9]{2}){5}_[0-9]{3}(?=\.\w+$)", row.cells[0])
        taken = stamp and datetime.strptime(stamp[0], "%Y_%m_%d_%H_%M_%S_%f").replace(tzinfo=timezone.utc)
        return Record(index, self._finder.find(row.cells[0]), command, taken.timestamp() if taken else None)


def _rejoined(cells: list[str], count: int) -> Iterator[tuple[float, ...]]:
    """Every way to read `cells` as `count` numbers, some of which were split at a decimal comma."""
    if not count or not count <= len(cells) <= 2 * count:
        yield from [()] * (not cells and not count)
        return
    yield from ((number(cells[0]), *rest) for rest in _rejoined(cells[1:], count - 1))
    if re.fullmatch(r"-?[0-9]+\.[0-9]*[1-9](E-[0-9]+)?", joined := ".".join(cells[:2])):
        yield from ((float(joined), *rest) for rest in _rejoined(cells[2:], count - 1))


def _plausible(reading: tuple[float, ...]) -> bool:
    steering, throttle, brake, mph = reading
    return abs(steering) <= 1 and 0 <= throttle <= 1 and 0 <= brake <= 1 and 0 <= mph <= 100


class JetBotRuns(_TableLog):
    """Each run is a folder of numbered pictures, and a table of the same name with rows of `frame,forward,left`."""

    kind = "JetBot runs"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(cls._runs(path))

    @staticmethod
    def _runs(path: Path) -> list[Path]:
        def fits(table: Path) -> bool:
            rows = _head(table) if table.with_suffix("").is_dir() else []
            numeric = sum(len(row.cells) >= 3 and all(map(is_number, row.cells[:3])) for row in rows)
            return 2 * numeric > len(rows) and header_place(rows, {}) is None

        beside = path.resolve().parent / f"{path.resolve().name}.csv"
        return _tables(path, fits) or _tables(beside, fits)

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        records: list[Record] = []
        first = 0
        for table in self._runs(path):
            self._table = table
            self._finder, rows = PictureFinder(self._table), rows_of(read_text(self._table), self._table)
            rows = rows[next(place for place, row in enumerate(rows) if is_number(row.cells[0])) :]
            remove_thousands_marks(rows, [0], table)
            records += self._parsed(self._table, rows, self._record, first)
            first += len(rows)
        self._keep(records, TurnUnit.STICK)
        self.details["sign"] = "left is positive in JetBot runs"

    def _record(self, index: int, row: Row) -> Record:
        _refuse_extra_cells(self._table, row, 3)
        command = checked_command(number(row.cells[1]), number(row.cells[2]), TurnUnit.STICK)
        return Record(index, self._finder.find(row.cells[0]), command, run=(self._table, number(row.cells[0]) - index))


class CsvLog(_TableLog):
    kind = "CSV driving log"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(cls._logs(path))

    @staticmethod
    def _logs(path: Path) -> list[Path]:
        """A folder of pictures may hold tables of other things; a folder with no pictures is there for its table."""
        steered = _tables(path, lambda table: header_place(_head(table), {}) is not None)
        return steered or ([] if path.is_dir() and files_in(path) else _tables(path, lambda _: True))

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._table = table = self._only(self._logs(path))
        self._finder, rows, named = PictureFinder(table), rows_of(read_text(table), table), dict(options.columns)
        place = header_place(rows, named)
        pictured = next((at for at, row in enumerate(rows[:HEAD_ROWS]) if any(map(names_picture, row.cells))), 0)
        if place is None and pictured and len(rows[pictured - 1].cells) == len(rows[pictured].cells):
            place = pictured - 1  # a header of names that we do not know
        header = None if place is None else rows[place]
        rows = [row for row in rows[0 if place is None else place + 1 :] if not header or row.cells != header.cells]
        units = rows.pop(0).cells if header and rows and holds_units(rows[0]) else []
        if not rows:
            raise BadInput(f"{table} has no rows of data. Record it again.")
        first = next((row for row in rows[:HEAD_ROWS] if any(map(names_picture, row.cells))), rows[0])
        columns = find_columns(table, header, units, first, named)
        remove_thousands_marks(rows, columns.places.values(), table)
        if "speed" not in columns.places and "speed" not in named:
            self.note("No column is the speed. Name one with --column speed=NAME, or give --speed when driving.")
        self._columns = columns = replace(columns, unit=options.turn_unit or columns.unit)
        records = _in_seconds(self._parsed(table, rows, self._record))
        self._keep(records, columns.unit)
        self.camera = _exported_camera(table.parent / export.CAMERA)
        if self.turn_unit is not None and not self._left_is_positive(columns):
            self._records = [_turned_round(record) for record in self._records]

    def _record(self, index: int, row: Row) -> Record:
        columns = self._columns
        _refuse_extra_cells(self._table, row, columns.width)
        cells = {role: row.cells[place] if place < len(row.cells) else "" for role, place in columns.places.items()}
        if len(row.cells) <= max(columns.places["image"], columns.places["turn"]):
            raise IndexError
        if not cells["image"]:
            raise ValueError("it names no picture")
        command, odometry = None, None
        if cells["turn"] or cells.get("speed"):
            speed, turn = number(cells.get("speed", "0")), number(cells["turn"])
            command = checked_command(speed * columns.speed_scale, turn * columns.turn_scale, columns.unit)
        else:
            self.note("Frames that no command answered, and so are not samples", f"line {row.line}")
        if all(cells.get(role) for role in ("x", "y", "yaw")):
            odometry = number(cells["x"]), number(cells["y"]), number(cells["yaw"])
            if not np.isfinite(odometry).all():
                raise ValueError("its odometry is not finite")
        takeover = cells.get("takeover", "").casefold() in ("1", "1.0", "true", "yes")
        picture, time = self._finder.find(cells["image"]), time_in(cells.get("time", ""))
        if time is None and "time" in cells:
            self.note("Rows whose time cannot be read", f"line {row.line}: {cells['time'][:40]!r}")
        return Record(index, picture, command, time, cells.get("stretch"), takeover, odometry)

    def _left_is_positive(self, columns: Columns) -> bool:
        if self.options.left_positive is not None:
            self.details["sign"] = f"{'left' if self.options.left_positive else 'right'} is positive, as was given"
            return self.options.left_positive
        agreement = self._agreement()
        left = columns.left_positive if columns.left_positive is not None or agreement is None else agreement > 0
        if left is None:
            raise BadInput(
                f"Neither the column names of {self._table} nor the motion in its pictures show which way a positive "
                "turn goes. Say so with --turn-positive left, or --turn-positive right."
            )
        found = "the pictures move too little to check that"
        if agreement is not None:
            agrees = (agreement > 0) == left
            found = f"the pictures' motion {'agrees' if agrees else 'DISAGREES'} (correlation {abs(agreement):.2f})"
            if not agrees:
                self.note("The pictures turn against the turn column's name. Settle it with --turn-positive.")
        self.details["sign"] = f"{'left' if left else 'right'} was taken as positive; {found}"
        return left

    def _agreement(self) -> float | None:
        pairs = [(a, b) for a, b in pairwise(self._records) if a.run == b.run and a.index + 1 == b.index]
        tracks, turns = [], []
        for a, b in pairs[:: 1 + len(pairs) // _SIGN_PAIRS]:
            before, after = read_picture(a.picture, TRACKING_PX), read_picture(b.picture, TRACKING_PX)
            if a.command and before is not None and after is not None:
                tracks.append(tracked_points(before, after))
                turns.append(a.command.yaw_rate)
        return turn_agreement(tracks, turns)


def _turned_round(record: Record) -> Record:
    command = record.command
    return replace(record, command=command and replace(command, yaw_rate=0.0 - command.yaw_rate))


def _refuse_extra_cells(table: Path, row: Row, width: int) -> None:
    if any(row.cells[width:]):
        raise BadInput(
            f"{table}, line {row.line} has {len(row.cells)} cells where {width} are expected, as when commas are both "
            "decimal marks and separators. Save it with decimal points, or with semicolons between the cells."
        )


def _in_seconds(records: list[Record]) -> list[Record]:
    """In the order of time. Where a spreadsheet sorted the rows, one with no time stands alone, at the end."""
    times = times_of(records)
    steps = np.diff(times[~np.isnan(times)])
    if len(steps) and np.mean(steps < 0) > 0.2:
        order = np.argsort(times, kind="stable")
        ordered = [replace(records[place], index=index) for index, place in enumerate(order)]
        records, times = [replace(r, run=object()) if r.time_s is None else r for r in ordered], times[order]
    per_second = units_per_second(times)
    return [
        record if record.time_s is None else replace(record, time_s=record.time_s / per_second) for record in records
    ]


def _exported_camera(path: Path) -> Camera:
    try:
        fields = json.loads(read_text(path)) if path.is_file() else {}
        if "format_version" not in fields:
            return Camera()
        if fields["format_version"] <= export.FORMAT_VERSION:
            return Camera.from_dict(fields["camera"])
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} does not describe a camera ({error}). Mend or remove it.") from error
    raise BadInput(f"{path} has format {fields['format_version']}, newer than this retrail's. Upgrade retrail.")
