"""`retrail train rpf`."""

import shutil
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import options
from retrail.core.errors import BadInput, require_extra
from retrail.core.files import atomic_path, make_folder, require_free

if TYPE_CHECKING:
    from retrail.train.rpf.networks import Controller
    from retrail.train.rpf.training import Course


class Phi(str, Enum):
    FROZEN = "frozen"
    PIXELS = "pixels"


def rpf(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="For the models, and the progress that resumes.")
    ] = Path("rpf"),
    names: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="NAME", help="May be repeated.  [default: all; from pixels, only rpf]"),
    ] = None,
    phi: Annotated[
        Phi, typer.Option(help="Two layers over a frozen encoder, or the paper's five convolutions at 224x224.")
    ] = Phi.FROZEN,
    routes: Annotated[int | None, typer.Option(min=1, help="Each is driven four times.  [default: 1100]")] = None,
    updates: Annotated[int | None, typer.Option(min=1, help="For each method.  [default: 1400]")] = None,
    batch: Annotated[int | None, typer.Option(min=1, max=4096, help="Episodes an update.  [default: 32]")] = None,
    matcher: Annotated[
        Path | None, typer.Option(metavar="ONNX", help="Freeze this route matcher's encoder, not the shipped one.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train RPF, the method of Kumar et al., with its learned baselines and ablations. It takes 25 core-minutes."""
    from retrail.train.rpf.designs import DESIGNS, PIXEL_BUDGET, Budget

    pixels = phi is Phi.PIXELS
    names = list(dict.fromkeys(names or (["rpf"] if pixels else DESIGNS)))
    if unknown := set(names) - set(DESIGNS):
        raise BadInput(f"There is no learned method {min(unknown)!r}. They are: {', '.join(DESIGNS)}.")
    if pixels and (matcher or any(DESIGNS[name].odometry for name in names)):
        raise BadInput("--matcher and the methods with odometry need the frozen encoder. Leave out --phi pixels.")
    require_extra("train", "torch", "onnx", "safetensors")
    make_folder(output)
    for name in names:
        require_free(output / f"{name}.onnx", force)
    from retrail.train.rpf.export import export_controller
    from retrail.train.rpf.training import Course

    given = {name: value for name, value in (("routes", routes), ("updates", updates), ("batch", batch)) if value}
    budget, encoder = (
        replace(PIXEL_BUDGET if pixels else Budget(), **given),
        None if pixels else _encoder(output, matcher),
    )
    losses: dict[str, float] = {}
    trained = []
    for diet in dict.fromkeys(DESIGNS[name].diet for name in names):
        together = tuple(name for name in names if DESIGNS[name].diet == diet)
        course = Course(together, budget.times(diet.budget_share), diet.buildings, seed, encoder)
        trained += [(name, network, course) for name, network in _train(course, output, losses).items()]
    for name, network, course in trained:  # only now, so that an interrupted run leaves none to refuse its resuming
        export_controller(network, output / f"{name}.onnx", course.summary())
    if as_json:
        options.print_json({"folder": output, "methods": names, "losses": losses})
    else:
        options.show(f"Wrote {len(names)} to {output}. Score them with: retrail bench paper --models {output}")


def _encoder(output: Path, matcher: Path | None) -> Path:
    """The encoder lies beside the models that were trained on it, so one that is there is never replaced."""
    from retrail.train.rpf.features import ENCODER_FILE, SHIPPED
    from retrail.train.rpf.freezing import freeze_encoder

    if (path := output / ENCODER_FILE).exists():
        options.tell(f"Using the encoder at {path}{', and not --matcher' if matcher else ''}.")
    elif matcher:
        freeze_encoder(matcher, path)
    else:
        with atomic_path(path) as draft:
            shutil.copyfile(SHIPPED / ENCODER_FILE, draft)
    return path


def _train(course: "Course", output: Path, latest: dict[str, float]) -> "dict[str, Controller]":
    from retrail.train.rpf.training import train

    progress, budget = output / "progress" / course.names[0], course.budget
    options.tell(f"{'Resuming from' if progress.exists() else 'Saving progress in'} {progress}.")
    with options.progress_bars() as bars:
        driving, learning = bars.add_task("Routes", total=budget.routes), bars.add_task("Updates", total=budget.updates)

        def report(step: int, figures: dict[str, float]) -> None:
            if "routes" in figures:
                return bars.update(driving, completed=figures["routes"])
            latest.update(figures)
            bars.update(learning, completed=step, description=f"Updates, loss {next(iter(figures.values())):.2f}")
            if bars.disable and step % max(budget.updates // 10, 1) == 0:
                losses = ", ".join(f"{name} {loss:.3f}" for name, loss in figures.items())
                options.tell(f"Update {step} of {budget.updates}: {losses}")

        return train(course, progress, report)
