"""`retrail bench lane`."""

import math
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from retrail.cli import options
from retrail.cli.bench_route import USUAL_DATA, Data
from retrail.core.errors import BadInput, require_extra


def lane(
    names: Annotated[
        list[str] | None, typer.Option("--row", metavar="NAME", help="Run only this row. May be repeated.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Laps or starts a row.  [default: 100]")
    ] = None,
    baseline_trials: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Another number for baselines.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A few minutes, on the tuning seeds.")] = False,
    donkey: Annotated[
        Path | None, typer.Option(metavar="PYTHON", help="The Python of an environment with Donkey Car and tf2onnx.")
    ] = None,
    donkey_minutes: Annotated[
        float | None, typer.Option(min=0, help="End Donkey Car's training after this much processor time.")
    ] = None,
    data: Data = USUAL_DATA,
    folder: Annotated[Path, typer.Option(help="Where logs, models and trials are kept, so that a run resumes.")] = Path(
        "runs/lane"
    ),
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one for each core]")] = None,
    as_json: options.Json = False,
) -> None:
    """Lane following beside the paper's recipe and Donkey Car. All of it takes about two core-hours."""
    require_extra("train", "torch", "onnx", "safetensors")
    from retrail.bench.lane import driving, offline
    from retrail.bench.lane.contenders import OURS, Workshop

    known = [*driving.ROWS, *offline.ROWS]
    if unknown := set(names or ()) - set(known):
        raise BadInput(f"There is no row {min(unknown)!r}. The rows are: {', '.join(known)}.")
    limit_s = math.inf if donkey_minutes is None else 60 * donkey_minutes
    shop = Workshop(folder / "quick" if quick else folder, data, quick, donkey, limit_s, options.tell)
    if donkey is None:
        options.tell("Donkey Car is left out unless it was trained here before. To add it, give --donkey.")
    figures: dict[str, dict[str, Any]] = {}
    for name in names or known:
        if name == "logs" and not data.is_dir():
            options.tell(f"Skipping logs: they are not at {data}; give --data.")
            continue
        figures[name] = offline.ROWS[name](shop) if name in offline.ROWS else {}
        for contender in driving.ROWS[name].contenders if name in driving.ROWS else ():
            if shop.can_have(driving.ROWS[name].body, contender):
                count = (contender != OURS and baseline_trials) or trials or (4 if quick else 100)
                running = driving.run_row(shop, name, contender, count, workers)
                figures[name][contender] = driving.figures(
                    list(options.progress(running, f"{name}, {contender}", count))
                )
        if not as_json:
            options.show("\n".join([name, *(f"  {part:17} {_in_words(row)}" for part, row in figures[name].items())]))
    if as_json:
        options.print_json(figures)


def _in_words(row: dict[str, Any]) -> str:
    from retrail.bench.statistics import Figure, in_words

    def spelt(value: Any) -> str:
        if isinstance(value, dict):
            return in_words(cast(Figure, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name.replace('_', ' ')} {spelt(value)}" for name, value in row.items() if value is not None)
