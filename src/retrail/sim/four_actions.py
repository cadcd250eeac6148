"""The world of Kumar et al., "Visual Memory for Robust Path Following": four actions, and their noise."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from retrail.core.errors import BadInput
from retrail.core.geometry import arc, compose
from retrail.core.pilot import Vehicle
from retrail.route.four_actions import STRIDE_M, TURN, Action
from retrail.sim.paths import Expert, Roadmap, start_of
from retrail.sim.robot import SimRobot

TURN_DEVIATION, STRIDE_DEVIATION_M = 1.0, 0.05
ROUTE_CLEARANCE_M, ROUTE_ATTEMPTS = 0.3, 1000
ACTIONS = (Action.STAY, Action.FORWARD, Action.LEFT, Action.RIGHT)  # policies know them by their places here
STAY, FORWARD, LEFT, RIGHT = range(len(ACTIONS))


def truncated_normal(rng: np.random.Generator, mean: float, deviation: float, within: float) -> float:
    tail = ndtr(-within / deviation)
    return mean + deviation * float(ndtri(rng.uniform(tail, 1 - tail)))


def perform(robot: SimRobot, action: Action, noise: float, rng: np.random.Generator) -> None:
    """Turns are off by up to `noise` of a turn. A step first veers by as much, and its length is off by that share."""
    if action is not Action.STAY:
        robot.move(0.0, truncated_normal(rng, action.value.yaw_rate, TURN_DEVIATION, noise * TURN))
    if action is Action.FORWARD:
        robot.move(truncated_normal(rng, STRIDE_M, STRIDE_DEVIATION_M, noise * STRIDE_M), 0.0)


def reversed_actions(actions: list[Action]) -> list[Action]:
    """The actions that retrace these, from their end and turned round."""
    mirrored = {Action.LEFT: Action.RIGHT, Action.RIGHT: Action.LEFT}
    return [mirrored.get(action, action) for action in reversed(actions)]


def reference_route(
    roadmap: Roadmap, vehicle: Vehicle, rng: np.random.Generator, steps: int
) -> tuple[list[Action], np.ndarray]:
    """Actions that keep clear of obstacles when done without noise, and the `steps` + 1 poses that they pass."""
    for _ in range(ROUTE_ATTEMPTS):
        path = roadmap.wander(rng, steps * STRIDE_M + 1)
        expert, poses, actions = Expert(path, vehicle, lookahead_m=0.7), [start_of(path)], []
        for _ in range(steps):
            _, bearing = expert.aim(poses[-1])
            actions.append(
                Action.FORWARD if abs(bearing) < 0.6 * TURN else Action.LEFT if bearing > 0 else Action.RIGHT
            )
            poses.append(compose(poses[-1], arc(actions[-1].value.vx, actions[-1].value.yaw_rate)))
        points = np.array(poses)[:, :2]
        swept = np.linspace(points[:-1], points[1:], 5)
        if roadmap.plan.clearance_at(swept).min() > ROUTE_CLEARANCE_M and math.dist(points[0], points[-1]) > 2:
            return actions, np.array(poses)
    raise BadInput(f"No route of {steps} actions keeps clear of this world's obstacles. Check its scale.")
