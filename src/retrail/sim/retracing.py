"""The protocol of Kumar et al.: a route of 30 actions is shown once, and must be retraced in 40 under noise."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_within
from retrail.core.geometry import between, compose
from retrail.core.pilot import Vehicle
from retrail.route.four_actions import STRIDE_M, Action
from retrail.sim.changes import refurnished
from retrail.sim.floor_plan import FloorPlan
from retrail.sim.four_actions import ACTIONS, STAY, perform, reference_route, reversed_actions
from retrail.sim.paths import TIGHTEST_M, Roadmap
from retrail.sim.robot import OtherWorld, SimRobot
from retrail.sim.scene import Scene

CAMERA, VEHICLE, PICTURE_SIZE = Camera(fov_deg=80, height_m=0.6), Vehicle(), (160, 120)
ROUTE_STEPS, NOISE = 30, 0.2
SCREENING_RUNS, EASY_SHARE, DRAWS = 6, 0.35, 20
ABOUT_TURN = np.array([0, 0, np.pi])


@dataclass(frozen=True)
class Conditions:
    """The defaults are the paper's base setting.

    `hug_m` makes routes run about that far from the nearest obstacle. `objects` is the furniture that is there when
    the route is retraced, as a share of what was there when it was shown.
    """

    home: bool = False
    noise: float = NOISE
    steps: int = ROUTE_STEPS
    hug_m: float | None = None
    objects: float = 1.0

    def __post_init__(self) -> None:
        require_within("The noise", self.noise, 0, 1, "The paper's is 0.2.")
        require_within("A route's number of actions", self.steps, 12, 300, "The paper's is 30.")
        if not isinstance(self.steps, Integral):
            raise BadInput(f"A route's number of actions is {self.steps!r}. Give a whole number.")
        require_within("The share of objects", self.objects, 0, 2, "Give 1 for a world that has not changed.")
        if self.hug_m is not None:
            require_within("The distance to obstacles", self.hug_m, 0.5, 2, "Give metres from the robot's centre.")


@dataclass(frozen=True, eq=False)
class Demonstration:
    """All that a policy is told beforehand. Poses (x, y, yaw) are from the first picture's.

    The way to drive is `path`. When following it is `poses`; when homing it is the same backwards, and turned round.
    """

    pictures: np.ndarray  # RGB uint8 (N, H, W, 3)
    poses: np.ndarray  # (N, 3): where each picture was taken
    path: np.ndarray  # (J, 3): the robot starts at the first, and is to stop at the last
    actions: np.ndarray  # (J,): what to do at each pose of `path` if there were no noise; the last is STAY
    home: bool


@dataclass(frozen=True, eq=False)
class Trial:
    """One route in one world, with the simulator's truth. Every attempt at it meets the same random numbers."""

    conditions: Conditions
    shown_in: Scene | OtherWorld
    driven_in: Scene | OtherWorld
    roadmap: Roadmap  # of `driven_in`
    taught_actions: list[Action]
    taught_poses: np.ndarray
    rng: np.random.Generator
    seed: int
    shared: dict[object, Any] = field(default_factory=dict)  # what is made once for a route, under any noise or objects

    @cached_property
    def path(self) -> np.ndarray:
        return compose(self.taught_poses[::-1], ABOUT_TURN) if self.conditions.home else self.taught_poses

    @cached_property
    def actions(self) -> np.ndarray:
        actions = reversed_actions(self.taught_actions) if self.conditions.home else self.taught_actions
        return np.array([*map(ACTIONS.index, actions), STAY])

    def pictures_at(self, poses: np.ndarray, size: tuple[int, int] = PICTURE_SIZE) -> np.ndarray:
        """Of the world as it was when the route was shown."""
        robot = SimRobot(self.shown_in, poses[0], CAMERA, VEHICLE, size=size, seed=self.seed)
        return np.array([robot.frame().image for robot.pose in poses])

    def demonstration(self, size: tuple[int, int] = PICTURE_SIZE) -> Demonstration:
        poses, path = (between(self.taught_poses[0], poses) for poses in (self.taught_poses, self.path))
        if size not in self.shared:
            self.shared[size] = self.pictures_at(self.taught_poses, size)
        return Demonstration(self.shared[size].copy(), poses, path, self.actions.copy(), self.conditions.home)

    def under(self, noise: float, objects: float) -> "Trial":
        """The same route, from a trial whose world is as it was shown."""
        trial = replace(self, conditions=replace(self.conditions, noise=noise, objects=objects))
        return trial if objects == 1 else _with_objects(trial, objects)


class Attempt:
    """One run at a trial. It ends at the first STAY, or after a third more actions than the route has."""

    def __init__(
        self, trial: Trial, size: tuple[int, int] = PICTURE_SIZE, rng: np.random.Generator | None = None
    ) -> None:
        self.trial, self._rng = trial, rng or deepcopy(trial.rng)
        self.robot = SimRobot(trial.driven_in, trial.path[0], CAMERA, VEHICLE, size=size, seed=trial.seed + 1)
        self.track, self.stayed = [self.robot.pose], False

    @property
    def steps(self) -> int:
        return len(self.track) - 1

    @property
    def over(self) -> bool:
        return self.stayed or self.steps >= self.trial.conditions.steps * 4 // 3

    def picture(self) -> np.ndarray:
        return self.robot.frame().image

    def do(self, action: int) -> None:
        perform(self.robot, ACTIONS[action], self.trial.conditions.noise, self._rng)
        self.track.append(self.robot.pose)
        self.stayed = bool(action == STAY)

    def run(self, choose: Callable[["Attempt"], int]) -> "Attempt":
        while not self.over:
            self.do(choose(self))
        return self

    def score(self) -> dict[str, Any]:
        """Distances are along the shortest free way. `near` is the paper's success; ours also needs the STAY."""
        roadmap, (start, goal) = self.trial.roadmap, self.trial.path[[0, -1]]
        shortest_m, left_m = roadmap.geodesic_m(start, goal), roadmap.geodesic_m(self.robot.pose, goal)
        near = left_m <= max(2 * STRIDE_M, 0.1 * shortest_m)
        success = near and self.stayed
        return {
            "success": success,
            "near": near,
            "spl": success * shortest_m / max(shortest_m, self.robot.travelled_m),
            "distance": left_m / shortest_m,
        }


def open_loop(attempt: Attempt) -> int:
    return int(attempt.trial.actions[attempt.steps])


def draw_trial(
    scene: Scene | OtherWorld, roadmap: Roadmap, conditions: Conditions, seed: int, screened: bool = True
) -> Trial:
    """A `screened` route is, if one is found in time, one on which open loop mostly fails in the base setting.

    The noise and the objects do not affect which route is drawn.
    """
    rng, base = np.random.default_rng([seed, 10]), replace(conditions, noise=NOISE)
    ways = roadmap if conditions.hug_m is None else Roadmap(_hugging(scene.plan, conditions.hug_m), wariness=3)
    for _ in range(DRAWS):
        trial = Trial(base, scene, scene, roadmap, *reference_route(ways, VEHICLE, rng, conditions.steps), rng, seed)
        replays = (Attempt(trial, rng=rng).run(open_loop).score()["success"] for _ in range(SCREENING_RUNS))
        if not screened or np.mean([*replays]) <= EASY_SHARE:
            break
    return trial.under(conditions.noise, conditions.objects)


def _hugging(plan: FloorPlan, gap_m: float) -> FloorPlan:
    """A plan with the same free floor, in which the roomiest places seem to be those `gap_m` from an obstacle."""
    folded = np.maximum(2 * gap_m - plan.clearance, TIGHTEST_M + 0.01)
    return replace(plan, clearance=np.minimum(plan.clearance, folded))


def _with_objects(trial: Trial, share: float) -> Trial:
    """New furniture may stand on the route, but not on its ends, and some way between them stays open."""
    scene, rng, ends = trial.shown_in, np.random.default_rng([trial.seed, 12]), trial.path[[0, -1]]
    assert isinstance(scene, Scene), "only our own scenes have furniture"
    for points in [ends] * DRAWS + [trial.path]:
        swapped = refurnished(scene, rng, abs(share - 1), points).present
        changed = replace(scene, present=scene.present | swapped if share > 1 else scene.present & swapped)
        roadmap = Roadmap(changed.plan)
        start, goal = map(roadmap.nearest, ends)
        if np.isfinite(roadmap.search(goal, np.ones(len(roadmap.points)))[0][start]):
            break
    return replace(trial, driven_in=changed, roadmap=roadmap)
