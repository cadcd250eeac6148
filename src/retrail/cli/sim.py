"""`retrail sim`."""

import math
import shlex
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import links, options, runs

app = typer.Typer(name="sim", help="Rehearse in the simulator.", no_args_is_help=True)


@app.command()
def serve(
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the building and the route.")] = 0,
    scene: Annotated[Path | None, typer.Option(metavar="FILE", help="A mesh file or ROS map to use instead.")] = None,
    length: Annotated[float, typer.Option(metavar="M", help="The length of the expert's route.")] = 8.0,
    start: Annotated[str, typer.Option(metavar="start|end", help="Which end of it the robot stands at.")] = "start",
    rate: Annotated[float, typer.Option(metavar="HZ", help="Pictures a second.")] = 10.0,
    drone: Annotated[bool, typer.Option("--drone", help="Be a quadrotor, which `retrail fly` can fly.")] = False,
    fov: options.Fov = None,
    height: options.Height = None,
    as_json: options.Json = False,
) -> None:
    """Be a ROS 1, ROS 2 or MAVLink robot until Ctrl-C. Give the --link or --robot that you will drive with.

    When `retrail record` starts, an expert drives a route; when it ends, the robot is carried back to the start.
    """
    from retrail.drive.signals import interrupt, on_quit_signals
    from retrail.sim import serve as serving
    from retrail.sim.link import open_sim

    robot = links.robot_from(link, robot_file, fov=fov, height=height)
    world = {"seed": seed, "scene": str(scene or ""), "length": length, "start": start, "rate": rate, "drone": drone}
    sim = open_sim(replace(robot, url="sim:", options=world, folder=Path()), realtime=True)
    assert sim.path is not None
    first, last = sim.path[0], sim.path[-1]
    with (
        suppress(KeyboardInterrupt),
        on_quit_signals(interrupt),
        closing(serving.open_server(robot, sim, partial(serving.laser_ranges, sim.robot))) as server,
        runs.Display() as display,
    ):
        lens = f" --fov {sim.camera.fov_deg:g}" * (robot.scheme == "mavlink")
        flags = f"--link {shlex.quote(server.url)}{lens} --height {sim.camera.height_m:g}"
        options.tell(
            f"The robot is up. In another terminal:\n  retrail record {flags} -o drive.mcap --until-still 1\n"
            f"  retrail teach drive.mcap -o drive.route\n  retrail repeat drive.route {flags}\n"
            f"  retrail home drive.route {flags}" + f"\n  retrail fly {flags}" * drone
        )
        told_s = -math.inf

        def tell_where() -> None:
            nonlocal told_s
            if sim.now() - told_s >= 0.5:
                told_s, touched = sim.now(), sim.robot.touched
                from_start, from_end = (math.dist(sim.robot.pose[:2], end) for end in (first, last))
                display.line(f"{from_start:.2f} m from the start, {from_end:.2f} m from the end{', bumped' * touched}")
                if as_json:
                    truth = {"from_start_m": from_start, "from_end_m": from_end, "touched": touched}
                    options.print_json({"link": server.url, **truth})

        serving.serve(sim, server, tell_where)
