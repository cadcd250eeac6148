"""Keeping to a lane."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from retrail.core.pilot import Command
from retrail.sim.envs.base import CameraEnv, Info, sticks
from retrail.sim.lane.demonstration import CAR, ROBOT
from retrail.sim.render import Light
from retrail.sim.robot import Flaws, SimRobot


class LaneEnv(CameraEnv):
    """The action is a turn, with 1 for full left, at a fixed speed. An episode is one lap, unless the lane is left.

    The reward is 1 for a step along the centre line, and falls to 0 at the edge. `car` is a racing car, not a robot.
    """

    def __init__(self, car: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self._body, self._dt_s = CAR if car else ROBOT, 1 / self.metadata["render_fps"]
        self.action_space, self.observation_space = spaces.Box(-1, 1, (1,), np.float32), self.picture_space

    def _begin(self, world: int, seed: int) -> tuple[Any, Info]:
        body, rng = self._body, self.np_random
        self._track = track = body.track(world)
        start = track.pose_at(rng.uniform(0, track.length_m), *rng.uniform(-0.3, 0.3, 2) * (track.half_width_m, 1))
        flaws, light = Flaws(delay_s=body.delay_s, noise=2), Light.random(rng)
        self._robot = SimRobot(track.scene, start, body.camera, body.vehicle, flaws, light, self.size, seed)
        self._along_m, self._gone_m = track.locate(start)[0], 0.0
        return self._show(self._robot.frame().image), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        body, track, robot = self._body, self._track, self._robot
        robot.advance(Command(body.speed, yaw_rate=sticks(action, 1)[0] * body.full_turn), self._dt_s)
        along_m, left_m = track.locate(robot.pose)
        gained_m, offset = math.remainder(along_m - self._along_m, track.length_m), left_m / track.half_width_m
        self._along_m, self._gone_m = along_m, self._gone_m + gained_m
        departed = robot.touched or abs(offset) > 1
        success = self._gone_m >= track.length_m and not departed
        late = robot.time_s > 2 * track.length_m / body.speed
        reward = gained_m / (body.speed * self._dt_s) * max(1 - abs(offset), 0)
        info = {"offset": offset, "lap_share": self._gone_m / track.length_m, "success": success}
        return self._show(robot.frame().image), reward, departed or success, late, info
