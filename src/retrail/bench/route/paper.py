"""The protocol of Kumar et al.: routes of 30 actions, 40 actions to retrace them, and noise of 0.2."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrail.bench.route.worlds import world
from retrail.bench.statistics import Figure, bootstrapped, rate
from retrail.bench.sweep import Record
from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.pilot import Vehicle
from retrail.route.four_actions import STRIDE_M, Action, FourActionPilot
from retrail.route.teaching import teach
from retrail.sim.four_actions import perform, reference_route, reversed_actions
from retrail.sim.paths import Roadmap
from retrail.sim.robot import SimRobot

CAMERA, VEHICLE = Camera(fov_deg=80, height_m=0.6), Vehicle()
ROUTE_STEPS, ALLOWED_STEPS, NOISE = 30, 40, 0.2
TRIALS_PER_BUILDING = 5
SCREENING_RUNS, EASY_SHARE = 6, 0.35


@dataclass(frozen=True)
class PaperRow:
    world: str
    home: bool
    trials: int = 500

    def trial(self, data: Path | None, failures: Path | None, seed: int) -> Record:
        rng = np.random.default_rng([seed, 10])
        scene, roadmap = world(self.world, seed // TRIALS_PER_BUILDING * TRIALS_PER_BUILDING, 12, data)
        robot = SimRobot(scene, np.zeros(3), CAMERA, VEHICLE, seed=seed)

        def open_loop() -> Record:
            script = iter(reversed_actions(actions) if self.home else actions)
            return _episode(robot, roadmap, ends, lambda: next(script, Action.STAY), rng)

        for _ in range(20):  # if one is found in time, only routes on which replaying the actions mostly fails
            actions, poses = reference_route(roadmap, robot, rng, ROUTE_STEPS)
            ends = (poses[-1] + (0, 0, np.pi), poses[0]) if self.home else (poses[0], poses[-1])
            if np.mean([open_loop()["success"] for _ in range(SCREENING_RUNS)]) <= EASY_SHARE:
                break
        frames = []
        for step, (x, y, yaw) in enumerate(poses.tolist()):
            robot.pose = np.array([x, y, yaw])
            frames.append(Frame(robot.frame().image, step, (x, y, yaw)))  # the paper's agent knows the taught actions
        pilot = FourActionPilot(teach(frames, CAMERA), CAMERA, VEHICLE, self.home)
        ours = _episode(robot, roadmap, ends, lambda: pilot.act(robot.frame().image), rng)
        return ours | {"open_loop": open_loop()["success"]}

    def figures(self, records: list[Record]) -> dict[str, Figure]:
        return {
            "success": rate([record["success"] for record in records]),
            "near_at_the_end": rate([record["near"] for record in records]),
            "spl": bootstrapped([record["spl"] for record in records]),
            "distance": bootstrapped([record["distance"] for record in records], np.median),
            "open_loop": rate([record["open_loop"] for record in records]),
        }


def _episode(
    robot: SimRobot,
    roadmap: Roadmap,
    ends: tuple[np.ndarray, np.ndarray],
    act: Callable[[], Action],
    rng: np.random.Generator,
) -> Record:
    """Distances are along the shortest free way. Success needs the agent's own STAY within the allowed steps."""
    (robot.pose, goal), robot.travelled_m = ends, 0.0
    shortest_m = roadmap.geodesic_m(robot.pose, goal)
    for _ in range(ALLOWED_STEPS):
        if (action := act()) is Action.STAY:
            break
        perform(robot, action, NOISE, rng)
    left_m = roadmap.geodesic_m(robot.pose, goal)
    near = left_m <= max(2 * STRIDE_M, 0.1 * shortest_m)
    success = near and action is Action.STAY
    return {
        "success": success,
        "near": near,
        "spl": success * shortest_m / max(shortest_m, robot.travelled_m),
        "distance": left_m / shortest_m,
    }
