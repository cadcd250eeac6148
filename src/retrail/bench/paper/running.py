"""Running cells over the cores. Cells that share a route run together, so that it is drawn and encoded once."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from retrail.bench.paper.experiments import Cell
from retrail.bench.paper.methods import OPEN_LOOP, RECONSTRUCTION, RETRAIL, SERVOING, TEACHER, Methods
from retrail.bench.policies import is_own_policy, policy_fingerprint
from retrail.bench.route import report as route_report
from retrail.bench.route.paper import building_seed
from retrail.bench.route.worlds import world
from retrail.bench.sweep import REPORTED_SEEDS, Record, fingerprint, sweep
from retrail.core.errors import BadInput
from retrail.sim.buildings import TUNING_SEEDS
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import NOISE, Conditions, Trial, draw_trial
from retrail.sim.scene import Scene
from retrail.sim.worlds import open_world
from retrail.train.rpf.designs import DESIGNS
from retrail.train.rpf.features import ENCODER_FILE

MOST_TRIALS = 100_000
_FAST, _SLOW = (OPEN_LOOP, TEACHER, *DESIGNS), (SERVOING, RECONSTRUCTION)
_CODE = (
    *("core/*.py", "sim/*.py", "route/four_actions.py", "train/rpf/features.py"),
    *(f"bench/paper/{name}.py" for name in ("methods", "learned", "servoing", "reconstruction", "running")),
)

Results = dict[Cell, list[Record]]


@dataclass(frozen=True)
class SceneFile:
    path: Path
    up: str | None = None
    scale: float = 1.0


@lru_cache(maxsize=1)
def _opened(file: SceneFile) -> tuple[Scene, Roadmap]:
    scene = open_world(file.path, up=file.up, scale=file.scale)
    return scene, Roadmap(scene.plan)


@dataclass(frozen=True)
class Bench:
    """Trials are in generated buildings unless there is a `scene`. Each `seed` gives other trials."""

    methods: Methods
    scene: SceneFile | None = None
    seed: int = 0
    tuning: bool = False

    def check(self, cells: list[Cell]) -> None:
        if self.scene:
            _opened(self.scene)
            if any(conditions.objects != 1 for _, conditions in cells):
                raise BadInput("Only generated buildings have objects to add and remove. Leave out --scene.")
        for name, home in dict.fromkeys((name, conditions.home) for name, conditions in cells):
            self.methods.check(name, home)

    def seeds(self, count: int) -> range:
        pool = TUNING_SEEDS if self.tuning else REPORTED_SEEDS
        return pool[self.seed * 50_035 % (len(pool) - MOST_TRIALS) :][:count]

    def trial(self, conditions: Conditions, seed: int) -> Trial:
        place = _opened(self.scene) if self.scene else world("generated", building_seed(seed), 12, None)
        return draw_trial(*place, conditions, seed)

    def run(self, cells: dict[Cell, int], journals: Path | None, workers: int | None) -> Iterator[tuple[Cell, Record]]:
        """Trials that are already under `journals` are not run again."""
        groups = defaultdict[object, list[Cell]](list)
        for (name, conditions), count in cells.items():
            groups["" if name in _FAST else name, _route_of(conditions), count].append((name, conditions))
        for group in groups.values():
            journal = journals and journals / f"{self._fingerprint(group)}.jsonl"
            seeds = self.seeds(cells[group[0]])
            brief = len(seeds) * len(group) < 100 and group[0][0] not in _SLOW  # workers take seconds to start
            for record in sweep(partial(self._scores, group), seeds, journal, workers or (1 if brief else None)):
                for cell, score in zip(group, record["scores"], strict=True):
                    yield cell, {"seed": record["seed"], **score}

    def _scores(self, group: list[Cell], seed: int) -> Record:
        route = self.trial(_route_of(group[0][1]), seed)
        trials = {each: route.under(each.noise, each.objects) for each in {conditions for _, conditions in group}}
        attempts = (self.methods.attempt(name, trials[conditions]) for name, conditions in group)
        return {"scores": [attempt.score() | {"actions": attempt.steps} for attempt in attempts]}

    def _fingerprint(self, group: list[Cell]) -> str:
        """Of the cells, and of the code, models and scene that they use, so that only these very trials are resumed."""
        files, facts = list[Path](), [repr(group)]
        for name, home in dict.fromkeys((name, conditions.home) for name, conditions in group):
            if model := self.methods.model(name, home):
                files += [model, *model.parent.glob(ENCODER_FILE)]
            elif name == RETRAIL:
                facts.append(route_report.fingerprint())
            elif is_own_policy(name):
                facts.append(policy_fingerprint(name, "act"))
        if self.scene:
            scene = _opened(self.scene)[0]
            facts += [hashlib.sha256(values.tobytes()).hexdigest() for values in (scene.corners, scene.atlas.texels)]
        return fingerprint(_CODE, files, facts)


def _route_of(conditions: Conditions) -> Conditions:
    return replace(conditions, noise=NOISE, objects=1.0)
