"""`retrail bench paper`."""

from collections import defaultdict
from dataclasses import asdict
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retrail.cli import options
from retrail.core.errors import BadInput, install_command
from retrail.core.files import make_folder, require_free

if TYPE_CHECKING:
    from retrail.bench.paper.experiments import Cell
    from retrail.bench.paper.running import Bench, Results

TRIALS, QUICK_TRIALS = 500, 20
REPORT, TABLE, JOURNALS = "report.html", "trials.csv", "journals"


class Task(str, Enum):
    FOLLOW = "follow"
    HOME = "home"


def paper(
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Score one cell: open-loop, rpf, retrail and others, or your module:Class."),
    ] = None,
    task: Annotated[Task | None, typer.Option(help="That cell's task.  [default: follow]")] = None,
    noise: Annotated[float | None, typer.Option(help="Its actuation noise.  [default: 0.2]")] = None,
    steps: Annotated[int | None, typer.Option(help="Its routes' actions.  [default: 30]")] = None,
    hug: Annotated[float | None, typer.Option(metavar="M", help="Run its routes this near obstacles.")] = None,
    objects: Annotated[float | None, typer.Option(help="Its objects, as a share of those shown.  [default: 1]")] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Trials a cell.  [default: up to 500; fewer if slow]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Each gives other trials.")] = 0,
    quick: Annotated[bool, typer.Option("--quick", help="A few minutes, on the tuning seeds.")] = False,
    add: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:CLASS", help="Put your policy in the report. May be repeated.")
    ] = None,
    scene: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A mesh, scan or ROS map, instead of generated buildings.")
    ] = None,
    up: options.Up = None,
    scale: options.Scale = 1.0,
    models: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="From `retrail train rpf`, in place of the shipped ones.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="For the report, and the trials that resume.  [default: under runs/paper]")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one for each core]")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run the experiments of Kumar et al. into one report, in about half a core-hour; or score one method."""
    from retrail.bench.paper.methods import Methods
    from retrail.bench.paper.running import Bench, SceneFile
    from retrail.sim.retracing import Conditions

    if scene is None and (up or scale != 1):
        raise BadInput("--up and --scale describe a mesh. Give it with --scene.")
    bench = Bench(Methods(models), SceneFile(scene, up, scale) if scene else None, seed, quick)
    given: dict[str, Any] = {"noise": noise, "steps": steps, "hug_m": hug, "objects": objects}
    given = {name: value for name, value in given.items() if value is not None}
    if method is None:
        if task or given:
            raise BadInput("--task, --noise, --steps, --hug and --objects describe one cell. Name its --method.")
        name = "-".join([scene.stem if scene else "generated", *["quick"] * quick, str(seed)])
        return _report(bench, add or [], trials, folder or Path("runs/paper", name), force, workers, as_json)
    if add or folder:
        raise BadInput("--add and --folder are for the whole report, and --method scores one cell. Choose one.")
    cell = method, Conditions(task is Task.HOME, **given)
    _one_cell(bench, cell, trials or (QUICK_TRIALS if quick else TRIALS), workers, as_json)


def _run(bench: "Bench", cells: "dict[Cell, int]", journals: Path | None, workers: int | None) -> "Results":
    results: Results = defaultdict(list)
    for cell, record in options.progress(bench.run(cells, journals, workers), "Trials", sum(cells.values())):
        results[cell].append(record)
    return {cell: results[cell] for cell in cells}


def _one_cell(bench: "Bench", cell: "Cell", trials: int, workers: int | None, as_json: bool) -> None:
    from retrail.bench.route.paper import paper_figures
    from retrail.bench.statistics import in_words

    bench.check([cell])
    figures = paper_figures(_run(bench, {cell: trials}, None, workers)[cell])
    model = bench.methods.model(cell[0], cell[1].home)
    if as_json:
        about = {"method": cell[0], "model": model, **asdict(cell[1]), "trials": trials, "seed": bench.seed}
        options.print_json({name: figure["value"] for name, figure in figures.items()} | about | {"intervals": figures})
    else:
        title = f"{cell[0]}, {'homing' if cell[1].home else 'following'}{f', with {model}' if model else ''}"
        options.show("\n".join([title, *(f"  {name:16} {in_words(figure)}" for name, figure in figures.items())]))


def _report(
    bench: "Bench", added: list[str], trials: int | None, folder: Path, force: bool, workers: int | None, as_json: bool
) -> None:
    from retrail.bench.paper import claims, report
    from retrail.bench.paper.experiments import plan
    from retrail.bench.paper.methods import RECONSTRUCTION
    from retrail.bench.route.paper import paper_figures

    cells = plan(added, trials, bench.tuning, changing=bench.scene is None)
    if not find_spec("pycolmap"):
        options.tell(f"Leaving out {RECONSTRUCTION}, which needs pycolmap: {install_command('bench')}")
        cells = {cell: count for cell, count in cells.items() if cell[0] != RECONSTRUCTION}
    bench.check([*cells])
    make_folder(folder)
    for name in (REPORT, TABLE):  # beside journals, they are an earlier run's, and can be made again from those
        require_free(folder / name, force or (folder / JOURNALS).is_dir())
    options.tell(f"{sum(cells.values()):,} trials. If interrupted, the same command goes on from {folder / JOURNALS}.")
    results = _run(bench, cells, folder / JOURNALS, workers)
    report.write_csv(results, folder / TABLE)
    report.write_html(bench, results, folder / REPORT)
    findings = claims.findings(results)
    if as_json:
        rows = [{"method": name, **asdict(at), **paper_figures(records)} for (name, at), records in results.items()]
        options.print_json({"report": folder / REPORT, "trials": folder / TABLE, "cells": rows, "claims": findings})
    else:
        options.show("\n".join(f"{claims.verdict(f):29} n={f['difference']['n']:<4} {f['claim']}" for f in findings))
        options.show(f"Wrote {folder / REPORT} and {folder / TABLE}.")
