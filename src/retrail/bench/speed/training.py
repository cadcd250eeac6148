"""Short runs of `retrail train matcher` from nothing, judged by the paper's protocol; also under `torchrun`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from retrail.bench.speed.inputs import Inputs
from retrail.bench.speed.processes import RETRAIL, Run, run, under_torchrun
from retrail.bench.statistics import Figure, bootstrapped

STEPS, TRIALS = 200, 100
FOLLOW, HOME = "paper-follow", "paper-home"


@dataclass(frozen=True)
class Judged:
    training: Run
    matcher: Path
    scores: dict[str, Figure]
    trials: list[str]

    @property
    def figures(self) -> dict[str, Figure]:
        training = self.training
        values = {"cpu_s": training.cpu_s, "wall_s": training.wall_s, "peak_mb": training.peak_mb}
        values |= {f"waited_{stage}": share for stage, share in training.json["waited_for_data"].items()}
        figures = {name: bootstrapped([value]) for name, value in values.items()} | self.scores
        return {f"{self.matcher.stem}_{name}": figure for name, figure in figures.items()}


def training_figures(inputs: Inputs) -> dict[str, Figure]:
    return _two_stages(inputs.scratch, 1)


def scale_figures(inputs: Inputs) -> dict[str, Figure]:
    """Two processes are judged when they have seen as many views as one, and when they have made as many updates."""
    alone = _trained(inputs.scratch, 1, STEPS, (FOLLOW, HOME))
    figures = alone.figures | _two_stages(inputs.scratch, 2)
    _, dealt_out = _swept(inputs.scratch / "dealt_out", under_torchrun(2), alone.matcher, (FOLLOW,))
    return figures | {
        "sweep_trials": bootstrapped([len(dealt_out)]),
        "sweep_trials_identical": bootstrapped([len(set(dealt_out) & set(alone.trials))]),
    }


def _two_stages(folder: Path, processes: int) -> dict[str, Figure]:
    """Homing is learned later, so it is judged again after a second run, which resumes the first and is as long."""
    first = _trained(folder, processes, STEPS // processes, (FOLLOW, HOME))
    return first.figures | _trained(folder, processes, 2 * STEPS // processes, (HOME,)).figures


@cache
def _trained(folder: Path, processes: int, steps: int, rows: tuple[str, ...]) -> Judged:
    matcher, launcher = folder / f"{processes}x{steps}.onnx", under_torchrun(processes) if processes > 1 else RETRAIL
    options = "-o", matcher, "--checkpoint", folder / f"{processes}.checkpoint", "--steps", steps, "--json"
    training = run(*launcher, "train", "matcher", *options)
    return Judged(training, matcher, *_swept(matcher.with_suffix(""), RETRAIL, matcher, rows))


def _swept(
    folder: Path, launcher: tuple[object, ...], matcher: Path, rows: tuple[str, ...]
) -> tuple[dict[str, Figure], list[str]]:
    """Each row's scores, and each trial's line in the journal."""
    options = *(f"--row={row}" for row in rows), "--trials", TRIALS, "--folder", folder, "--json"
    figures = run(*launcher, "bench", "route", *options, environment={"RETRAIL_MATCHER": matcher}).json
    trials = [line for journal in folder.glob("*/*.jsonl") for line in journal.read_text().splitlines()]
    return {f"{row}_{measure}": figures[row][measure] for row in rows for measure in ("success", "spl")}, trials
