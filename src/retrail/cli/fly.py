"""`retrail fly`."""

import math
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import links, options, runs
from retrail.core.errors import BadInput

if TYPE_CHECKING:
    from retrail.core.camera import Camera
    from retrail.core.pilot import Pilot
    from retrail.drive import Tick
    from retrail.flight.intent import Intent
    from retrail.flight.pilot import FlightPilot

app = typer.Typer()
Weights = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Networks from `retrail train flight`, instead of the shipped ones."),
]
ROUTE_LEEWAY_M = 2.0
LONGEST_LINE = 200


@app.command()
def fly(
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    intent: Annotated[
        str | None,
        typer.Option(metavar="PHRASE|X,Y,Z", help='A phrase such as "left" or "up a little", or a direction.'),
    ] = None,
    listen: Annotated[
        bool, typer.Option("--listen", help="Take a new intent from each line of standard input.")
    ] = False,
    waypoint: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y[,Z]", help="Metres forward, left and up from the start. May be repeated."),
    ] = None,
    route_file: Annotated[Path | None, typer.Option("--route", metavar="ROUTE", help="Fly a taught route.")] = None,
    home: Annotated[bool, typer.Option("--home", help="Fly that route back to its start.")] = False,
    to: Annotated[str | None, typer.Option(metavar="MARK", help="Stop at this mark of that route.")] = None,
    speed: links.Speed = None,
    height: Annotated[float | None, typer.Option(metavar="M", help="The height to fly at.  [default: 1]")] = None,
    ceiling: Annotated[float, typer.Option(metavar="M", help="Never fly higher.")] = 2.0,
    radius: Annotated[
        float | None, typer.Option(metavar="M", help="Stay this near the start.  [default: 10; none on sim:]")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", help="Hover and end after this.  [default: 120]")
    ] = None,
    weights: Weights = None,
    fov: options.Fov = None,
    pitch: options.Pitch = None,
    forward: options.Forward = None,
    calibration: options.CalibrationFile = None,
    blocked: runs.BlockedFor = None,
    log: runs.LogFolder = None,
    record_to: runs.RecordTo = None,
    as_json: options.Json = False,
) -> None:
    """Fly a drone through a building that it has never seen. With no intent, waypoint or route, it explores."""
    import numpy as np

    from retrail.core.geometry import distances_along
    from retrail.core.pilot import STOP
    from retrail.drive import flying
    from retrail.drive.route_flight import RouteFlight
    from retrail.flight.intent import Waypoints, understood
    from retrail.flight.limits import Limits
    from retrail.flight.pilot import FlightPilot
    from retrail.route.route import Route

    if bool(intent is not None or listen) + bool(waypoint) + bool(route_file) > 1:
        raise BadInput("An intent, waypoints and a route each say where to go. Give only one of them.")
    if (home or to is not None) and not route_file:
        raise BadInput("--home and --to are about a taught route. Name it with --route.")
    robot = links.robot_from(
        link, robot_file, speed=speed, fov=fov, height=height, pitch=pitch, forward=forward, calibration=calibration
    )
    if robot.scheme == "sim":
        robot = replace(robot, options=robot.options | {"drone": True})
    wanted = None if intent is None else understood(_intent(intent))
    route, radius_m, length_m = Route.load(route_file) if route_file else None, flying.usual_radius_m(robot), 0.0
    if route:
        length_m, radius_m = (
            route.length_m,
            max(radius_m, math.hypot(*np.ptp(route.poses, axis=0)[:2]) + ROUTE_LEEWAY_M),
        )
    limits = Limits(ceiling_m=ceiling, radius_m=radius_m if radius is None else radius)
    if waypoint:
        wanted = Waypoints([_numbers(text, (2, 3)) for text in waypoint])
        limits.require_inside(np.asarray(wanted.points), robot.camera.height_m or flying.USUAL_HEIGHT_M)
        length_m = distances_along(np.vstack([np.zeros(3), wanted.points]))[-1]
    if timeout is None and robot.guards.run_s == math.inf:
        timeout = round(flying.USUAL_FLIGHT_S + 4 * length_m / robot.vehicle.max_speed)
    waiting: list[FlightPilot] = []

    def make_pilot(camera: "Camera") -> "Pilot":
        pilot = FlightPilot(
            flying.at_flying_height(camera), robot.vehicle, intent=wanted, limits=limits, weights=weights
        )
        waiting.append(pilot)
        if listen:
            threading.Thread(target=_listen, args=[pilot], daemon=True).start()
        return RouteFlight(route, pilot, home, to=to) if route else pilot

    def on_tick(tick: "Tick") -> None:
        """The flight begins when the drone is handed over, wherever its human pilot has taken it by then."""
        if waiting and tick.command == STOP:
            waiting[0].restart()
        else:
            waiting.clear()

    runs.run(
        "home" if home else "fly",
        robot,
        make_pilot,
        timeout=timeout,
        blocked=blocked,
        log_folder=log,
        record_to=record_to,
        as_json=as_json,
        endless=not (route or waypoint),
        on_tick=on_tick,
    )


def _numbers(text: str, counts: tuple[int, ...]) -> list[float]:
    try:
        if len(numbers := [float(part) for part in text.split(",")]) in counts:
            return numbers
    except ValueError:
        pass
    raise BadInput(f"{text[:60]!r} is not {' or '.join(map(str, counts))} numbers. Write it as in 4,-1.5,0.")


def _intent(text: str) -> "Intent":
    return _numbers(text, (3,)) if any(map(str.isdigit, text)) else text


def _listen(pilot: "FlightPilot") -> None:
    # Unbuffered, since Python cannot exit while a thread holds the lock of a buffered standard input.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
        while line := lines.readline(LONGEST_LINE):
            try:
                if text := line.decode("utf-8-sig", "replace").strip():
                    pilot.intent = _intent(text)
            except BadInput as error:
                options.tell(f"Warning: {error}")
