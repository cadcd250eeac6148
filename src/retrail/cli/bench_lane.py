"""`retrail bench lane`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from retrail.cli import options
from retrail.cli.bench_route import USUAL_DATA, Data
from retrail.core.errors import BadInput, require_extra


def lane(
    names: options.Rows = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME",
            help="Drive only this: retrail, donkey, paper, paper-grey, paper-recoveries, or your own module:Class. "
            "May be repeated.",
        ),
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
    first_track: Annotated[int, typer.Option(min=0, max=999_995, help="The first of the five tracks' seeds.")] = 0,
    data: Data = USUAL_DATA,
    folder: Annotated[Path, typer.Option(help="Where logs, models and trials are kept, so that a run resumes.")] = Path(
        "runs/lane"
    ),
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one for each core]")] = None,
    as_json: options.Json = False,
) -> None:
    """Lane following beside the paper's recipe and Donkey Car. All of it takes about one and a half core-hours."""
    require_extra("train", "torch", "onnx", "safetensors")
    from retrail.bench.lane import driving, offline
    from retrail.bench.lane.contenders import DONKEY, OURS, Workshop
    from retrail.bench.policies import is_own_policy

    known = [*driving.ROWS, *offline.ROWS]
    if unknown := set(names or ()) - set(known):
        raise BadInput(f"There is no row {min(unknown)!r}. The rows are: {', '.join(known)}.")
    _check_methods(methods or [])
    folder = folder / ("quick" * quick) / (f"from-track-{first_track}" if first_track else "")
    shop = Workshop(folder, data, quick, donkey, first_track, options.tell)
    if donkey is None and DONKEY in (methods or [DONKEY]):
        options.tell("Donkey Car is left out unless it was trained here before. To add it, give --donkey.")
    figures: dict[str, dict[str, Any]] = {}
    for name in names or (driving.ROWS if methods else known):
        if name == "logs" and not data.is_dir():
            options.tell(f"Skipping logs: they are not at {data}; give --data.")
            continue
        figures[name] = offline.ROWS[name](shop) if name in offline.ROWS else {}
        for contender in methods or driving.ROWS[name].contenders if name in driving.ROWS else ():
            if shop.can_have(driving.ROWS[name].body, contender):
                baseline = contender != OURS and not is_own_policy(contender)
                count = (baseline and baseline_trials) or trials or (4 if quick else 100)
                running = driving.run_row(shop, name, contender, count, workers)
                records = list(options.progress(running, f"{name}, {contender}", count))
                figures[name][contender] = driving.figures(records)
        if not as_json:
            options.show("\n".join([name, *(f"  {part:17} {_in_words(row)}" for part, row in figures[name].items())]))
    if as_json:
        options.print_json(figures)


def _check_methods(methods: list[str]) -> None:
    from retrail.bench.lane.contenders import CONTENDERS
    from retrail.bench.policies import is_own_policy, policy_class

    for method in methods:
        if is_own_policy(method):
            policy_class(method)
        elif method not in CONTENDERS:
            raise BadInput(f"There is no method {method!r}. Give one of {', '.join(CONTENDERS)}, or module:Class.")


def _in_words(row: dict[str, Any]) -> str:
    from retrail.bench.statistics import Figure, in_words

    def spelt(value: Any) -> str:
        if isinstance(value, dict):
            return in_words(cast(Figure, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name.replace('_', ' ')} {spelt(value)}" for name, value in row.items() if value is not None)
