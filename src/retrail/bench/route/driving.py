"""Trials of continuous driving at 10 Hz, through the same loop that drives a real robot, scored by the truth."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retrail.bench.route.setup import Scenario, Trial, anywhere_in, set_up
from retrail.bench.statistics import Figure, bootstrapped, rate
from retrail.bench.sweep import Record
from retrail.core.geometry import distances_along, wrap
from retrail.core.pilot import Status
from retrail.drive import Control, Guards, Outcome, Result, Tick, drive
from retrail.route.pilot import RoutePilot
from retrail.sim.crowd import PERSON_RADIUS_M
from retrail.sim.link import SimLink
from retrail.sim.paths import resampled

GOAL_M, FALSE_ARRIVAL_M, STRAYED_M, STOPS_WITHIN_M = 0.5, 1.0, 2.0, 1.0
DROP_WITHIN_M = 3.0  # a robot that stops further from a drop than this has not stopped for it
DOCKED_M, DOCKED_TURN = 0.15, math.radians(10)
MISHAPS = ("wrong_building", "carried", "covered")
GIVE_UP_S = 15.0  # a trial ends when blocked this long, or lost for one whole search


@dataclass(frozen=True)
class DrivingRow:
    scenario: Scenario
    trials: int = 200

    def trial(self, data: Path | None, failures: Path | None, seed: int) -> Record:
        run = Run(self.scenario, set_up(self.scenario, seed, data), seed)
        record = run.drive()
        if failures and not record["success"]:
            from retrail.bench.route.failures import draw_failure

            draw_failure(run, record, failures / f"{seed}.png")
        return record

    def figures(self, records: list[Record]) -> dict[str, Figure]:
        figures = {"success": rate([record["success"] for record in records])}
        figures["touched"] = rate([record["outcome"] == "touched" for record in records])
        if len(names := sorted({record["world"] for record in records})) > 1:
            figures |= {name: rate([r["success"] for r in records if r["world"] == name]) for name in names}
        if self.scenario.event not in (*MISHAPS, "drop"):
            arrived = [record for record in records if record["success"]]
            figures["docked"] = rate([record["docked"] for record in records])
            figures["off_path_m"] = bootstrapped([record["off_path_m"] for record in records], np.median)
            figures["time_ratio"] = bootstrapped([record["time_ratio"] for record in arrived], np.median)
        return figures


class Run:
    """One trial, watched by a referee who knows the truth."""

    def __init__(self, scenario: Scenario, trial: Trial, seed: int) -> None:
        self.trial, self._event, self._robot = trial, scenario.event, trial.robot
        self.pilot = RoutePilot(trial.route, trial.robot.camera, trial.robot.vehicle, trial.home)
        self._control, self._rng = Control(), np.random.default_rng([seed, 12])
        self._path = resampled(trial.taught[:, :2])
        self._event_m = distances_along(trial.taught)[trial.event_at]
        if scenario.event == "drop":  # a winding path may meet it sooner than where it was put
            over = self._robot.scene.plan.clearance_at(self._path) < 0.05
            self._event_m = distances_along(self._path)[over].min(initial=self._event_m)
        # Put down anywhere, the robot may join any pass of the route that runs by that spot.
        by_start = np.hypot(*(self._path - self._robot.pose[:2]).T) < 1.6
        self._reached = np.flatnonzero(by_start) if scenario.event == "anywhere" else np.array([0])
        self.poses: list[np.ndarray] = []
        self.ticks: list[Tick] = []  # the last few
        self._gaps: list[float] = []
        self._status, self._stops = Status.SEARCHING, 0
        self._mishap_at_m = 0.0 if scenario.event == "wrong_building" else None
        self._glanced_at_m: float | None = None
        self._glances_before = 0

    def drive(self) -> Record:
        limit_s = 60 + 5 * distances_along(self._path)[-1] / self._robot.vehicle.max_speed
        guards = Guards(run_s=limit_s, blocked_s=GIVE_UP_S, lost_s=GIVE_UP_S + 5)
        link = SimLink(self._robot)
        return self._score(
            drive(link, self.pilot, self._robot.vehicle, guards, control=self._control, on_step=self._watch)
        )

    def _watch(self, tick: Tick) -> None:
        robot, crowd = self._robot, self.trial.crowd
        assert tick.step is not None
        self.poses.append(robot.pose)
        self.ticks = [*self.ticks[-60:], tick]
        self._stops += self._status is Status.DRIVING and tick.step.status not in (Status.DRIVING, Status.ARRIVED)
        self._status = tick.step.status
        if len(self._reached):
            ahead = np.minimum(self._reached[:, None] + np.arange(15), len(self._path) - 1)
            gaps = np.hypot(*(self._path[ahead] - robot.pose[:2]).transpose(2, 0, 1))
            self._reached = np.unique(ahead[np.arange(len(ahead)), gaps.argmin(axis=1)][gaps.min(axis=1) < STRAYED_M])
            if tick.command.vx:
                self._gaps.append(self._gap_from_path())
        if crowd:
            robot.moved = crowd.advance(0.1, robot.pose)
            near_m = np.hypot(*(crowd.points - robot.pose[:2]).T).min()
            robot.touched |= bool(tick.command.vx and near_m < PERSON_RADIUS_M + robot.vehicle.radius_m)
        if self._event in MISHAPS and self._mishap_at_m is None and robot.travelled_m >= self._event_m:
            self._mishap()
        if self._mishap_at_m is not None and self._glanced_at_m is None and self.pilot.glances > self._glances_before:
            self._glanced_at_m = robot.travelled_m
        if robot.touched:
            self._control.abort("touched")

    def _gap_from_path(self) -> float:
        near = self._path[max(self._reached[0] - 15, 0) : self._reached[-1] + 15] if len(self._reached) else self._path
        starts, spans = near[:-1], np.diff(near, axis=0)
        shares = (((self._robot.pose[:2] - starts) * spans).sum(axis=1) / ((spans**2).sum(axis=1) + 1e-12)).clip(0, 1)
        return float(np.hypot(*(starts + shares[:, None] * spans - self._robot.pose[:2]).T).min())

    def _mishap(self) -> None:
        robot = self._robot
        self._mishap_at_m, self._glances_before = robot.travelled_m, self.pilot.glances
        if self._event == "covered":
            robot.light = replace(robot.light, colour=(0.0, 0.0, 0.0))
            robot.flaws = replace(robot.flaws, noise=3.0)
            return
        spots = [anywhere_in(robot.scene.plan, self._rng) for _ in range(100)]
        gaps = [np.hypot(*(self._path - spot[:2]).T).min() for spot in spots]
        robot.pose = next((spot for spot, gap in zip(spots, gaps, strict=True) if gap > 4), spots[int(np.argmax(gaps))])

    def _score(self, result: Result) -> Record:
        robot, goal = self._robot, self.trial.taught[-1]
        off_m, off_turn = math.dist(robot.pose[:2], goal[:2]), abs(wrap(float(robot.pose[2] - goal[2])))
        in_order = len(self._reached) > 0 and self._reached[-1] >= len(self._path) - 12
        success = result.arrived and off_m <= GOAL_M and in_order and not robot.touched
        after_m = None if self._mishap_at_m is None else robot.travelled_m - self._mishap_at_m
        if self._event == "drop":
            got_m = distances_along(self._path)[self._reached[-1]] if len(self._reached) else -math.inf
            set_off = result.outcome is Outcome.BLOCKED or robot.travelled_m > 0.5
            success = set_off and got_m > self._event_m - DROP_WITHIN_M and not (robot.touched or result.arrived)
        elif self._event in MISHAPS:
            by_glance = (
                self.trial.home and self._glanced_at_m is not None and robot.travelled_m < self._glanced_at_m + 0.2
            )
            success = after_m is not None and (after_m <= STOPS_WITHIN_M or by_glance)
            success &= not result.arrived and not robot.touched
        return {
            "world": self.trial.world,
            "home": self.trial.home,
            "success": bool(success),
            "outcome": "touched" if robot.touched else result.outcome.value,
            "false_arrival": result.arrived and off_m > FALSE_ARRIVAL_M,
            "docked": bool(
                success and off_m <= DOCKED_M and (off_turn <= DOCKED_TURN or not robot.vehicle.turns_on_the_spot)
            ),
            "end_off_m": off_m,
            "off_path_m": float(np.median(self._gaps or [0.0])),
            "time_ratio": result.duration_s / self.trial.taught_s,
            "driven_m": robot.travelled_m,
            "after_mishap_m": after_m,
            "stops": int(self._stops),
            "glances": self.pilot.glances,
        }
