"""Each ordering that the paper claims, as a difference between cells on the trials that they share."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from retrail.bench.paper import experiments as the
from retrail.bench.paper.experiments import FOLLOW, HOME, Cell, Sweep
from retrail.bench.paper.methods import NO_MEMORY, OPEN_LOOP, RECONSTRUCTION, RPF, SERVOING
from retrail.bench.paper.running import Results
from retrail.bench.statistics import Figure, bootstrapped
from retrail.sim.retracing import Conditions

ENOUGH_TRIALS = 20  # a bootstrap of fewer values, or of equal ones, says nothing


@dataclass(frozen=True)
class Claim:
    """The mean of `metric` is greater over the cells `more` than over `less`; or the two are `within` so much."""

    text: str
    more: list[Cell]
    less: list[Cell]
    metric: str = "success"
    within: float | None = None


class Finding(TypedDict):
    claim: str
    metric: str
    difference: Figure
    holds: bool
    clear: bool  # whether there are enough trials, and the whole 95% interval says the same


def _beats(text: str, better: str, worse: str, conditions: Conditions = FOLLOW, metric: str = "success") -> Claim:
    more, less = (worse, better) if metric == "distance" else (better, worse)
    return Claim(text, [(more, conditions)], [(less, conditions)], metric)


def _beats_throughout(text: str, worse: str) -> Claim:
    points = dict.fromkeys(point for sweep in (the.NOISE, the.CLOSENESS, the.LENGTH) for point in sweep.points)
    return Claim(f"{text}, over the sweeps", [(RPF, point) for point in points], [(worse, point) for point in points])


def _loses_less(text: str, steadier: str, other: str, easy: Conditions, hard: Conditions) -> Claim:
    return Claim(text, [(steadier, hard), (other, easy)], [(steadier, easy), (other, hard)])


def _with_noise(text: str, name: str, sweep: Sweep) -> Claim:
    return _loses_less(text, name, OPEN_LOOP, sweep.points[0], sweep.points[-1])


_FEWER, _MORE = the.OBJECTS.points[0], the.OBJECTS.points[-1]
CLAIMS = [
    _beats("Following: visual servoing beats open loop", SERVOING, OPEN_LOOP),
    _beats("Following: reconstruction beats visual servoing", RECONSTRUCTION, SERVOING),
    _beats("Following: RPF without visual memory beats visual servoing", NO_MEMORY, SERVOING),
    _beats("Following: reconstruction beats RPF without visual memory", RECONSTRUCTION, NO_MEMORY),
    _beats("Following: RPF beats reconstruction", RPF, RECONSTRUCTION),
    _beats("Following: RPF ends nearer than reconstruction", RPF, RECONSTRUCTION, metric="distance"),
    _beats("Following: reconstruction has a better SPL than RPF", RECONSTRUCTION, RPF, metric="spl"),
    _beats("Following: RPF without visual memory beats open loop", NO_MEMORY, OPEN_LOOP),
    _beats("Following: visual memory helps", RPF, NO_MEMORY),
    _beats("Homing: reconstruction is worse than open loop", OPEN_LOOP, RECONSTRUCTION, HOME, "distance"),
    _beats("Homing: RPF as published beats open loop", the.SYNTHESIS, OPEN_LOOP, HOME),
    _beats("Homing: synthesised features help, as published", the.SYNTHESIS, NO_MEMORY, HOME),
    _beats("Homing: synthesised features help, with odometry", RPF, the.NO_MEMORY_ODOMETRY, HOME),
    Claim("RPF as published homes as well as it follows", [(the.SYNTHESIS, HOME)], [(RPF, FOLLOW)], within=0.05),
    Claim("Without visual memory, homing is like following", [(NO_MEMORY, HOME)], [(NO_MEMORY, FOLLOW)], within=0.05),
    _with_noise("Noise harms RPF less than open loop, following", RPF, the.NOISE),
    _with_noise("Noise harms RPF as published less than open loop, homing", the.SYNTHESIS, the.HOMING_NOISE),
    _loses_less(
        "Near obstacles harm RPF less than reconstruction", RPF, RECONSTRUCTION, FOLLOW, the.CLOSENESS.points[-1]
    ),
    Claim("RPF copes with routes three times as long", [(RPF, the.LENGTH.points[-1])], [(RPF, FOLLOW)], within=0.25),
    Claim("RPF copes with objects removed or added", [(RPF, _FEWER), (RPF, _MORE)], [(RPF, FOLLOW)] * 2, within=0.15),
    _loses_less("Removing objects harms RPF less than reconstruction", RPF, RECONSTRUCTION, FOLLOW, _FEWER),
    _loses_less("Adding objects harms RPF less than reconstruction", RPF, RECONSTRUCTION, FOLLOW, _MORE),
    _beats_throughout("RPF beats trained nearest neighbour", "nearest-neighbour"),
    _beats_throughout("RPF beats a plain GRU", "gru"),
    _beats_throughout("Recurrence helps", "rpf-no-recurrence"),
    _beats_throughout("A learned increment beats a constant one", "rpf-constant-increment"),
    _beats_throughout("1 + tanh(b) beats 1 + 5 tanh(b)", "rpf-wide-increment"),
    _beats_throughout("1 + tanh(b) beats exp(b)", "rpf-unbounded-increment"),
    _beats("Many training buildings beat few", *the.BUILDINGS[::-1]),
]


def findings(results: Results) -> list[Finding]:
    """Of the claims whose cells were all run."""
    return [judge(claim, results) for claim in CLAIMS if all(cell in results for cell in claim.more + claim.less)]


def judge(claim: Claim, results: Results) -> Finding:
    count = min(len(results[cell]) for cell in claim.more + claim.less)

    def means(cells: list[Cell]) -> np.ndarray:
        trials = [sorted(results[cell], key=lambda record: record["seed"])[:count] for cell in cells]
        return np.mean([[record[claim.metric] for record in records] for records in trials], axis=0)

    gaps = np.round(means(claim.more) - means(claim.less), 9)
    difference = bootstrapped(gaps)
    ends = np.array([difference["value"], difference["low"], difference["high"]])
    agree = ends > 1e-6 if claim.within is None else np.abs(ends) <= claim.within
    clear = bool(np.all(agree == agree[0]) and count >= ENOUGH_TRIALS and np.ptp(gaps) > 0)
    return Finding(claim=claim.text, metric=claim.metric, difference=difference, holds=bool(agree[0]), clear=clear)


def verdict(finding: Finding) -> str:
    return ("holds" if finding["holds"] else "does not hold") + ("" if finding["clear"] else ", within chance")
