"""Training methods side by side, on the same episodes and the same batches."""

import json
from collections import deque
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from retrail.core.errors import BadInput
from retrail.core.files import atomic_path
from retrail.sim.buildings import TRAINING_SEEDS, building
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import PICTURE_SIZE, Conditions, draw_trial
from retrail.sim.scene import Scene
from retrail.train.rpf.designs import DESIGNS, Budget
from retrail.train.rpf.episodes import RUNS, Route, batch_of, driven_route
from retrail.train.rpf.features import PIXEL_SIZE, Encoder
from retrail.train.rpf.networks import Controller, controller
from retrail.train.trainer import Losses, Report, Trainer, best_device, mixed_precision

TEACHER_SHARE = 1 / 2  # of the routes; the learners take turns at driving the rest
LEARNERS_DRIVE = (0.15, 0.85)  # between these shares of the updates
KEPT_ROUTES, KEPT_PIXEL_ROUTES = 20_000, 100  # a few gigabytes


@dataclass(frozen=True)
class Course:
    """One training run. With no `encoder`, φ is the paper's own, from pixels."""

    names: tuple[str, ...]
    budget: Budget
    buildings: int | None
    seed: int
    encoder: Path | None

    def summary(self) -> dict[str, object]:
        phi = "frozen" if self.encoder else "pixels"
        return {"phi": phi, **asdict(self.budget), "buildings": self.buildings, "seed": self.seed, "with": self.names}


def train(course: Course, progress: Path, report: Report) -> dict[str, Controller]:
    """Episodes and weights are saved under `progress`, and a run that was interrupted goes on from there."""
    _claim(progress, course)
    torch.manual_seed(course.seed)
    device, pixels, budget = best_device(), course.encoder is None, course.budget
    learners = {name: controller(DESIGNS[name], pixels).to(device) for name in course.names}
    trainer = Trainer(nn.ModuleDict(learners), budget.updates, 3e-4 if pixels else 3e-3, progress / "checkpoint")
    replay, rng = _Replay(course, progress, [*learners.values()]), np.random.default_rng([course.seed, trainer.step])

    def losses() -> Losses:
        wanted = budget.routes * np.interp(trainer.step / budget.updates, LEARNERS_DRIVE, (TEACHER_SHARE, 1))
        while replay.made < max(round(wanted), 1):
            replay.add_route()
            report(trainer.step, {"routes": replay.made})
        batch = {name: values.to(device) for name, values in batch_of(replay.routes, budget.batch, rng).items()}
        with mixed_precision(device) if pixels else torch.autocast(device.type, enabled=False):
            return {f"{name} {kind}": loss for name in learners for kind, loss in learners[name].losses(batch).items()}

    trainer.run(losses, report)
    return {name: learner.cpu().eval() for name, learner in learners.items()}


def _claim(progress: Path, course: Course) -> None:
    record, settings = progress / "settings.json", json.dumps(course.summary())
    if record.exists() and record.read_text() != settings:
        raise BadInput(f"{progress} holds a run with other settings. Move it away, or choose another output folder.")
    progress.mkdir(parents=True, exist_ok=True)
    with atomic_path(record) as draft:
        draft.write_text(settings)


class _Replay:
    def __init__(self, course: Course, folder: Path, learners: list[Controller]) -> None:
        self._course, self._folder, self._learners = course, folder, learners
        self._encoder = course.encoder and Encoder(course.encoder)
        self._kept = KEPT_ROUTES if course.encoder else KEPT_PIXEL_ROUTES
        saved = sorted(folder.glob("route-*.npz"))
        self.routes = deque[Route]((dict(np.load(path)) for path in saved), self._kept)
        self.made = int(saved[-1].stem.split("-")[1]) + 1 if saved else 0

    def add_route(self) -> None:
        course, number = self._course, self.made
        first = course.seed * 100_003
        scene, roadmap = _building(TRAINING_SEEDS[(first + number % (course.buildings or number + 1)) % 1_000_000])
        seed = TRAINING_SEEDS[0] + first + number
        trial = draw_trial(scene, roadmap, Conditions(), seed, screened=False)
        taught = number < course.budget.routes * TEACHER_SHARE
        drivers = [None if taught else self._learners[(number * RUNS + n) % len(self._learners)] for n in range(RUNS)]
        size = PICTURE_SIZE if self._encoder else PIXEL_SIZE
        self.routes.append(driven_route(trial, size, self._sight, drivers, np.random.default_rng(seed)))
        with atomic_path(self._path(number)) as draft:
            np.savez(draft, **self.routes[-1])  # type: ignore[arg-type]
        self._path(number - self._kept).unlink(missing_ok=True)
        self.made += 1

    def _sight(self, image: np.ndarray) -> np.ndarray:
        return self._encoder(image).astype(np.float16) if self._encoder else image

    def _path(self, number: int) -> Path:
        return self._folder / f"route-{number:08}.npz"


@lru_cache(maxsize=8)
def _building(seed: int) -> tuple[Scene, Roadmap]:
    scene = building(seed)
    return scene, Roadmap(scene.plan)
