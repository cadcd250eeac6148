"""What driving logs share: a list of records, each naming a picture file and the command that answered it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import Command
from retrail.recordings.log_times import filled
from retrail.recordings.picture_files import UNREADABLE, read_picture
from retrail.recordings.recording import Recording, Sample, TurnUnit, require_few_enough

MAX_TABLE_BYTES = 200_000_000
BAD_RECORDS = "Records skipped as damaged"
_LARGEST = {TurnUnit.STICK: (1.05, 1.05), TurnUnit.RAD_PER_S: (50.0, 20.0)}  # speed and turn
_SHORTEST_PERIOD_S = 0.006
_LATEST_S = 1e11  # beside a larger time, the steps between frames would be rounded away
_STRETCH_GAP_S = 0.5


@dataclass(frozen=True, slots=True)
class Record:
    """`index` counts damaged and deleted records too. A change of `run`, or a jump in `index`, starts a new stretch."""

    index: int
    picture: Path
    command: Command | None
    time_s: float | None = None
    run: object = None
    takeover: bool = False
    odometry: tuple[float, float, float] | None = None


class OutOfRange(ValueError):
    """A speed or turn that no driver could have given."""


def times_of(records: list[Record]) -> np.ndarray:
    return np.array([math.nan if record.time_s is None else record.time_s for record in records])


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BadInput(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, too large for a driving log. Split it up.")
    text = path.read_text("utf-8-sig", "replace")
    require_few_enough(path, text.count("\n"))
    return text


def checked_command(speed: float, turn: float, unit: TurnUnit) -> Command:
    for name, value, largest in zip(("speed", "turn"), (speed, turn), _LARGEST[unit], strict=True):
        if not math.isfinite(value):
            raise ValueError(f"the {name} is {value}")
        if abs(value) > largest:
            raise OutOfRange(f"the {name}'s size, {abs(value):g}, is impossible in a log whose turns are in {unit}")
    return Command(vx=speed + 0.0, yaw_rate=turn + 0.0)


class DrivingLog(Recording):
    """A subclass parses its files on opening, and hands the result to `_keep`."""

    def _keep(self, records: list[Record], unit: TurnUnit) -> None:
        if 9 * len(records) <= len(self._problems.get(BAD_RECORDS, ())):
            few = f"{self.path} has {'hardly a' if records else 'no'} usable record."
            raise BadInput(" ".join([few, *self.problems, "Mend or record it again."]))
        times_s = times_of(records)
        for place in np.flatnonzero(np.abs(times_s) > _LATEST_S):
            self.note("Times that no clock could give, and so were not used", f"frame {records[place].index}")
            times_s[place] = math.nan
        times_s = filled(times_s)
        steps_s = np.diff(times_s)
        period_s = float(np.median(steps_s)) if len(steps_s) else math.nan
        self.timed = period_s >= _SHORTEST_PERIOD_S
        if self.timed:  # a clock that was reset must not run the frames backwards
            times_s[1:] += np.cumsum(np.where(steps_s > 0, 0, period_s - steps_s))
            broken = np.abs(steps_s) > max(_STRETCH_GAP_S, 3 * period_s)
        else:
            if len(records) > 1 and not np.isnan(times_s).all():
                self.note(f"The log's times cannot be capture times, so frames are spaced at {self.options.fps:g} Hz.")
            times_s = np.array([record.index for record in records]) / self.options.fps
            broken = np.zeros(len(steps_s), bool)
        self._records = [replace(record, time_s=t) for record, t in zip(records, times_s.tolist(), strict=True)]
        self._after_gap = {records[place + 1].index for place in np.flatnonzero(broken)}
        self.count = len(records)
        self.turn_unit = unit if any(record.command for record in records) else None

    def _read(self, records: list[Record], longest_px: int | None) -> Iterator[tuple[Record, Frame]]:
        for record in records:
            if (image := read_picture(record.picture, longest_px)) is None:
                self.note(UNREADABLE, f"{record.picture.parent.name}/{record.picture.name}")
            else:
                yield record, Frame(image, record.time_s or 0.0, record.odometry, index=record.index)

    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        return (frame for _, frame in self._read(self._records, longest_px))

    def _samples(self, longest_px: int | None) -> Iterator[Sample]:
        stretch, expected = -1, None
        for record, frame in self._read([record for record in self._records if record.command], longest_px):
            assert record.command is not None
            stretch += (record.run, record.index) != expected or record.index in self._after_gap
            expected = record.run, record.index + 1
            yield Sample(frame, record.command, stretch, record.takeover)
