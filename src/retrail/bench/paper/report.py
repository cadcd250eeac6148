"""The results as one HTML page that needs no other file, and the trials as CSV."""

import base64
import csv
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from retrail.bench.paper import experiments as the
from retrail.bench.paper.claims import findings, verdict
from retrail.bench.paper.learned import open_controller
from retrail.bench.paper.methods import NAMES, NO_MEMORY, OPEN_LOOP, RECONSTRUCTION, RETRAIL, RPF, SERVOING, title_of
from retrail.bench.paper.plots import METRICS, sweep_plot, top_views
from retrail.bench.paper.running import Bench, Results
from retrail.bench.route.paper import paper_figures
from retrail.bench.statistics import Figure
from retrail.core.files import atomic_path
from retrail.sim.retracing import Conditions
from retrail.train.rpf.features import SHIPPED

# The paper's table 1: success, SPL and median normalised distance.
PUBLISHED = {
    (OPEN_LOOP, the.FOLLOW): (0.216, 0.191, 0.257),
    (SERVOING, the.FOLLOW): (0.318, 0.293, 0.204),
    (RECONSTRUCTION, the.FOLLOW): (0.826, 0.766, 0.086),
    (NO_MEMORY, the.FOLLOW): (0.782, 0.648, 0.068),
    (RPF, the.FOLLOW): (0.866, 0.726, 0.056),
    (OPEN_LOOP, the.HOME): (0.216, 0.191, 0.257),
    (RECONSTRUCTION, the.HOME): (0.0, 0.0, 0.853),
    (NO_MEMORY, the.HOME): (0.780, 0.644, 0.062),
    (the.SYNTHESIS, the.HOME): (0.866, 0.740, 0.056),
}
_STYLE = """body { font: 15px/1.45 system-ui, sans-serif; max-width: 1250px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 } img { max-width: 100% } tr:nth-child(even) { background: #f4f4f2 }
th, td { padding: .25em .8em; text-align: left; font-variant-numeric: tabular-nums } th { border-bottom: 1px solid }"""


def write_csv(results: Results, path: Path) -> None:
    rows = [{"method": name, **asdict(at), **record} for (name, at), records in results.items() for record in records]
    with atomic_path(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        # A spreadsheet would take a policy's path that starts with a sign for a formula.
        table.writerows(row | {"method": "./" * (row["method"][0] in "=+-@") + row["method"]} for row in rows)


def write_html(bench: Bench, results: Results, path: Path) -> None:
    added = [name for name in dict.fromkeys(name for name, _ in results) if name not in NAMES]
    main = [*dict.fromkeys([*the.FOLLOWERS, *the.HOMERS, *added])]
    sweeps = [sweep for sweep in the.SWEEPS if (RPF, sweep.points[-1]) in results]
    following, variants = [sweep for sweep in sweeps if not sweep.base.home], [RPF, *the.ABLATIONS, *the.INCREMENTS]
    where = bench.scene.path.name if bench.scene else "generated buildings that no method was trained in"
    claims = [
        (found["claim"], verdict(found), found["metric"], _interval(found["difference"]), found["difference"]["n"])
        for found in findings(results)
    ]
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><style>{_STYLE}</style>',
        "<title>Robust path following</title>",
        "<h1>Robust path following</h1>",
        _text(
            f"The experiments of Kumar et al. (2018), in {where}, with seed {bench.seed}"
            f"{', on the tuning trials' * bench.tuning}. Methods meet the same trials in the same order; those with "
            "fewer meet the first ones. Brackets and bars are 95% intervals. Success needs the method to stop of its "
            "own accord; “near” is the paper's test, which does not. The teacher knows its true pose. "
            "Routes are picked so that open loop mostly fails at noise 0.2, for each task apart, which favours every "
            "claim against it. docs/paper.md lists every departure from the paper."
        ),
        "<h2>Table 1: following</h2>",
        _cells(results, main, the.FOLLOW),
        "<h2>Table 1: homing</h2>",
        _text("rpf-synthesis is the method as published. Odometry is our addition; compare like with like."),
        _cells(results, main, the.HOME),
        "<h2>The paper's claims</h2>",
        _text(
            "Each is a difference of means, paired by trial; following and homing share buildings, not routes. "
            "“Within chance” says that its interval allows either, or that there are under 20 trials."
        ),
        _table(["Claim", "Here", "Measure", "Difference", "Trials"], claims),
        "<h2>Figure 3: conditions that were not trained on</h2>",
        _text(
            "The dotted line is the base setting, which has the most trials. A dashed line joins a slow baseline's few "
            "points. Long routes wind back towards their start, which lowers everyone's SPL and raises normalised "
            "distance; the teacher shows by how much."
        ),
        _picture(sweep_plot(results, main, sweeps, [*METRICS]), "Each metric over each sweep"),
        "<h2>Figure 4: from above</h2>",
        _text(
            "The route is green, with a ring round its goal. RPF is red and open loop blue: thick for the scored "
            "trial, thin for other draws of the noise. Objects added since the demonstration are orange."
        ),
        _picture(top_views(bench, results), "Successes and failures from above"),
        "<h2>Figure 5: other learned methods, and other increments</h2>",
        _picture(sweep_plot(results, variants, following, [*METRICS]), "The ablations over each sweep"),
        _cells(results, variants, the.FOLLOW),
        "<h2>Few and many training buildings</h2>",
        _cells(results, the.BUILDINGS, the.FOLLOW),
        "<h2>The route pilot in the hardest settings</h2>",
        _text("Its target is to fail at most half as often as the paper's RPF does in the base setting: 0.067."),
        _table(
            _HEADINGS, [_row(results, RETRAIL, at, _describe(at)) for at in the.HARDEST if (RETRAIL, at) in results]
        ),
        "<h2>Models</h2>",
        _models(bench, results),
        "<details><summary>Every cell</summary>",
        _table(
            _HEADINGS, [_row(results, name, at, f"{title_of(name, at.home)}; {_describe(at)}") for name, at in results]
        ),
        "</details></html>",
    ]
    with atomic_path(path) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8")


_HEADINGS = ["", "Success", "Near", "SPL", "Median distance", "Trials"]


def _row(results: Results, name: str, conditions: Conditions, title: str) -> list[object]:
    records = results[name, conditions]
    return [title, *map(_interval, paper_figures(records).values()), len(records)]


def _cells(results: Results, names: Sequence[str], at: Conditions) -> str:
    rows = [
        [
            *_row(results, name, at, title_of(name, at.home)),
            " / ".join(f"{value:.3f}" for value in PUBLISHED.get((name, at), ())),
        ]
        for name in names
        if (name, at) in results
    ]
    return _table([*_HEADINGS, "In the paper"], rows)


def _models(bench: Bench, results: Results) -> str:
    rows = []
    for path in filter(None, dict.fromkeys(bench.methods.model(name, at.home) for name, at in results)):
        training = open_controller(path).about["training"]
        figures = [training[key] or "one a route" for key in ("phi", "routes", "buildings", "updates", "batch")]
        rows.append([path.stem, "shipped" if path.parent == SHIPPED else path.parent, *figures])
    return _table(["Model", "From", "φ", "Routes", "Buildings", "Updates", "Episodes an update"], rows)


def _describe(at: Conditions) -> str:
    hugging = f", {at.hug_m} m from obstacles" if at.hug_m else ""
    task = "homing" if at.home else "following"
    return f"{task}, noise {at.noise}, {at.steps} actions, {at.objects:.0%} of objects{hugging}"


def _interval(figure: Figure) -> str:
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**figure)


def _text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", line("th", headings), *(line("td", row) for row in rows), "</table>"])


def _picture(png: bytes, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
