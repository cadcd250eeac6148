"""`retrail train flight`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import options
from retrail.core.errors import BadInput, require_extra, require_within

if TYPE_CHECKING:
    from retrail.train.trainer import Report


class Part(str, Enum):
    GATES = "gates"
    COLOUR = "colour"
    DEPTH = "depth"
    REGRESSION = "regression"
    TABLE_1 = "table1"


class Backbone(str, Enum):
    SMALL = "small"
    RESNET_18 = "resnet18"


def flight(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder, or that of a run to resume.")
    ] = Path("flight-weights"),
    scene: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Adapt the shipped stage 3, alone, to this mesh file or ROS map."),
    ] = None,
    up: Annotated[str | None, typer.Option(metavar="AXIS", help="Which axis of that mesh points up.")] = None,
    scale: Annotated[float, typer.Option(metavar="M", help="Metres to one unit of that mesh.")] = 1.0,
    parts: Annotated[
        list[Part] | None,
        typer.Option("--part", help="Train only this. May be repeated.  [default: gates, colour and depth]"),
    ] = None,
    backbone: Annotated[Backbone, typer.Option(help="Of the colour encoder and its baseline.")] = Backbone.SMALL,
    effort: Annotated[float, typer.Option(metavar="SHARE", help="Scales the numbers of pictures and steps.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    as_json: options.Json = False,
) -> None:
    """Train the three stages of flight, or adapt the last to your own building. Run it again to resume."""
    require_within("--effort", effort, 1e-4, 4, "The shipped networks had 1.")
    if scene and (parts or backbone is not Backbone.SMALL):
        raise BadInput("--scene adapts the shipped encoders. Leave out --part and --backbone.")
    if not scene and (up or scale != 1):
        raise BadInput("--up and --scale are about a mesh file. Name it with --scene.")
    require_extra("train", "torch", "onnx", "safetensors", "huggingface_hub")
    from retrail.flight.models import SENSES
    from retrail.sim.flight.sites import Site
    from retrail.sim.worlds import describe_world, open_world
    from retrail.train.flight.training import Workshop

    site = Site(open_world(scene, up=up, scale=scale)) if scene else None
    parts = parts or [Part.GATES, Part.COLOUR, Part.DEPTH]
    with options.progress_bars() as bars:

        def watch(name: str, total: int) -> "Report":
            task = bars.add_task(options.printable(name), total=total)

            def report(done: int, losses: dict[str, float]) -> None:
                bars.update(task, completed=done)
                if bars.disable and done % max(total // 5, 1) == 0:
                    options.tell(f"{name}: {done} of {total}" + "".join(f", {k} {v:.3f}" for k, v in losses.items()))

            return report

        workshop = Workshop(output, watch, effort, backbone.value, seed)
        workshop.begin(scene=scene and [str(scene.resolve()), scene.stat().st_mtime_ns, up, scale])
        if site and scene:
            options.tell(f"{scene.name} is {describe_world(site.scene)}.")
            workshop.adapt(site, scene.name)
        else:
            if Part.GATES in parts:
                workshop.gates()
            for sense in SENSES:
                if sense in parts:
                    workshop.encoder(sense)
            for sense in SENSES if Part.REGRESSION in parts else ():
                workshop.regression(sense)
            if Part.TABLE_1 in parts:
                workshop.table_1()
    made = sorted(output.glob("flight-*.onnx"))
    if as_json:
        options.print_json({"folder": output, "models": made})
    else:
        names = ", ".join(path.name for path in made)
        options.show(f"Wrote {names} to {output}. {output / 'work'} is needed only to resume or add parts.")
        rows = " --row table1-cheating --row table1-regression" * (Part.TABLE_1 in parts)
        command = f"bench flight{rows}" if {*parts} <= {Part.REGRESSION, Part.TABLE_1} else "fly --link sim:"
        options.show(f"Next: retrail {command} --weights {output}")
