"""Which column of a driving log holds what, from the usual names or the user's."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from retrail.core.errors import BadInput
from retrail.recordings.cell_numbers import is_number
from retrail.recordings.recording import TurnUnit
from retrail.recordings.table import HEAD_ROWS, Row, names_picture

_RATE = (
    r"(.*angular(?!.*acc)(?!.* [xy]\b).*|"
    r"(.* )?(ang ?(vel\w*|z)|omega|yaw ?rate|turn ?rate)( .*)?|(cmd )?(w|wz|vth|ang)( rad s| deg s)?)"
)
_STICK = r"((user )?(steer\w*( angle)?|angle)|turn( .*)?)"
_NAMES = {
    "image": r"(.* )?(image|img|picture|photo|file|path|jpg|frame|center|centre)s? ?(name|path|file|id|number|array)?",
    "turn": f"{_RATE}|{_STICK}",
    "speed": r".*linear(?!.*acc)(?!.* [yz]\b).*|"
    r"(cmd |user )?(lin ?(vel\w*|x)?|v|vx|vel|velocity|speed|forward|throttle)( .*)?",
    "time": r"(.* )?(time|time ?stamp|stamp|date ?time)( .*)?|t|t s|secs?|seconds",
    "stretch": r"stretch|run|episode|session",
    "takeover": r"takeover",
    "x": r"x m",
    "y": r"y m",
    "yaw": r"yaw rad",
}
_LONGEST_NAME = 200  # the patterns take more than linear time
_SPEED_SCALES = {r"\bmm s\b": 0.001, r"\bcm s\b": 0.01, r"\b(km h|kph)\b": 1 / 3.6, r"\bmph\b": 0.44704}


@dataclass(frozen=True)
class Columns:
    """`left_positive` is None where the turn's name follows no convention. The scales bring values to SI units."""

    places: dict[str, int]
    width: int
    unit: TurnUnit
    left_positive: bool | None
    turn_scale: float = 1.0
    speed_scale: float = 1.0


def words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name[:_LONGEST_NAME].replace("°", " deg ").casefold()))


def header_place(rows: list[Row], named: Mapping[str, str]) -> int | None:
    """The row that names the columns: the last with a turn column among those above the data."""
    found = None
    for place, row in enumerate(rows[:HEAD_ROWS]):
        if sum(map(bool, row.cells)) > 1 and not any(map(names_picture, row.cells)):
            if _matches(row.cells, "turn", named) and not all(map(is_number, row.cells)):
                found = place
        elif found is not None:
            break
    return found


def holds_units(row: Row) -> bool:
    """Whether a row below the header is one such as `ms,,cm/s,deg/s`."""
    return not any(is_number(cell) or names_picture(cell) for cell in row.cells)


def find_columns(path: Path, header: Row | None, units: list[str], first: Row, named: Mapping[str, str]) -> Columns:
    """`named` maps a role, such as "turn", to a column's name, its number from 1, or "none"."""
    if unknown := set(named) - set(_NAMES):
        raise BadInput(f"--column knows no role {unknown.pop()!r}. Use one of: {', '.join(_NAMES)}.")
    names = header.cells if header else [""] * len(first.cells)
    where = f"{path}, line {(header or first).line}"
    places: dict[str, int] = {}
    for role in _NAMES:
        if named.get(role) == "none" and role not in ("image", "turn"):
            continue
        matches = _matches(names, role, named)
        if role == "image" and role not in named:
            matches = [place for place, cell in enumerate(first.cells[: len(names)]) if names_picture(cell)] or matches
        if role == "speed" and role not in named and "turn" in places:  # the one that is in the turn's kind of unit
            stick = _unit(words(names[places["turn"]])) is TurnUnit.STICK
            matches = [place for place in matches if ("throttle" in words(names[place])) == stick] or matches
        if len(matches) > 1 and role in ("image", "turn", "speed"):
            choices = " and ".join(repr(names[place] or place + 1) for place in matches)
            raise BadInput(f"{where}: columns {choices} could each be the {role}. Choose with --column {role}=NAME.")
        if not matches and (role in named or role in ("image", "turn")):
            raise BadInput(
                f"{where}: no column is the {role}; the line holds {', '.join((header or first).cells)[:300]}. "
                f"Name it with --column {role}=NAME, or give its number from 1."
            )
        places |= {role: matches[0]} if matches else {}
    titles = {role: words(" ".join([names[place], *units[place : place + 1]])) for role, place in places.items()}
    turn_name, turn, speed = words(names[places["turn"]]), titles["turn"], titles.get("speed", "")
    by_convention = True if "left" in turn or re.fullmatch(_RATE, turn_name) else None
    unit = _unit(turn_name, turn)
    return Columns(
        places,
        len(names),
        unit,
        left_positive=False if "right" in turn else by_convention,
        turn_scale=math.pi / 180 if unit is TurnUnit.RAD_PER_S and re.search(r"\b(deg\w*|dps)\b", turn) else 1.0,
        speed_scale=next((scale for unit, scale in _SPEED_SCALES.items() if re.search(unit, speed)), 1.0),
    )


def _unit(turn_name: str, with_units: str = "") -> TurnUnit:
    stick = re.fullmatch(_STICK, turn_name) and not re.search(r"\b(rate|rad s|deg s)\b", with_units or turn_name)
    return TurnUnit.STICK if stick else TurnUnit.RAD_PER_S


def _matches(names: list[str], role: str, named: Mapping[str, str]) -> list[int]:
    if role not in named:
        return [place for place, name in enumerate(names) if re.fullmatch(_NAMES[role], words(name))]
    wanted = named[role]
    return [place for place, name in enumerate(names) if wanted == str(place + 1) or words(wanted) == words(name) != ""]
