"""`retrail train`."""

from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import options, train_flight, train_rpf
from retrail.core.errors import require_extra
from retrail.core.files import require_free

app = typer.Typer(name="train", help="Make a shipped model again.", no_args_is_help=True)
app.command()(train_flight.flight)
app.command()(train_rpf.rpf)


@app.command()
def matcher(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="ONNX", help="The model to write.")] = Path(
        "matcher.onnx"
    ),
    steps: Annotated[
        int, typer.Option(min=1, help="Updates of 64 views; the floor head gets 0.3 as many more.")
    ] = 25_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Saved every minute, and resumed if it exists.  [default: ONNX.checkpoint]"),
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train the route matcher in generated worlds, on a GPU if there is one. Set RETRAIL_MATCHER to use the result."""
    checkpoint = checkpoint or output.with_name(f"{output.name}.checkpoint")
    require_free(output, force)
    require_free(checkpoint, overwrite=True)
    require_extra("train", "torch", "onnx", "safetensors", "huggingface_hub")
    from retrail.train.matcher.training import floor_steps, train_matcher

    options.tell(f"{'Resuming from' if checkpoint.exists() else 'Saving progress in'} {checkpoint}.")
    latest, total = dict[str, float](), steps + floor_steps(steps)
    with options.progress_bars() as bars:
        task = bars.add_task("Training", total=total)

        def report(step: int, losses: dict[str, float]) -> None:
            latest.update(losses)
            bars.update(task, completed=step, description=f"Training, loss {sum(losses.values()):.2f}")
            if bars.disable and step % 200 == 0:
                options.tell(
                    f"Step {step} of {total}: " + ", ".join(f"{name} {loss:.3f}" for name, loss in losses.items())
                )

        waited = train_matcher(output, checkpoint, steps, seed, report)
    if as_json:
        options.print_json({"model": output, "steps": total, "losses": latest, "waited_for_data": waited})
    else:
        options.show(f"The trainer waited for data {waited['all']:.0%} of the time.")
        options.show(f"Wrote {output}. To drive with it, set RETRAIL_MATCHER to its path.")
