"""`retrail check`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import links, options

if TYPE_CHECKING:
    import numpy as np

    from retrail.drive import Robot
    from retrail.drive.checkup import Checkup

app = typer.Typer()

USUAL_FILE = Path("robot.toml")
WAKE_S, WATCH_S = 6.0, 2.0


@app.command()
def check(
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="TOML", help="The robot file to write.  [default: a new robot.toml]"),
    ] = None,
    picture: Annotated[Path | None, typer.Option("--picture", metavar="JPG", help="Save the frame too.")] = None,
    move: Annotated[bool, typer.Option("--move", help="Also turn about 15° to the left, to test the signs.")] = False,
    speed: links.Speed = None,
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    forward: options.Forward = None,
    calibration: options.CalibrationFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Examine a robot, and write its robot file. It finds the camera and the base, and moves nothing unless asked."""
    from retrail.core.files import atomic_path, require_free
    from retrail.core.pictures import encode_jpeg

    robot = links.robot_from(
        link, robot_file, speed=speed, fov=fov, height=height, pitch=pitch, forward=forward, calibration=calibration
    )
    for path in filter(None, (output, picture)):
        require_free(path, force)
    checkup, robot = _examine(robot, move)
    if output is None and robot_file is None and checkup.frame:
        if USUAL_FILE.exists() and not force:
            checkup.note("warning", f"{USUAL_FILE} is left as it was. Add --force to replace it with these settings.")
        else:
            output = USUAL_FILE
    if checkup.frame is None:
        output = None
    elif picture:
        with atomic_path(picture) as draft:
            draft.write_bytes(encode_jpeg(checkup.frame.image))
    if output:
        robot.save(output)
    if as_json:
        findings = [{"verdict": verdict, "text": text} for verdict, text in checkup.findings]
        options.print_json({"ready": checkup.ready, **checkup.figures, "findings": findings, "robot_file": output})
    else:
        _report(checkup, output)
    raise typer.Exit(0 if checkup.ready else 1)


def _examine(robot: "Robot", move: bool) -> "tuple[Checkup, Robot]":
    from retrail.drive import LinkError, ros_checkup, wait_for_camera
    from retrail.drive.checkup import Checkup, examine, try_turning
    from retrail.drive.links.ros_link import RosLink

    checkup = Checkup()
    connect = ros_checkup.link_with_found_topics if robot.scheme in ("ros1", "ros2") else links.connect
    try:
        with connect(robot) as link:
            frame = wait_for_camera(link, min(WAKE_S, robot.guards.wake_s))
            examine(checkup, link, robot, frame, WATCH_S)
            if isinstance(link, RosLink):
                robot = ros_checkup.examine_topics(checkup, link, robot)
            if move:
                try_turning(checkup, link, robot)
    except LinkError as error:
        checkup.note("problem", str(error))
    return checkup, robot


def _report(checkup: "Checkup", output: Path | None) -> None:
    if checkup.frame and sys.stdout.isatty():
        _draw(checkup.frame.image)
    for verdict, sentence in sorted(checkup.findings, key=lambda found: ["ok", "warning", "problem"].index(found[0])):
        options.show(f"{verdict:8} {sentence}")
    if output:
        options.show(
            f"Wrote {output}. Check the robot's size and speed in it, then add --robot {shlex.quote(str(output))}"
        )
    options.show("The robot is ready." if checkup.ready else "The robot is not ready.")


def _draw(image: "np.ndarray") -> None:
    """Two pixels to a character, so that the picture also shows over SSH."""
    from rich.console import Console
    from rich.text import Text

    from retrail.core.pictures import shrink_to

    console = Console()
    small = shrink_to(image, min(console.width, 72))
    for upper, lower in zip(small[::2], small[1::2], strict=False):
        cells = zip(upper, lower, strict=True)
        console.print(Text.assemble(*(("▀", "#{} on #{}".format(*(bytes(c).hex() for c in cell))) for cell in cells)))
