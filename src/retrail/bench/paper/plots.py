"""The paper's figures 3 to 5, as PNG."""

import io
from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from retrail.bench.paper.experiments import FOLLOW, HOME, OBJECTS, Sweep
from retrail.bench.paper.methods import NAMES, OPEN_LOOP, RETRAIL, RPF, TEACHER, title_of
from retrail.bench.paper.running import Bench, Results
from retrail.bench.route.paper import paper_figures
from retrail.route.four_actions import STRIDE_M
from retrail.sim.retracing import Trial
from retrail.sim.top_view import TopView

METRICS = {"success": "Success rate", "spl": "SPL", "distance": "Median normalised distance"}
SCENARIOS = {"Following": FOLLOW, "Homing, with odometry": HOME, "180% of objects": OBJECTS.points[-1]}
ROLLOUTS = 5
_COLOURS = {RPF: "#d62728", OPEN_LOOP: "#1f77b4", RETRAIL: "#111111", TEACHER: "#aaaaaa"}
_OTHER_COLOURS = ("#2ca02c", "#ff7f0e", "#9467bd", "#8c564b", "#17becf", "#e377c2", "#bcbd22")


def sweep_plot(results: Results, names: Sequence[str], sweeps: Sequence[Sweep], metrics: Sequence[str]) -> bytes:
    """A row for each metric and a column for each sweep. Bars are 95% intervals; the base setting is dotted."""
    figure = Figure((3.1 * len(sweeps), 2.5 * len(metrics) + 0.8), layout="constrained")
    grid, lines = figure.subplots(len(metrics), len(sweeps), sharex="col", sharey="row", squeeze=False), {}
    others = [name for name in names if name not in _COLOURS]
    colours = {name: _OTHER_COLOURS[n % len(_OTHER_COLOURS)] for n, name in enumerate(others)} | _COLOURS
    for column, sweep in zip(grid.T, sweeps, strict=True):
        for place, name in enumerate(names):
            ran = {x: paper_figures(results[name, at]) for x, at in enumerate(sweep.points) if (name, at) in results}
            for axes, metric in zip(column if ran else [], metrics, strict=False):
                value, low, high = np.array([[f[metric][k] for f in ran.values()] for k in ("value", "low", "high")])
                places, bars = np.array([*ran]) + 0.03 * (place - len(names) / 2), np.abs([value - low, high - value])
                style = {
                    "linestyle": "-" if len(ran) == len(sweep.points) else "--",
                    "marker": "o" if name in NAMES else "D",
                }
                lines[name] = axes.errorbar(places, value, bars, color=colours[name], ms=3, elinewidth=0.5, **style)
        for axes in column:
            axes.axvline(sweep.points.index(sweep.base), color="grey", linestyle=":")
        column[-1].set_xticks(range(len(sweep.values)), ["any" if v is None else f"{v:g}" for v in sweep.values])
        column[-1].set_xlabel(sweep.title + f"\n(red is {title_of(RPF, True)})" * sweep.base.home)
    for axes, metric in zip(grid[:, 0], metrics, strict=True):
        axes.set_ylabel(METRICS[metric])
        if metric != "distance":
            axes.set_ylim(-0.03, 1.03)
        else:  # from a hundredth of the way to several times it
            axes.set_yscale("symlog", linthresh=0.02, linscale=0.3)
            axes.set_ylim(bottom=-0.003)
            axes.yaxis.set_major_formatter("{x:g}")
    with matplotlib.rc_context({"text.parse_math": False}):
        figure.legend([*lines.values()], [*lines], loc="outside upper center", ncols=5, frameon=False)
    return _png(figure)


def top_views(bench: Bench, results: Results) -> bytes:
    """For each scenario, RPF's first success and its worst trial, driven again with other draws of the noise."""
    scenarios = {title: conditions for title, conditions in SCENARIOS.items() if (RPF, conditions) in results}
    figure = Figure((4.2 * len(scenarios), 7.6), layout="constrained")
    for column, title in zip(figure.subplots(2, len(scenarios), squeeze=False).T, scenarios, strict=True):
        records = results[RPF, scenarios[title]]
        first = max(records, key=lambda record: record["success"])
        worst = max(records, key=lambda record: (not record["success"], record["distance"]))
        for axes, record in zip(column, (first, worst), strict=True):
            axes.imshow(_rollouts(bench, bench.trial(scenarios[title], record["seed"])))
            outcome = "failure" if not record["success"] else "success" if record is first else "worst success"
            axes.set_title(f"{title}: {outcome} (trial {record['seed']})", fontsize=10)
            axes.set_axis_off()
    return _png(figure)


def _rollouts(bench: Bench, trial: Trial) -> np.ndarray:
    again = [trial, *(replace(trial, rng=np.random.default_rng([trial.seed, n])) for n in range(1, ROLLOUTS))]
    tracks = {name: [np.array(bench.methods.attempt(name, each).track) for each in again] for name in (OPEN_LOOP, RPF)}
    points, size = np.vstack([trial.path, *tracks[RPF], *tracks[OPEN_LOOP]]), (560, 480)
    view = TopView(trial.driven_in.plan, points, size)
    image = view.background.copy()
    image[np.any(image < TopView(trial.shown_in.plan, points, size).background, axis=2)] = (235, 170, 70)
    view.line(image, trial.path, (90, 200, 110), 7)
    view.disc(image, trial.path[-1], 2 * STRIDE_M, (40, 150, 70), 2)
    for name, colour in ((OPEN_LOOP, (31, 119, 180)), (RPF, (214, 39, 40))):
        for number, track in enumerate(tracks[name]):
            view.line(image, track, colour, 1 if number else 3)
            view.disc(image, track[-1], 0.07, colour)
    return image


def _png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=100)
    return file.getvalue()
