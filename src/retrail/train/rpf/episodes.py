"""Episodes for imitation learning: whoever drives, the teacher labels every step.

Each route is pictured facing both ways and driven both ways, so every episode serves for following and for homing.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from retrail.core.geometry import between, wrap
from retrail.sim.four_actions import ACTIONS, FORWARD, LEFT, RIGHT, STAY
from retrail.sim.good_actions import Teacher
from retrail.sim.retracing import ROUTE_STEPS, Attempt, Trial
from retrail.train.rpf.features import CHANNELS, LOOKS, RANGES
from retrail.train.rpf.networks import Controller

RUNS, MOST_STEPS = 4, ROUTE_STEPS * 4 // 3  # a route's odd runs go backwards
ASTRAY_M = 1.6
MUDDLE, MUDDLE_LASTS = np.array([0.15, 0.15, 0.12]), 0.85  # the error in the pose from which the teacher drives
_PICTURES = ("along", "opposed", "views")

Route = dict[str, np.ndarray]  # `shown`, `path` and `actions` for each direction; the rest for each run
Sight = Callable[[np.ndarray], np.ndarray]


def driven_route(
    trial: Trial, size: tuple[int, int], sight: Sight, drivers: Sequence[Controller | None], rng: np.random.Generator
) -> Route:
    """One run for each of `drivers`. None is the teacher, muddled so that it has errors to mend."""
    trials = [trial, replace(trial, conditions=replace(trial.conditions, home=True))]
    teachers = [Teacher(way) for way in trials]
    shown = np.array([[sight(image) for image in way.pictures_at(way.path, size)] for way in trials])
    route = {
        "shown": shown,
        "path": np.array([between(way.path[0], way.path) for way in trials], np.float32),
        "actions": np.array([way.actions for way in trials]),
        "views": np.zeros((RUNS, MOST_STEPS, *shown.shape[2:]), shown.dtype),
        "previous": np.zeros((RUNS, MOST_STEPS), int),
        "good": np.zeros((RUNS, MOST_STEPS, 4), bool),
        "veers": np.zeros((RUNS, MOST_STEPS), np.float32),
        "success": np.zeros(RUNS, bool),
    }
    for run, driver in enumerate(drivers):
        attempt, teacher = Attempt(trials[run % 2], size, rng), teachers[run % 2]
        choose = _muddled(teacher, attempt, rng) if driver is None else _learner(driver, _episode(route, run))
        action, veer, gave_up = STAY, 0.0, False
        teacher.restart()
        while not attempt.over and teacher.watch(attempt.robot.pose) < ASTRAY_M:
            view, good = sight(attempt.picture()), teacher.good_actions(attempt.robot.pose)
            for name, value in (("views", view), ("previous", action), ("good", good), ("veers", veer)):
                route[name][run, attempt.steps] = value
            action = choose(view, action)
            if action == STAY and not good[STAY]:  # there is more to learn by going on
                action, gave_up = int(good.argmax()), gave_up or not attempt.score()["near"]
            attempt.do(action)
            veer = wrap(attempt.track[-1][2] - attempt.track[-2][2]) - ACTIONS[action].value.yaw_rate
        route["success"][run] = attempt.score()["near"] and not gave_up
    return route


def _muddled(teacher: Teacher, attempt: Attempt, rng: np.random.Generator) -> Callable[[np.ndarray, int], int]:
    error = np.zeros(3)

    def choose(_: np.ndarray, previous: int) -> int:
        if previous == FORWARD:
            error[:] = MUDDLE_LASTS * error + rng.normal(0, MUDDLE * (1 - MUDDLE_LASTS**2) ** 0.5)
        return teacher.best_action(attempt.robot.pose + error)

    return choose


@torch.no_grad()
def _learner(network: Controller, episode: dict[str, np.ndarray]) -> Callable[[np.ndarray, int], int]:
    device = next(network.parameters()).device
    given = {name: torch.tensor(values.copy()[None], device=device) for name, values in episode.items()}
    memory, state = network.study(given)
    recent: deque[np.ndarray] = deque(maxlen=1 + network.design.odometry)

    @torch.no_grad()
    def choose(view: np.ndarray, previous: int) -> int:
        nonlocal state
        recent.append(view)
        last = torch.full((1, len(recent)), previous, device=device)
        seen = network.observe(torch.tensor(np.array([recent]), device=device), last)
        logits, state = network.step(memory, state, seen[:, -1], last[:, -1])
        return int(logits.argmax())

    return choose


def _episode(route: Route, run: int) -> dict[str, np.ndarray]:
    way = run % 2
    return {
        "along": route["shown"][way],
        "opposed": route["shown"][1 - way, ::-1],
        **{name: route[name][way] for name in ("path", "actions")},
        **{name: route[name][run] for name in ("views", "previous", "good", "veers")},
    }


def batch_of(routes: Sequence[Route], count: int, rng: np.random.Generator) -> dict[str, Tensor]:
    """Random episodes, of which half are mirrored."""
    episodes = [_episode(routes[index], int(rng.integers(RUNS))) for index in rng.integers(len(routes), size=count)]
    episodes = [_mirrored(episode) if rng.random() < 0.5 else episode for episode in episodes]
    batch = {name: torch.from_numpy(np.stack([episode[name] for episode in episodes])) for name in episodes[0]}
    steps = int(batch["good"].any(dim=2).sum(dim=1).max())
    batch |= {name: batch[name][:, :steps] for name in ("views", "previous", "good", "veers")}
    if batch["views"].is_floating_point():  # how a place looks matters only for comparing, so it is not to be learnt
        signs = torch.from_numpy(rng.choice(np.array([-1, 1], np.float32), (count, 1, LOOKS, 1)))
        for name in _PICTURES:
            batch[name] = batch[name].float()
            batch[name][:, :, -LOOKS:] *= signs
    return batch


def _mirrored(episode: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    swapped = np.array([STAY, FORWARD, RIGHT, LEFT])
    return {
        **{name: _mirrored_views(episode[name]) for name in _PICTURES},
        **{name: swapped[episode[name]] for name in ("actions", "previous")},
        "path": episode["path"] * np.array([1, -1, -1], np.float32),
        "good": episode["good"][:, swapped],
        "veers": -episode["veers"],
    }


def _mirrored_views(views: np.ndarray) -> np.ndarray:
    if views.dtype == np.uint8:
        return views[:, :, ::-1]
    return views[:, [*reversed(range(RANGES)), *range(RANGES, CHANNELS)], ::-1]
