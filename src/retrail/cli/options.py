"""What commands share: options, messages, progress bars and JSON."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from retrail.core.errors import BadInput
from retrail.core.ranks import rank

if TYPE_CHECKING:
    from rich.progress import Progress

    from retrail.bench.statistics import Figure
    from retrail.core.camera import Camera
    from retrail.recordings import Recording

Item = TypeVar("Item")


class Side(str, Enum):
    LEFT = "left"
    RIGHT = "right"


class Unit(str, Enum):
    RAD_PER_S = "rad/s"
    STICK = "stick"


Source = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A video, a folder of pictures, a ROS bag or a driving log.")
]
RouteFile = Annotated[Path, typer.Argument(metavar="ROUTE", help="A route file from `retrail teach`.")]
Fov = Annotated[
    float | None,
    typer.Option("--fov", metavar="DEG", help="Field of view across the upright picture's width, in degrees."),
]
Height = Annotated[
    float | None, typer.Option("--height", metavar="M", help="The camera's height above the floor, in metres.")
]
Pitch = Annotated[
    float | None, typer.Option("--pitch", metavar="DEG", help="The camera's tilt in degrees; positive looks down.")
]
Forward = Annotated[
    float | None,
    typer.Option("--forward", metavar="M", help="How far the camera is ahead of the turning centre, in metres."),
]
CalibrationFile = Annotated[
    Path | None,
    typer.Option("--calibration", metavar="YAML", help="A file from ROS's camera_calibration, instead of --fov."),
]
Fps = Annotated[
    float | None,
    typer.Option("--fps", metavar="HZ", help="Pictures a second, for a source that holds no times.  [default: 10]"),
]
Topic = Annotated[
    list[str] | None,
    typer.Option(
        "--topic",
        metavar="NAME",
        help="The camera, odometry or command topic to read, where a bag has several. May be repeated.",
    ),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Which column of a CSV log is the image, turn, speed or time, by name or number. May be repeated.",
    ),
]
TurnUnit = Annotated[Unit | None, typer.Option("--turn-unit", help="The unit of a CSV log's turns.")]
TurnPositive = Annotated[Side | None, typer.Option("--turn-positive", help="Which way a CSV log's positive turns go.")]
Up = Annotated[str | None, typer.Option("--up", metavar="AXIS", help="A mesh's up axis, such as z or -y.")]
Scale = Annotated[float, typer.Option("--scale", metavar="M", help="A mesh's metres per unit.")]
Rows = Annotated[list[str] | None, typer.Option("--row", metavar="NAME", help="Run only this row. May be repeated.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def camera_with_flags(
    camera: "Camera",
    fov: float | None = None,
    height: float | None = None,
    pitch: float | None = None,
    forward: float | None = None,
    calibration: Path | None = None,
) -> "Camera":
    """`camera`, with whatever the user's flags override."""
    from retrail.core.camera import Calibration

    if fov is not None and calibration is not None:
        raise BadInput("--fov and --calibration both describe the lens. Give only one of them.")
    lens = None if calibration is None else Calibration.load(calibration)
    return camera.overridden(fov_deg=fov, height_m=height, pitch_deg=pitch, forward_m=forward, calibration=lens)


def recording_with_flags(
    source: Path,
    fps: float | None = None,
    topic: list[str] | None = None,
    column: list[str] | None = None,
    turn_unit: Unit | None = None,
    turn_positive: Side | None = None,
) -> "Recording":
    """`open_recording`, as the user's flags ask."""
    from retrail import recordings

    if odd := [pair for pair in column or () if "=" not in pair]:
        raise BadInput(f"--column {odd[0]} does not say what that column is. Write it as in --column turn=steering.")
    return recordings.open_recording(
        source,
        fps,
        topic,
        columns=dict(pair.split("=", 1) for pair in column or ()),
        turn_unit=None if turn_unit is None else recordings.TurnUnit(turn_unit.value),
        left_positive=None if turn_positive is None else turn_positive is Side.LEFT,
    )


def printable(text: str) -> str:
    """`text` with terminal control codes spelt out, since names come from other people's files."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def show(text: str) -> None:
    """Print a command's result, for a person."""
    if rank() == 0:
        print(printable(text))


def show_figures(title: str, figures: dict[str, "Figure"]) -> None:
    from retrail.bench.statistics import in_words

    show("\n".join([title, *(f"  {name:34} {in_words(figure)}" for name, figure in figures.items())]))


def tell(text: str) -> None:
    """Print a remark on standard error, which leaves standard output to the result."""
    print(printable(text), file=sys.stderr)


def tell_problems(recording: "Recording") -> None:
    """Call after reading, since that is when most problems come to light."""
    for problem in recording.problems:
        tell(f"Warning: {problem}")


def print_json(value: Any) -> None:
    """Print one line of JSON. NumPy values and paths are welcome; a number that is not finite becomes null."""
    loose = json.dumps(value, default=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd))
    if rank() == 0:
        print(json.dumps(json.loads(loose, parse_constant=lambda _: None)), flush=True)


def progress_bars() -> "Progress":
    """Bars on standard error, which vanish when done and are not drawn unless it is a terminal."""
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, highlight=False),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty() or rank() > 0,
    )


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a progress bar."""
    with progress_bars() as bars:
        yield from bars.track(items, total=total, description=printable(description))
