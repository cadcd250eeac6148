"""Run as `python -m` with NAME, LOG and FILE: prints the processor time of one Python entry point, without start-up."""

import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import retrail
from retrail.core.frame import Frame

Call = Callable[[], object]
ON_A_DRIVE = (
    "open_recording",
    "teach",
    "Route.save",
    "Route.load",
    "Locator.locate",
    "RoutePilot.step",
    "FlightPilot.step",
)


def _each(use: Callable[[Frame], object], frames: Iterable[Frame]) -> Call:
    return lambda: sum(1 for _ in map(use, frames))


def prepared(name: str, log: Path, file: Path) -> Call:
    """`file` is the route taught from `log`, or a lane model. Calls that take frames read them from `log` too."""
    frames = retrail.open_recording(log)
    camera, vehicle = frames.camera, retrail.Vehicle()
    if name == "LanePilot.step":
        return _each(retrail.LanePilot(file, vehicle).step, frames)
    route = retrail.Route.load(file)
    users = {
        "Locator.locate": lambda: retrail.Locator(route).locate,
        "RoutePilot.step": lambda: retrail.RoutePilot(route, camera, vehicle).step,
        "FlightPilot.step": lambda: retrail.FlightPilot(camera, vehicle).step,
    }
    calls: dict[str, Call] = {
        "open_recording": lambda: sum(1 for _ in retrail.open_recording(log)),
        "teach": partial(retrail.teach, frames),
        "Route.save": partial(route.save, file.with_suffix(".saved.route")),
        "Route.load": partial(retrail.Route.load, file),
    }
    return calls.get(name) or _each(users[name](), frames)


if __name__ == "__main__":
    call, started = prepared(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])), time.process_time()
    call()
    print(time.process_time() - started)
