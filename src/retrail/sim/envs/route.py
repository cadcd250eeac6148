"""Retracing a route under the protocol of Kumar et al."""

from typing import Any

import numpy as np
from gymnasium import spaces

from retrail.core.errors import BadInput
from retrail.sim.buildings import building
from retrail.sim.envs.base import CameraEnv, Info
from retrail.sim.four_actions import ACTIONS
from retrail.sim.good_actions import Teacher
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import NOISE, ROUTE_STEPS, Attempt, Conditions, draw_trial

SUCCESS_REWARD = 10.0


class RouteEnv(CameraEnv):
    """The reward is the metres gained towards the goal, and 10 for stopping near it.

    Each observation holds the demonstration too. `info["good_actions"]` is the teacher's label for it.
    """

    def __init__(
        self,
        home: bool = False,
        noise: float = NOISE,
        steps: int = ROUTE_STEPS,
        hug_m: float | None = None,
        objects: float = 1.0,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self._conditions = Conditions(home, noise, steps, hug_m, objects)
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.observation_space = spaces.Dict(
            image=self.picture_space,
            shown=spaces.Box(0, 255, (steps + 1, *self.picture_space.shape), np.uint8),
            actions=spaces.MultiDiscrete([len(ACTIONS)] * (steps + 1)),
        )

    def _begin(self, world: int, seed: int) -> tuple[Any, Info]:
        scene = building(world)
        trial = draw_trial(scene, Roadmap(scene.plan), self._conditions, seed)
        self._attempt, self._teacher, self._shown = (
            Attempt(trial, self.size),
            Teacher(trial),
            trial.demonstration(self.size),
        )
        self._left_m = trial.roadmap.geodesic_m(trial.path[0], trial.path[-1])
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self.action_space.contains(action):
            raise BadInput(f"The action is {action!r}. Give 0 to stay, 1 for forward, 2 for left or 3 for right.")
        attempt, before_m = self._attempt, self._left_m
        attempt.do(int(action))
        self._left_m = attempt.trial.roadmap.geodesic_m(attempt.robot.pose, attempt.trial.path[-1])
        observation, info = self._observe()
        info |= attempt.score() if attempt.over else {}
        reward = before_m - self._left_m + SUCCESS_REWARD * info.get("success", False)
        return observation, reward, attempt.stayed, attempt.over and not attempt.stayed, info

    def _observe(self) -> tuple[Any, Info]:
        self._teacher.watch(pose := self._attempt.robot.pose)
        shown = {"shown": self._shown.pictures.copy(), "actions": self._shown.actions.copy()}
        return {"image": self._show(self._attempt.picture()), **shown}, {
            "good_actions": self._teacher.good_actions(pose)
        }
