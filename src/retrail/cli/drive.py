"""`retrail repeat`, `retrail home` and `retrail record`."""

import math
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import links, options, runs
from retrail.core.errors import BadInput, require_within

if TYPE_CHECKING:
    from retrail.core.camera import Camera
    from retrail.core.pilot import Pilot

app = typer.Typer()

To = Annotated[str | None, typer.Option("--to", metavar="MARK", help="Stop at this mark of the route.")]
Laps = Annotated[int, typer.Option("--laps", metavar="N", min=1, help="Go round a closed route this many times.")]
MayReverse = Annotated[
    bool, typer.Option("--may-reverse", help="Let it back along the route, where its camera cannot see.")
]


def _drive_route(
    context: typer.Context,
    route_file: options.RouteFile,
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    to: To = None,
    laps: Laps = 1,
    may_reverse: MayReverse = False,
    speed: links.Speed = None,
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    forward: options.Forward = None,
    calibration: options.CalibrationFile = None,
    timeout: runs.Timeout = None,
    blocked: runs.BlockedFor = None,
    log: runs.LogFolder = None,
    record_to: runs.RecordTo = None,
    as_json: options.Json = False,
) -> None:
    from retrail.route.pilot import RoutePilot
    from retrail.route.route import Route

    job, route = context.info_name or "", Route.load(route_file)
    robot = links.robot_from(
        link, robot_file, speed=speed, fov=fov, height=height, pitch=pitch, forward=forward, calibration=calibration
    )
    if may_reverse:
        robot = replace(robot, vehicle=replace(robot.vehicle, may_reverse=True))
    if to is not None:
        route.key_of(to)  # refuses a misspelt mark before any waiting

    def make_pilot(camera: "Camera") -> "Pilot":
        if camera.unknowns:
            raise BadInput(
                f"This robot does not tell its camera's {' or '.join(camera.unknowns)}, which set every distance. "
                "Give --fov and --height, or put fov_deg and height_m in the robot file."
            )
        return RoutePilot(route, camera, robot.vehicle, home=job == "home", to=to, laps=laps)

    if timeout is None and robot.guards.run_s == math.inf:
        timeout = round(300 + 10 * laps * route.length_m / robot.vehicle.max_speed)  # so that every run has an end
    runs.run(
        job, robot, make_pilot, timeout=timeout, blocked=blocked, log_folder=log, record_to=record_to, as_json=as_json
    )


app.command("repeat", help="Drive a taught route to its end.")(_drive_route)
app.command("home", help="Drive a taught route back to its start.")(_drive_route)


@app.command()
def record(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MCAP", help="The recording to write.")],
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    seconds: Annotated[float | None, typer.Option("--seconds", metavar="S", help="Stop after this long.")] = None,
    until_still: Annotated[
        float | None,
        typer.Option("--until-still", metavar="S", help="Stop when the robot has moved and then stood for this long."),
    ] = None,
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    forward: options.Forward = None,
    calibration: options.CalibrationFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Record a drive. Use the robot's own joystick, and end with Ctrl-C. On sim:, an expert drives."""
    from retrail.core.files import require_free
    from retrail.drive.recording import record_drive
    from retrail.recordings.recorder import Recorder

    robot = links.robot_from(
        link, robot_file, fov=fov, height=height, pitch=pitch, forward=forward, calibration=calibration
    )
    require_free(output, force)
    for name, value in (("--seconds", seconds), ("--until-still", until_still)):
        if value is not None:
            require_within(name, value, 0.1, 1e6, "Give seconds.")
    guards = replace(robot.guards, run_s=seconds or math.inf)
    still_s = until_still or (1.0 if robot.scheme == "sim" else math.inf)
    with links.connect(robot) as opened:
        camera = links.woken_camera(opened, robot)
        if not opened.lockstep:
            options.tell(f"Recording to {output}. Drive the route now; Ctrl-C ends the recording.")
        with runs.Display() as display:
            summary = record_drive(opened, Recorder(output, camera, force), guards, still_s, display.line)
    if summary.failure:
        options.tell(f"Warning: the recording ended early. {summary.failure}")
    if as_json:
        options.print_json({"path": output, **vars(summary)})
    elif summary.frames:
        flags = " --fov DEG" * (camera.fov_deg is None) + " --height M" * (camera.height_m is None)
        options.show(
            f"Recorded {summary.frames} frames, {summary.commands} with commands, in {summary.duration_s:.0f} s."
        )
        log, route, model = map(shlex.quote, map(str, (output, *map(output.with_suffix, (".route", ".onnx")))))
        options.show(f"Next: retrail teach {log} -o {route}{flags}")
        if summary.commands:
            options.show(f"Or, for a lane: retrail lane train {log} -o {model}")
    raise typer.Exit(runs.EXIT_NOT_ARRIVED if summary.failure else 0)
