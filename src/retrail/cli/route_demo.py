"""The route demo: teach, repeat and home in a generated house, beside a replay of the taught commands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retrail.cli.animation import save_animation
from retrail.cli.route_pictures import captioned
from retrail.core.camera import Camera
from retrail.core.pilot import Command, Vehicle
from retrail.drive import Guards, Tick, drive
from retrail.route.pilot import RoutePilot
from retrail.route.teaching import teach
from retrail.sim.buildings import building
from retrail.sim.changes import refurnished
from retrail.sim.demonstrations import Trace, driven
from retrail.sim.link import SimLink
from retrail.sim.paths import start_of, wander
from retrail.sim.render import Light
from retrail.sim.robot import Flaws, SimRobot
from retrail.sim.top_view import TopView

CAMERA, VEHICLE, SIZE, LENGTH_M = Camera(fov_deg=80, height_m=0.6), Vehicle(), (224, 168), 12.0
WORN = Flaws(speed_gain=1.1, turn_gain=0.85, delay_s=0.1)
EVENING = Light(colour=(0.95, 0.85, 0.72), sun=(-0.2, 0.12, 0.15), unevenness=0.12)
TAUGHT, OURS, OPEN_LOOP = (70, 170, 100), (40, 105, 220), (225, 75, 65)
TICKS_PER_PICTURE, PICTURE_MS, PAUSE_MS = 5, 100, 1200


@dataclass(frozen=True)
class Leg:
    name: str
    outcome: str
    off_m: float
    open_loop_off_m: float
    open_loop_touched: bool


class RouteDemo:
    def __init__(self, seed: int) -> None:
        self._rng, self._house = np.random.default_rng(seed), building(seed, open_air=False)
        self._path = wander(self._house.plan, self._rng, LENGTH_M)
        self._trace, self._pictures, self._durations = Trace([], []), list[np.ndarray](), list[int]()

    def teach(self) -> None:
        robot = SimRobot(self._house, start_of(self._path), CAMERA, VEHICLE, size=SIZE)
        frames, top = list(driven(robot, self._path, self._trace)), self._top_view(robot)
        self.route = teach(frames, CAMERA)
        for tick in range(0, len(frames), 2 * TICKS_PER_PICTURE):
            plan = top.background.copy()
            top.line(plan, self._trace.poses[: tick + 1], TAUGHT)
            top.robot(plan, self._trace.poses[tick], VEHICLE.radius_m, TAUGHT)
            self._add(frames[tick].image, "teaching, with no odometry", None, "", plan, "shown the way once")
        self._durations[-1] = PAUSE_MS

    def legs(self) -> Iterator[Leg]:
        """Later, in other light, with furniture moved and wheels that do not quite do as they are told."""
        house = refurnished(self._house, self._rng, 1 / 3, self._path)
        robot = SimRobot(house, self._trace.poses[0], CAMERA, VEHICLE, WORN, EVENING, SIZE)
        yield self._leg(robot, False, self._trace.commands)
        turn_round = [Command(yaw_rate=math.pi / 2.5)] * 25
        yield self._leg(
            robot, True, turn_round + [replace(c, yaw_rate=-c.yaw_rate) for c in self._trace.commands[::-1]]
        )

    def _leg(self, robot: SimRobot, home: bool, script: list[Command]) -> Leg:
        pilot, top, name = (
            RoutePilot(self.route, CAMERA, VEHICLE, home),
            self._top_view(robot),
            "home" if home else "repeat",
        )
        blind = SimRobot(robot.scene, robot.pose, CAMERA, VEHICLE, WORN)
        commands, trails = iter(script), ([robot.pose], [blind.pose])

        def watch(tick: Tick) -> None:
            if not blind.touched:
                blind.advance(next(commands, Command()), 0.1)
            trails[0].append(robot.pose)
            trails[1].append(blind.pose)
            assert tick.step is not None
            if len(trails[0]) % TICKS_PER_PICTURE and tick.step.status != "arrived":
                return
            plan = top.background.copy()
            top.line(plan, self._trace.poses, TAUGHT)
            for trail, colour in zip(trails[::-1], (OPEN_LOOP, OURS), strict=True):
                top.line(plan, trail, colour)
                top.robot(plan, trail[-1], VEHICLE.radius_m, colour)
            caption = f"{name}: {tick.step.status}, {tick.step.progress:.0%}"
            self._add(
                tick.frame.image,
                caption,
                pilot.mind_picture(),
                "last matched memory",
                plan,
                "retrail (blue) and open loop (red)",
            )

        result = drive(SimLink(robot), pilot, VEHICLE, Guards(run_s=180), on_step=watch)
        self._durations[-1], goal = PAUSE_MS, self._trace.poses[0 if home else -1][:2]
        return Leg(
            name, str(result.outcome), math.dist(robot.pose[:2], goal), math.dist(blind.pose[:2], goal), blind.touched
        )

    def _top_view(self, robot: SimRobot) -> TopView:
        return TopView(robot.scene.plan, self._path, (400, 2 * SIZE[1] + 24))

    def _add(
        self, live: np.ndarray, doing: str, memory: np.ndarray | None, recalled: str, plan: np.ndarray, legend: str
    ) -> None:
        views = np.vstack([captioned(live, doing, SIZE), captioned(memory, recalled, SIZE)])
        self._pictures.append(np.hstack([views, captioned(plan, legend, (plan.shape[1], plan.shape[0]))]))
        self._durations.append(PICTURE_MS)

    def save(self, path: Path) -> None:
        save_animation(path, self._pictures, self._durations)
