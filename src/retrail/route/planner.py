"""The way over the next few metres: the taught line, bent round whatever is on it by dynamic programming."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

STATION_M, HORIZON_M = 0.15, 2.4
OFFSETS_M = np.arange(-20, 21) * 0.06
COMFORT_M = 0.25  # beyond the robot's radius
ON_THE_LINE_M = 0.25
MARKED_M = 0.075  # only what is itself marked as occupied has less clearance
LEAST_ADVANCE = 0.15  # of a way off the line, as a share of the line's own
LETHAL = 1e3
_SHIFTS = np.arange(len(OFFSETS_M)) - np.arange(len(OFFSETS_M))[:, None]
_SWERVES = np.where(np.abs(_SHIFTS) <= 3, 0.012 * _SHIFTS**2, LETHAL)  # from each offset to each of the next station


@dataclass(frozen=True, slots=True)
class Way:
    """Points (N, 2) in the body's frame, one for each station that can be reached."""

    points: np.ndarray
    blocked: bool  # it ends short of the last station
    narrowest_m: float  # the least clearance of the taught line


def plan(
    line: np.ndarray,
    directions: np.ndarray,
    clearance_at: Callable[[np.ndarray], np.ndarray],
    radius_m: float,
    keep_to_line: bool = False,
) -> Way:
    """Choose a sideways offset at each station of `line`, which starts abreast of the robot."""
    narrowest_m = float(clearance_at(line).min())
    normals = directions[:, ::-1] * (-1, 1)
    beside = float(-line[0] @ normals[0])
    if narrowest_m > radius_m + COMFORT_M and abs(beside) < ON_THE_LINE_M:
        return Way(line, False, narrowest_m)

    lattice = line[:, None] + normals[:, None] * OFFSETS_M[:, None]
    clearance = clearance_at(lattice)
    # The taught line was once driven, so a range that only just reaches it is more likely wrong than right.
    least = radius_m * np.where(np.abs(OFFSETS_M) < 0.2, 0.75, 1.1)
    comfort_m = COMFORT_M + 0.3 * np.minimum(np.abs(OFFSETS_M), 0.5)  # off the line, nothing is known to be safe
    crowding = np.maximum(1 - (clearance - radius_m) / comfort_m, 0)
    costs = (
        0.25 * np.abs(OFFSETS_M)
        + 0.6 * crowding**2
        + LETHAL * (clearance < np.minimum(least, clearance_at(np.zeros(2))))
    )
    costs[3:] += LETHAL * (clearance[3:] < MARKED_M)  # a robot that stands on a mark may leave it, but cross no other
    # Inside a bend the stations crowd together, and a way could pass them all without getting anywhere.
    near = np.abs(OFFSETS_M) <= max(ON_THE_LINE_M, abs(beside) + 0.03)
    advances = (np.diff(lattice, axis=0) * directions[1:, None]).sum(axis=2)
    costs[1:] += LETHAL * ((advances < LEAST_ADVANCE * advances[:, [len(OFFSETS_M) // 2]] - 0.01) & ~near)
    costs[1:] += LETHAL * (keep_to_line & ~near)
    totals = [3.0 * (OFFSETS_M - np.clip(beside, OFFSETS_M[0], OFFSETS_M[-1])) ** 2]
    totals[0][totals[0] > 0.15] = LETHAL
    for cost in costs[1:]:
        total = (totals[-1] + _SWERVES).min(axis=1) + cost
        if total.min() >= LETHAL:
            break
        totals.append(total)
    if len(totals) < len(line):  # leave the line only for a way back to it; a doorway opens when seen from the line
        while len(totals) > 1 and totals[-1][near].min() >= LETHAL:
            totals.pop()
        totals[-1] = totals[-1] + LETHAL * ~near
    chosen = [int(totals[-1].argmin())]
    for total in totals[-2::-1]:
        chosen.append(int((total + _SWERVES[chosen[-1]]).argmin()))
    return Way(lattice[np.arange(len(chosen)), chosen[::-1]], len(totals) < len(line), narrowest_m)
