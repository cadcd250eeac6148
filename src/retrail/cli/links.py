"""The options that name a robot, and opening its link."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli.options import tell
from retrail.core.errors import BadInput

if TYPE_CHECKING:
    from retrail.core.camera import Camera
    from retrail.drive import Link, Robot

LinkUrl = Annotated[
    str | None,
    typer.Option(
        "--link",
        metavar="URL",
        help="sim:, ros1:, ros2:, mavlink:udpin:127.0.0.1:14550 or python:FILE.py, with options as ?name=value&…",
    ),
]
RobotFile = Annotated[
    Path | None,
    typer.Option("--robot", metavar="TOML", envvar="RETRAIL_ROBOT", help="A robot file, as `retrail check` writes."),
]
Speed = Annotated[float | None, typer.Option("--speed", metavar="M/S", help="Top speed.  [default: 0.5]")]

PATIENCE_S = 4.0


def robot_from(
    url: str | None,
    robot_file: Path | None,
    *,
    speed: float | None = None,
    fov: float | None = None,
    height: float | None = None,
    pitch: float | None = None,
    forward: float | None = None,
    calibration: Path | None = None,
) -> "Robot":
    """The robot file, if any, with whatever the flags override."""
    from retrail.drive import Robot

    robot = Robot.load(robot_file) if robot_file else Robot()
    if url:
        robot = replace(robot.at(url), folder=Path())
    if not robot.url:
        raise BadInput("No robot is named. Give --link URL (sim: needs no robot), or --robot with a robot file.")
    lens = {"fov_deg": fov, "calibration": str(calibration) if calibration else None}
    camera = robot.camera.overridden(height_m=height, pitch_deg=pitch, forward_m=forward, **lens)
    vehicle = robot.vehicle if speed is None else replace(robot.vehicle, max_speed=speed)
    return replace(robot, camera=camera, vehicle=vehicle)


def connect(robot: "Robot", *, realtime: bool = False, homing: bool = False) -> "Link":
    """Open the link. A simulated robot keeps to the wall clock if `realtime`, and starts at the end if `homing`."""
    if robot.scheme == "sim":
        from retrail.sim.link import open_sim
        from retrail.sim.scene import Scene
        from retrail.sim.worlds import describe_world

        link = open_sim(robot, realtime=realtime, homing=homing)
        if (name := robot.options.get("scene")) and isinstance(scene := link.robot.scene, Scene):
            tell(f"{name} is {describe_world(scene)}.")  # a wrong scale or up axis shows in the extents
        return link
    from retrail.drive.links.opening import open_link

    return open_link(robot)


def woken_camera(link: "Link", robot: "Robot") -> "Camera":
    """Wait for the first frame. Return what the link knows of its camera, with whatever the user overrides."""
    from retrail.drive import wait_for_camera
    from retrail.drive.link import NoPicture

    wake_s = robot.guards.wake_s
    try:
        wait_for_camera(link, min(wake_s, PATIENCE_S))
    except NoPicture:
        tell(f"Waiting up to {wake_s:g} s for the camera. {link.why_no_frames()}")
        wait_for_camera(link, wake_s)
    return robot.camera.over(link.camera)
