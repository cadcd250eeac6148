"""Our pilot under the protocol of Kumar et al."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrail.bench.route.worlds import world
from retrail.bench.statistics import Figure, bootstrapped, rate
from retrail.bench.sweep import Record
from retrail.core.frame import Frame
from retrail.route.four_actions import FourActionPilot
from retrail.route.teaching import teach
from retrail.sim.four_actions import ACTIONS
from retrail.sim.retracing import CAMERA, VEHICLE, Attempt, Conditions, Demonstration, draw_trial, open_loop

TRIALS_PER_BUILDING = 5


def building_seed(trial_seed: int) -> int:
    return trial_seed // TRIALS_PER_BUILDING * TRIALS_PER_BUILDING


class RetrailPolicy:
    """The route pilot, taught from a demonstration. Its poses are what the paper's agent knows from the actions."""

    def __init__(self, demonstration: Demonstration) -> None:
        shown = enumerate(zip(demonstration.pictures, demonstration.poses, strict=True))
        route = teach([Frame(picture, step, tuple(pose)) for step, (picture, pose) in shown], CAMERA)
        self._pilot = FourActionPilot(route, CAMERA, VEHICLE, demonstration.home)

    def act(self, image: np.ndarray) -> int:
        return ACTIONS.index(self._pilot.act(image))


@dataclass(frozen=True)
class PaperRow:
    world: str
    home: bool
    trials: int = 500

    def trial(self, data: Path | None, failures: Path | None, seed: int) -> Record:
        trial = draw_trial(*world(self.world, building_seed(seed), 12, data), Conditions(self.home), seed)
        policy = RetrailPolicy(trial.demonstration())
        ours = Attempt(trial).run(lambda attempt: policy.act(attempt.picture())).score()
        return ours | {"open_loop": Attempt(trial).run(open_loop).score()["success"]}

    def figures(self, records: list[Record]) -> dict[str, Figure]:
        return paper_figures(records) | {"open_loop": rate([record["open_loop"] for record in records])}


def paper_figures(records: list[Record]) -> dict[str, Figure]:
    return {
        "success": rate([record["success"] for record in records]),
        "near_at_the_end": rate([record["near"] for record in records]),
        "spl": bootstrapped([record["spl"] for record in records]),
        "distance": bootstrapped([record["distance"] for record in records], np.median),
    }
