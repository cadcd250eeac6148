"""`retrail demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import options
from retrail.cli.fly import Weights
from retrail.core.errors import require_extra
from retrail.core.files import require_free

app = typer.Typer(name="demo")


def free_name(stem: str, suffix: str) -> Path:
    """A name in the current folder that no file has yet, so that a demo can be run again and again."""
    names = (Path(f"{stem}{f'-{number}' if number > 1 else ''}{suffix}") for number in count(1))
    return next(name for name in names if not name.exists())


@app.callback(invoke_without_command=True)
def demo(
    context: typer.Context,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="GIF", help="[default: retrail-demo.gif]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the house and the way through it.")] = 11,
    force: options.Force = False,
) -> None:
    """Teach, repeat and home in a generated house. Writes an animation of it."""
    if context.invoked_subcommand:
        return
    output = output or free_name("retrail-demo", ".gif")
    require_free(output, force)
    options.tell("Building a house. The first run also compiles the renderer, which takes some seconds.")
    from retrail.cli.route_demo import RouteDemo

    run, arrived = RouteDemo(seed), True
    run.teach()
    options.show(f"teach:  {run.route.length_m:.1f} m in {len(run.route)} key frames, from the pictures alone")
    for leg in run.legs():
        crash = "hit something " if leg.open_loop_touched else "ended "
        options.show(
            f"{leg.name + ':':7} {leg.outcome}, {leg.off_m:.2f} m from the goal; "
            f"open loop {crash}{leg.open_loop_off_m:.1f} m from it"
        )
        arrived &= leg.outcome == "arrived"
    run.save(output)
    options.show(f"Wrote {output}.")
    raise typer.Exit(0 if arrived else 1)


@app.command()
def lane(
    seed: Annotated[int, typer.Option(min=0, help="Chooses the track: even for a road map, odd for tape.")] = 0,
) -> None:
    """Clone a simulated driver, then recover and lap. Writes a new folder with the model, its report and a video."""
    require_extra("train", "torch", "onnx", "safetensors")
    from retrail.cli.lane_demo import run_demo

    raise typer.Exit(0 if run_demo(seed, free_name("retrail-lane-demo", "")) else 1)


@app.command()
def flight(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="GIF", help="[default: retrail-flight-demo.gif]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the gate course and the building.")] = 2,
    weights: Weights = None,
    force: options.Force = False,
) -> None:
    """Fly gates, and then a building never seen. Writes an animation, with the gate that the controller believes in."""
    output = output or free_name("retrail-flight-demo", ".gif")
    require_free(output, force)
    options.tell("Flying. The first run also compiles the renderer, which takes some seconds.")
    from retrail.cli.flight_demo import FlightDemo

    run = FlightDemo(seed, weights)
    options.show(f"gates:    {run.gates()}")
    account, flown = run.building()
    options.show(f"building: {account}")
    run.save(output)
    options.show(f"Wrote {output}.")
    raise typer.Exit(0 if flown.outcome == "flown" else 1)
