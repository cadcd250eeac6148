"""Every method by name, and how each makes an attempt at a trial."""

import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrail.bench.paper.learned import LearnedPolicy, open_controller, open_encoder, picture_size_of
from retrail.bench.paper.servoing import servo
from retrail.bench.policies import is_own_policy, make_policy, policy_class
from retrail.bench.route.paper import RetrailPolicy
from retrail.core.errors import BadInput, require_extra
from retrail.sim.four_actions import ACTIONS
from retrail.sim.good_actions import Teacher
from retrail.sim.retracing import CAMERA, PICTURE_SIZE, VEHICLE, Attempt, Trial, open_loop
from retrail.train.rpf.designs import DESIGNS
from retrail.train.rpf.features import ENCODER_FILE, SHIPPED

OPEN_LOOP, SERVOING, RECONSTRUCTION, RETRAIL = "open-loop", "visual-servoing", "reconstruction", "retrail"
RPF, NO_MEMORY, TEACHER = "rpf", "rpf-no-memory", "teacher"
NAMES = (OPEN_LOOP, SERVOING, RECONSTRUCTION, *DESIGNS, RETRAIL, TEACHER)
RPF_HOMING = "rpf-synthesis-odometry"  # the model that `rpf` homes with
LARGEST_SIDE_PX = 2048


@dataclass(frozen=True)
class Methods:
    """A model in the folder `models` takes the place of the shipped one of that name."""

    models: Path | None = None

    def model(self, name: str, home: bool) -> Path | None:
        if name not in DESIGNS:
            return None
        file = f"{RPF_HOMING if home and name == RPF else name}.onnx"
        return self.models / file if self.models and (self.models / file).exists() else SHIPPED / file

    def check(self, name: str, home: bool) -> None:
        """Refuse, before any long work, a method that cannot run."""
        if self.models and not any((self.models / f"{known}.onnx").exists() for known in DESIGNS):
            raise BadInput(f"{self.models} holds no RPF models. Give a folder that `retrail train rpf` wrote.")
        if is_own_policy(name):
            _own_size(name)
        elif name not in NAMES:
            raise BadInput(f"There is no method {name!r}. Give module:Class for your own, or: {', '.join(NAMES)}.")
        elif not can_do(name, home):
            others = ", ".join(other for other in NAMES if can_do(other, home))
            raise BadInput(f"{name} is not made for {'homing' if home else 'following'}. These are: {others}.")
        elif name == RECONSTRUCTION:
            require_extra("bench", "pycolmap")
        elif (model := self.model(name, home)) and not open_controller(model).about["pixels"]:
            open_encoder(model.with_name(ENCODER_FILE))

    def attempt(self, name: str, trial: Trial) -> Attempt:
        if name == OPEN_LOOP:
            return Attempt(trial).run(open_loop)
        if name == TEACHER:
            return _taught(trial)
        if name == SERVOING:
            return servo(trial)
        if name == RECONSTRUCTION:
            from retrail.bench.paper.reconstruction import localise_and_plan

            return localise_and_plan(trial)
        policy, size = self._policy(name, trial)
        return Attempt(trial, size).run(lambda attempt: _action(name, policy.act(attempt.picture())))

    def _policy(self, name: str, trial: Trial) -> tuple[Any, tuple[int, int]]:
        """These are given the demonstration and the pictures, and nothing else of the trial."""
        if model := self.model(name, trial.conditions.home):
            return LearnedPolicy(model, trial.demonstration(size := picture_size_of(model))), size
        if name == RETRAIL:
            return RetrailPolicy(trial.demonstration()), PICTURE_SIZE
        demonstration = trial.demonstration(size := _own_size(name))
        return make_policy(name, "act", demonstration=demonstration, camera=CAMERA, vehicle=VEHICLE), size


def title_of(name: str, home: bool) -> str:
    """What tables and plots call a method."""
    return f"{RPF} + odometry" if home and name == RPF else name


def can_do(name: str, home: bool) -> bool:
    if name in DESIGNS and name != RPF:
        return DESIGNS[name].memory != ("views" if home else "synthesised")
    return not (home and name == SERVOING)


def _taught(trial: Trial) -> Attempt:
    teacher = Teacher(trial)

    def choose(attempt: Attempt) -> int:
        teacher.watch(attempt.robot.pose)
        return teacher.best_action(attempt.robot.pose)

    return Attempt(trial).run(choose)


def _own_size(name: str) -> tuple[int, int]:
    size = getattr(policy_class(name, "act"), "picture_size", PICTURE_SIZE)
    sides = [*size] if isinstance(size, tuple | list) else []
    if len(sides) != 2 or not all(isinstance(side, int) and 16 <= side <= LARGEST_SIDE_PX for side in sides):
        raise BadInput(f"{name}'s picture_size is {size!r}. Give (width, height), each from 16 to {LARGEST_SIDE_PX}.")
    return sides[0], sides[1]


def _action(name: str, answer: Any) -> int:
    try:
        return range(len(ACTIONS)).index(operator.index(answer))
    except (TypeError, ValueError):
        raise BadInput(f"{name} answered {answer!r}. act() returns 0 stay, 1 forward, 2 left or 3 right.") from None
