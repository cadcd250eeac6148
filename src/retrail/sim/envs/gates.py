"""Flying a quadrotor through a course of gates."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from retrail.core.pilot import Command
from retrail.flight.gate import HALF_OPENING_M
from retrail.sim.envs.base import CameraEnv, Info, sticks
from retrail.sim.flight.courses import GATE_CAMERA, GATES, RACER, SECONDS_PER_GATE, expert_shares, gate_course
from retrail.sim.flight.drone import Airframe, SimDrone

GATE_REWARD = 5.0


class GatesEnv(CameraEnv):
    """The action is (vx, vy, vz, yaw rate) as shares of the limits. `info["expert"]` is the expert's.

    The reward is the metres gained towards the next gate, and 5 for passing it. A crash or a miss ends the episode.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.action_space, self.observation_space = spaces.Box(-1, 1, (4,), np.float32), self.picture_space

    def _begin(self, world: int, seed: int) -> tuple[Any, Info]:
        self._course, airframe = gate_course(world), Airframe.random(self.np_random)
        self._drone = SimDrone(self._course, (0, 0, 1.5, 0), GATE_CAMERA, RACER, airframe, size=self.size, seed=seed)
        self._passed, self._passed_at_s = 0, 0.0
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        drone, (vx, vy, vz, turn), speed = self._drone, sticks(action, 4), RACER.max_speed
        centre = self._course.gates[self._next, :3]
        before_m = math.dist(drone.position, centre)
        command = Command(vx * speed, vy * speed, vz * speed, turn * RACER.max_yaw_rate)
        drone.advance(command, 1 / self.metadata["render_fps"])
        gate = self._course.seen_from(drone, self._next)
        cos, sin = math.cos(gate.facing), math.sin(gate.facing)
        beyond = gate.x * cos + gate.y * sin <= 0
        through = beyond and not drone.touched and max(abs(gate.y * cos - gate.x * sin), abs(gate.z)) < HALF_OPENING_M
        if through:
            self._passed, self._passed_at_s = self._passed + 1, drone.time_s
        observation, info = self._observe()
        reward = before_m - math.dist(drone.position, centre) + GATE_REWARD * through
        ended = drone.touched or (beyond and not through) or info["success"]
        return observation, reward, bool(ended), drone.time_s > self._passed_at_s + SECONDS_PER_GATE, info

    @property
    def _next(self) -> int:
        return min(self._passed, GATES - 1)

    def _observe(self) -> tuple[Any, Info]:
        expert = np.array(expert_shares(self._course.seen_from(self._drone, self._next)), np.float32)
        info = {"gates": self._passed, "success": self._passed >= GATES, "expert": expert}
        return self._show(self._drone.frame().image), info
