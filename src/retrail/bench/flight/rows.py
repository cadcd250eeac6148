"""The rows of the flight benchmark: what one trial of each is, and the figures that its records give."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import chi2

from retrail.bench.flight.contenders import contender
from retrail.bench.statistics import RESAMPLES, Figure, bootstrapped, rate
from retrail.bench.sweep import Record
from retrail.core.errors import BadInput
from retrail.core.geometry import to_body
from retrail.core.pilot import Command, Pilot
from retrail.drive.route_flight import RouteFlight, levelled
from retrail.flight import models
from retrail.flight.gate import Gate
from retrail.flight.intent import Waypoints
from retrail.flight.pilot import FlightPilot
from retrail.route.route import Route
from retrail.route.teaching import teach
from retrail.sim.changes import with_box
from retrail.sim.flight import courses, trials
from retrail.sim.flight.drone import SimDrone
from retrail.sim.flight.sites import Site, flight_building
from retrail.sim.paths import Expert, Roadmap, start_of
from retrail.sim.render import Light
from retrail.sim.worlds import open_world

HOUSE = Path("scenes/aws_small_house/small_house.glb")
CAP_M, COVERAGE_M = 500.0, 200.0
GOAL_M, REACHED_M, STRAIGHTENED_M = 20.0, 1.0, 0.15
ROOM_FOR_A_PILLAR_M = 1.1
Figures = dict[str, Figure]


@dataclass(frozen=True)
class Setting:
    data: Path
    weights: Path | None = None
    cap_m: float = CAP_M


@dataclass(frozen=True)
class GateRow:
    who: str

    def trial(self, setting: Setting, seed: int) -> Record:
        limits = courses.RACER.max_speed, courses.RACER.max_yaw_rate
        vae = models.GateVae(setting.weights)
        controller = None if self.who == "expert" else models.Controller(setting.weights, self.who)

        def answer(gate: Gate, drone: SimDrone) -> Command:
            if controller is None:
                return courses.expert_command(gate, *limits)
            return controller.answer(vae.encode(gate.picture(*drone.tilt)), *limits)

        passed, drone = courses.fly_course(seed, answer)
        return {"passed": passed, "metres": drone.travelled_m, "seconds": drone.time_s}

    def figures(self, records: list[Record]) -> Figures:
        """The gates after a failure count as missed."""
        shares = np.array([record["passed"] / courses.GATES for record in records])
        return {
            "gates_passed": bootstrapped(shares),
            "courses_finished": rate(shares == 1),
            "mean_speed": mean_speed(records),
        }


@dataclass(frozen=True)
class RoamingRow:
    who: str = "pilot"
    depth: bool = False
    telemetry: bool = True
    house: bool = False
    rate_hz: float = trials.RATE_HZ

    def trial(self, setting: Setting, seed: int) -> Record:
        site = _imported(setting.data / HOUSE) if self.house else flight_building(seed)
        drone = trials.launched(site, seed, self.telemetry, self.depth)
        if self.who == "expert":  # which needs no picture
            drone.size = 16, 16
        flight = trials.fly(drone, contender(self.who, drone, seed, setting.weights), setting.cap_m, self.rate_hz)
        covered = {"square_metres": flight.square_metres(COVERAGE_M), "doorways": flight.doorways(site, COVERAGE_M)}
        return _record(flight) | covered

    def figures(self, records: list[Record]) -> Figures:
        """Coverage is of each flight's first 200 m. One that ends sooner counts with what it had covered."""
        covered = {
            f"median_{name}": bootstrapped([record[name] for record in records], np.median)
            for name in ("square_metres", "doorways")[: 1 if self.house else 2]
        }
        return {
            "metres_before_crash": metres_before_crash(records),
            "metres_a_flight": bootstrapped([record["metres"] for record in records]),
            "crashed": rate([record["outcome"] == "crashed" for record in records]),
            "gave_up": rate([record["outcome"] not in ("crashed", "flown") for record in records]),
            "mean_speed": mean_speed(records),
        } | covered


@dataclass(frozen=True)
class GoalRow:
    """The goal is 20 m off by the shortest safe way, on which a pillar is then put, if there is room to pass."""

    by: str  # "waypoints", "route" or "home"
    depth: bool = False

    def trial(self, setting: Setting, seed: int) -> Record:
        rng, (site, path) = np.random.default_rng([seed, 49]), _errand(seed)
        drone = trials.launched(site, seed, depth=self.depth)
        drone.size, drone.pose = (160, 120), start_of(path)
        pilot: Pilot = FlightPilot(drone.camera, drone.vehicle, weights=setting.weights)
        assert isinstance(pilot, FlightPilot)
        if self.by == "waypoints":
            corners = cv2.approxPolyDP(path.astype(np.float32), STRAIGHTENED_M, closed=False)[:, 0]
            pilot.intent = Waypoints(to_body(drone.pose, corners[1:]))
        else:
            pilot = RouteFlight(_taught(drone, path), pilot, home=self.by == "home")
            drone.pose = start_of(path[::-1]) + np.array([0, 0, math.pi]) if self.by == "home" else start_of(path)
            drone.light = Light.random(rng)
        middle = path[len(path) // 5 : -len(path) // 5]
        spot = middle[site.scene.plan.clearance_at(middle).argmax()]
        if site.scene.plan.clearance_at(spot) > ROOM_FOR_A_PILLAR_M:
            drone.place = Site(with_box(site.scene, rng, (*spot, rng.uniform(0, math.pi)), (0.4, 0.4, 2.0)))
        flight = trials.fly(drone, pilot, 3 * GOAL_M)
        return _record(flight) | {"off_m": math.dist(drone.pose[:2], path[0 if self.by == "home" else -1])}

    def figures(self, records: list[Record]) -> Figures:
        return {
            "reached": rate([record["outcome"] == "arrived" and record["off_m"] < REACHED_M for record in records]),
            "crashed": rate([record["outcome"] == "crashed" for record in records]),
            "median_off_m": bootstrapped([record["off_m"] for record in records], np.median),
            "mean_speed": mean_speed(records),
        }


Row = GateRow | RoamingRow | GoalRow
ROWS: dict[str, Row] = {
    "gates": GateRow(models.CONTROLLER),
    "gates-evolved": GateRow(models.EVOLVED),
    "gates-expert": GateRow("expert"),
    "straight": RoamingRow("straight"),
    "random": RoamingRow("random"),
    "expert": RoamingRow("expert"),
    "colour": RoamingRow(),
    "depth": RoamingRow(depth=True),
    "pictures-only": RoamingRow(telemetry=False),
    "house": RoamingRow(house=True),
    # The baselines get the higher frame rate that their labels assume.
    "regression-colour": RoamingRow("regression-colour", rate_hz=10),
    "regression-depth": RoamingRow("regression-depth", depth=True, rate_hz=10),
    "table1-cheating": RoamingRow("table1-cheating"),
    "table1-regression": RoamingRow("table1-regression"),
    "waypoints": GoalRow("waypoints"),
    "waypoints-depth": GoalRow("waypoints", depth=True),
    "route": GoalRow("route"),
    "route-home": GoalRow("home"),
}


def metres_before_crash(records: list[Record]) -> Figure:
    """Distance flown over crashes, with the exact interval for a Poisson count.

    With no crash, the value is all the distance flown, which understates it, and the interval has no upper end.
    """
    metres, crashes = sum(r["metres"] for r in records), sum(r["outcome"] == "crashed" for r in records)
    low = 2 * metres / float(chi2.ppf(0.975, 2 * crashes + 2))
    value, high = (
        (metres / crashes, 2 * metres / float(chi2.ppf(0.025, 2 * crashes))) if crashes else (metres, math.inf)
    )
    return Figure(value=value, low=low, high=high, n=len(records))


def mean_speed(records: list[Record]) -> Figure:
    """All the distance over all the time, hovering and turning included."""
    pairs = np.array([(record["metres"], record["seconds"]) for record in records])
    metres, seconds = np.random.default_rng(0).choice(pairs, (RESAMPLES, len(pairs))).sum(axis=1).T
    low, high = np.quantile(metres / seconds, [0.025, 0.975]).tolist()
    return Figure(value=float(pairs[:, 0].sum() / pairs[:, 1].sum()), low=low, high=high, n=len(records))


def _record(flight: trials.Flight) -> Record:
    return {"outcome": flight.outcome, "metres": float(flight.along_m[-1]), "seconds": flight.seconds}


@lru_cache(maxsize=1)
def _imported(path: Path) -> Site:
    return Site(open_world(path))


def _errand(seed: int) -> tuple[Site, np.ndarray]:
    """A building that is large enough, and the shortest safe way, GOAL_M long, between two of its places."""
    rng = np.random.default_rng([seed, 50])
    for attempt in range(50):
        site = flight_building(seed + 10_000 * attempt)
        roadmap = Roadmap(site.scene.plan)
        for _ in range(8):
            start = roadmap.nearest(rng.choice(site.scene.plan.open_points))
            far_m = np.nan_to_num(roadmap.search(start, np.ones(len(roadmap.points)))[0], posinf=0)
            if far_m.max() > GOAL_M:
                path = roadmap.through([roadmap.points[start], roadmap.points[np.abs(far_m - GOAL_M).argmin()]])
                if site.scene.plan.clearance_at(path[[0, -1]]).min() > 0.5:
                    return site, path
    raise BadInput(f"No way of {GOAL_M:g} m was found for seed {seed}.")


def _taught(drone: SimDrone, path: np.ndarray) -> Route:
    """Flown once by an expert, steadily, in still air."""
    vehicle, airframe = replace(drone.vehicle, max_speed=0.7), replace(drone.airframe, drift=0.0, lag_s=0.15)
    start = *drone.position, drone.pose[2]
    teacher = SimDrone(drone.place, start, drone.camera, vehicle, airframe, drone.light, drone.size)
    expert, frames = Expert(path, vehicle, lookahead_m=0.5), []
    while not (expert.done or teacher.touched or teacher.time_s > 120):
        frames.append(levelled(teacher.frame(), drone.camera))
        for _ in range(3):
            teacher.advance(expert.command(teacher.pose), 0.09)
    return teach(frames, drone.camera)
