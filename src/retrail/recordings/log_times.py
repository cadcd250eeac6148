"""The times in a driving log, however they were written. Times that could not be read are NaN."""

import math
import re
from datetime import datetime, timezone

import numpy as np

from retrail.recordings.cell_numbers import is_number, number

_CLOCK = re.compile(r"(?<![0-9])(?:([0-9]{1,2}):)?([0-9]{1,2}):([0-9]{2}(?:[.,][0-9]+)?)")


def time_in(cell: str) -> float | None:
    """A number in some unit or, for a date or a clock time, seconds. Only the steps between times matter."""
    if is_number(cell):
        return number(cell) if math.isfinite(number(cell)) else None
    if not (clock := _CLOCK.search(cell)) or (clock[1] is None and clock[0] != cell):
        return None  # after a date, 09:15 is hours and minutes, which cannot time pictures
    try:
        day_s = datetime.fromisoformat(cell[:10]).replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        day_s = 0.0
    return day_s + 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + number(clock[3])


def units_per_second(times: np.ndarray) -> float:
    """The unit shows in the steps, since no driving log has five seconds between frames."""
    steps = np.diff(times[~np.isnan(times)])
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    return next((unit for unit in (1, 1e3, 1e6) if usual < 5 * unit), 1e9)


def filled(times_s: np.ndarray) -> np.ndarray:
    """With unknown times put evenly between their neighbours, as are the frames of one tick of a coarse clock."""
    known = np.flatnonzero(~np.isnan(times_s))
    steps_s = np.diff(times_s[known])
    if (steps_s > 0).sum() > 1 and np.median(steps_s) == 0 and np.median(steps_s[steps_s > 0]) <= 1:
        known = known[1:][steps_s != 0]
    if len(known) < 2:
        return times_s
    places, period_s = np.arange(len(times_s)), np.median(np.diff(times_s[known]) / np.diff(known))
    return np.interp(places, known, times_s[known]) + period_s * (places - places.clip(known[0], known[-1]))
