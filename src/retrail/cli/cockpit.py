"""`retrail cockpit`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import links, options

app = typer.Typer()
LOOPBACK = "127.0.0.1"


@app.command()
def cockpit(
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Where recordings and routes are kept.")] = Path(),
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets in a phone on the same network.")
    ] = LOOPBACK,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8642,
    speed: links.Speed = None,
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    forward: options.Forward = None,
    calibration: options.CalibrationFile = None,
) -> None:
    """Drive, record, teach, repeat, home and fly from a web page."""
    from retrail.drive.cockpit import Session, Shelf, serve
    from retrail.drive.signals import on_quit_signals

    robot = links.robot_from(
        link, robot_file, speed=speed, fov=fov, height=height, pitch=pitch, forward=forward, calibration=calibration
    )
    shelf, signals = Shelf(folder), list[str]()
    with links.connect(robot, realtime=True) as opened, on_quit_signals(signals.append):
        session = Session(opened, robot, shelf)
        with serve(session, host, port) as address, session:  # the robot stops before the server does
            options.tell("Open this address. Whoever has it can drive the robot. Ctrl-C closes the cockpit.")
            if host not in (LOOPBACK, "localhost", "::1"):
                options.tell("The connection is not encrypted, so use it only on a network that you trust.")
            print(address, flush=True)
            while not signals:
                time.sleep(0.05)
