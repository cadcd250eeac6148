"""`retrail bench route` and `footage`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import options
from retrail.core.errors import BadInput

Data = Annotated[Path, typer.Option(metavar="FOLDER", help="Real recordings, scenes and maps; see docs/benchmarks.md.")]
USUAL_DATA = Path("../shared/data")
SPEED = "speed"


def route(
    names: options.Rows = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Trials a row, instead of each row's own.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A few minutes, on the tuning seeds.")] = False,
    data: Data = USUAL_DATA,
    folder: Annotated[
        Path, typer.Option(help="Where trials are kept, so that a run resumes, and failures drawn.")
    ] = Path("runs/route"),
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one for each core]")] = None,
    as_json: options.Json = False,
) -> None:
    """Teach, repeat and home in unseen simulated worlds. All of it takes some core-hours."""
    from retrail.bench.route import report, speed
    from retrail.bench.route.rows import ROWS

    if unknown := set(names or ()) - {*ROWS, SPEED}:
        raise BadInput(f"There is no row {min(unknown)!r}. The rows are: {', '.join([*ROWS, SPEED])}.")
    figures, records = {}, {}
    for name in names or [*ROWS, SPEED]:
        if not names and (lack := _lacking(name, data)):
            options.tell(f"Skipping {name}: {lack}")
            continue
        if name == SPEED:
            figures[name] = speed.step_figures(seed=0)
        elif count := trials or report.trial_count(name, quick):
            running = report.run_row(name, count, quick, data if data.is_dir() else None, folder, workers)
            records[name] = list(options.progress(running, name, count))
            figures[name] = ROWS[name].figures(records[name])
        if name in figures and not as_json:
            options.show_figures(name, figures[name])
    figures["all"] = report.across_rows(records)
    if as_json:
        options.print_json(figures)
    elif figures["all"]:
        options.show_figures("all driving rows", figures["all"])


def _lacking(name: str, data: Path) -> str:
    from retrail.bench.route import report
    from retrail.bench.route.rows import ROWS

    if name == SPEED:
        return "" if find_spec("torch") else 'ResNet-18 needs pip install ".[train]"'
    if report.needs_data(name) and not data.is_dir():
        return f"its worlds are not at {data}; give --data"
    outside = "outside" in getattr(getattr(ROWS[name], "scenario", None), "worlds", ())
    return 'ViZDoom needs pip install ".[bench]"' if outside and not find_spec("vizdoom") else ""


def footage(
    data: Data = USUAL_DATA,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only the first half of each set, which is for tuning.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Locate real recordings on routes taught from others."""
    from retrail.bench.footage import footage_figures

    if not (data / "routes").is_dir():
        raise BadInput(f"There is no footage at {data / 'routes'}. Give the folder that holds routes/ with --data.")
    figures = footage_figures(data, quick)
    if as_json:
        options.print_json(figures)
    else:
        options.show_figures("footage", figures)
