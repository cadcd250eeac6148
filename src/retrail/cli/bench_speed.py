"""`retrail bench speed`, and `bench commands`, an older name for a part of it."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import options
from retrail.cli.bench_route import USUAL_DATA, Data
from retrail.core.errors import BadInput, RetrailError, require_extra


def speed(
    names: options.Rows = None,
    data: Data = USUAL_DATA,
    folder: Annotated[
        Path, typer.Option(help="Where its recordings are kept, and each renderer's pictures drawn.")
    ] = Path("runs/speed"),
    as_json: options.Json = False,
) -> None:
    """Time commands, entry points, rendering and training, beside peers. All of it takes about 40 core-minutes.

    Rows: start, video, video-compact, commands, lane, python, step, render, render-house, training and scale.
    """
    from retrail.bench.route.worlds import IMPORTED
    from retrail.bench.speed.inputs import Inputs
    from retrail.bench.speed.rows import NEED_THE_HOUSE, ROWS

    if unknown := set(names or ()) - set(ROWS):
        raise BadInput(f"There is no row {min(unknown)!r}. The rows are: {', '.join(ROWS)}.")
    chosen = []
    for name in dict.fromkeys(names or ROWS):
        try:
            if name in NEED_THE_HOUSE and not (data / IMPORTED["house"]).is_file():
                raise BadInput(f"The row {name} needs {IMPORTED['house']}. Give the folder that holds it with --data.")
            if extra := ROWS[name].extra:
                require_extra(extra, *ROWS[name].modules)
            chosen.append(name)
        except RetrailError as lack:
            if names:
                raise
            options.tell(f"Skipping {name}: {lack}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make {folder}: {error.strerror}. Give another --folder.") from error
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            options.tell(f"Measuring {name}.")
            figures[name] = ROWS[name].figures(Inputs(folder, Path(scratch), data))
            if not as_json:
                options.show_figures(name, figures[name])
    if as_json:
        options.print_json(figures)


def commands(
    walk_m: Annotated[float, typer.Option("--walk", min=1, max=200, metavar="M", help="How long a walk to film.")] = 14,
    as_json: options.Json = False,
) -> None:
    """Time start-up, and `teach` and `locate` on 1080p video. `retrail bench speed` measures these and more."""
    from retrail.bench.speed.commands import brief_figures
    from retrail.bench.speed.inputs import Inputs

    options.tell("Filming a simulated walk, and timing commands on it.")
    with tempfile.TemporaryDirectory() as folder:
        figures = brief_figures(Inputs(Path(folder), Path(folder), USUAL_DATA), walk_m)
    options.print_json(figures) if as_json else options.show_figures("commands", figures)
