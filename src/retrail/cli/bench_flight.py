"""`retrail bench flight`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import bench_route, options
from retrail.cli.fly import Weights
from retrail.core.errors import BadInput, require_within

FLIGHTS, QUICK_FLIGHTS, QUICK_CAP_M = 200, 4, 200.0
SPEED = "speed"


def flight(
    names: options.Rows = None,
    method: Annotated[
        str | None, typer.Option(metavar="MODULE:CLASS", help="Fly your own pilot in the rows that need no intent.")
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, max=9000, help="Flights a row.  [default: 200]")] = None,
    cap: Annotated[
        float | None, typer.Option(metavar="M", min=1, help="The longest a roaming flight is.  [default: 500]")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A few short flights a row, on the tuning seeds.")] = False,
    weights: Weights = None,
    data: bench_route.Data = bench_route.USUAL_DATA,
    folder: Annotated[Path, typer.Option(help="Where flights are kept, so that a run resumes.")] = Path("runs/flight"),
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one for each core]")] = None,
    as_json: options.Json = False,
) -> None:
    """Fly unseen gate courses and buildings, beside the paper's baselines. All of it takes two core-hours."""
    from retrail.bench.flight import report, rows, speed

    table = report.own_rows(method) if method else rows.ROWS
    known = [*table] if method else [*table, SPEED]
    if unknown := set(names or ()) - set(known):
        raise BadInput(f"There is no row {min(unknown)!r}. The rows are: {', '.join(known)}.")
    require_within("--cap", cap or 1, 1, 1e4, "Give metres.")
    setting = rows.Setting(data, weights, cap or (QUICK_CAP_M if quick else rows.CAP_M))
    lacks = {name: report.lacking(row, setting) for name, row in table.items()}
    lacks[SPEED] = "" if find_spec("torch") else 'ResNet-18 needs pip install ".[train]"'
    if lack := next(filter(None, map(lacks.get, names or ())), ""):
        raise BadInput(f"That row cannot run: {lack}.")
    count, figures = trials or (QUICK_FLIGHTS if quick else FLIGHTS), {}
    for name in names or known:
        if lacks[name]:
            options.tell(f"Skipping {name}: {lacks[name]}.")
            continue
        if name == SPEED:
            figures[name] = speed.step_figures(weights)
        else:
            running = report.run_row(name, table[name], setting, count, quick, folder, workers)
            figures[name] = table[name].figures(list(options.progress(running, name, count)))
        if not as_json:
            options.show_figures(name, figures[name])
    ratios = report.over_regression(figures)
    if as_json:
        options.print_json(figures | {"over_regression": ratios})
    for sense, ratio in () if as_json else ratios.items():
        options.show(f"{sense}: {ratio:.1f} times as far before a crash as its regression baseline")
