"""Which methods run under which conditions, and how often."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from retrail.bench.paper.methods import NO_MEMORY, OPEN_LOOP, RECONSTRUCTION, RETRAIL, RPF, SERVOING, TEACHER
from retrail.sim.retracing import Conditions

Cell = tuple[str, Conditions]
FOLLOW, HOME = Conditions(), Conditions(home=True)
SYNTHESIS, NO_MEMORY_ODOMETRY = "rpf-synthesis", "rpf-no-memory-odometry"
FOLLOWERS = (OPEN_LOOP, SERVOING, RECONSTRUCTION, NO_MEMORY, RPF, RETRAIL, TEACHER)
HOMERS = (OPEN_LOOP, RECONSTRUCTION, NO_MEMORY, SYNTHESIS, NO_MEMORY_ODOMETRY, RPF, RETRAIL, TEACHER)
ABLATIONS = ("nearest-neighbour", "gru", "rpf-no-recurrence", "rpf-constant-increment")
INCREMENTS = ("rpf-wide-increment", "rpf-unbounded-increment")
BUILDINGS = ("rpf-few-buildings", "rpf-many-buildings")


@dataclass(frozen=True)
class Sweep:
    """`values` of one field of the conditions, from easy to hard. They include the base setting's."""

    title: str
    field: str
    values: tuple[Any, ...]
    base: Conditions = FOLLOW

    @property
    def points(self) -> list[Conditions]:
        return [replace(self.base, **{self.field: value}) for value in self.values]


NOISE = Sweep("Actuation noise", "noise", (0.0, 0.1, 0.2, 0.3, 0.4, 0.5))
CLOSENESS = Sweep("Route's distance to obstacles (m)", "hug_m", (None, 0.8, 0.65, 0.5))
LENGTH = Sweep("Route length (actions)", "steps", (30, 50, 70, 90))
HOMING_NOISE = replace(NOISE, title="Actuation noise, homing", base=HOME)
OBJECTS = Sweep("Objects present (share of those shown)", "objects", (0.2, 0.6, 1.0, 1.4, 1.8))
SWEEPS = (NOISE, CLOSENESS, LENGTH, HOMING_NOISE, OBJECTS)
HARDEST = (NOISE.points[-1], LENGTH.points[-1], OBJECTS.points[-1], HOMING_NOISE.points[-1])

# Trials in the base setting, and at each other point of a sweep.
_TRIALS = {
    **dict.fromkeys((*ABLATIONS, *INCREMENTS), (100, 25)),
    **dict.fromkeys(BUILDINGS, (200, 0)),
    RETRAIL: (200, 10),
    TEACHER: (100, 25),
    SERVOING: (20, 0),
    RECONSTRUCTION: (8, 0),
}
_USUAL_TRIALS = (500, 25)
_EXCEPTIONS: dict[Cell, int] = {
    **{(RETRAIL, conditions): 100 for conditions in HARDEST[:3]},
    **{(SERVOING, sweep.points[-1]): 6 for sweep in (NOISE, CLOSENESS, OBJECTS)},
    **{(RECONSTRUCTION, conditions): 8 for conditions in (NOISE.points[-1], OBJECTS.points[0], OBJECTS.points[-1])},
    (RECONSTRUCTION, CLOSENESS.points[-1]): 5,
    (RECONSTRUCTION, HOME): 4,
}
_QUICK_SHARE = 0.1


def plan(
    added: Sequence[str] = (), trials: int | None = None, quick: bool = False, changing: bool = True
) -> dict[Cell, int]:
    """The trials of each cell: `trials` if given. The slow baselines otherwise run only at some ends of the sweeps.

    `changing` says that the world has furniture to add and remove.
    """
    cells = {(name, FOLLOW): _TRIALS[name][0] for name in BUILDINGS}
    for sweep in SWEEPS if changing else [sweep for sweep in SWEEPS if sweep is not OBJECTS]:
        for name in (*(HOMERS if sweep.base.home else FOLLOWERS + ABLATIONS + INCREMENTS), *added):
            for conditions in sweep.points:
                usual = _TRIALS.get(name, _USUAL_TRIALS)[conditions != sweep.base]
                cells[name, conditions] = _EXCEPTIONS.get((name, conditions), usual)
    if quick:
        cells = {cell: round(count * _QUICK_SHARE) for cell, count in cells.items() if count}
        cells = {cell: count for cell, count in cells.items() if count and _is_quick(cell)}
    return {cell: trials or count for cell, count in cells.items() if trials or count}


def _is_quick(cell: Cell) -> bool:
    return cell[0] not in (SERVOING, RECONSTRUCTION) or cell[1] == FOLLOW
