"""Setting up one trial of continuous driving: a world, a taught route, and a robot put down to drive it."""

import math
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from retrail.bench.route.worlds import size_for, world
from retrail.core.camera import Camera
from retrail.core.geometry import between, compose, distances_along, wrap
from retrail.core.pilot import Vehicle
from retrail.route.route import Route
from retrail.route.teaching import teach
from retrail.sim import changes
from retrail.sim.buildings import building, corridor_loop
from retrail.sim.crowd import Crowd
from retrail.sim.demonstrations import Trace, driven, walked
from retrail.sim.floor_plan import FloorPlan
from retrail.sim.paths import Roadmap, resampled, start_of
from retrail.sim.render import DAYLIGHT, Light
from retrail.sim.robot import Flaws, OtherWorld, SimRobot
from retrail.sim.scene import Scene

CAR = Vehicle(min_turn_radius_m=0.5, may_reverse=True)
ATTEMPTS_PER_WORLD = 30
PEOPLE, DUSK, DUSK_NOISE = 8, 0.1, 2.0
DROP_LENGTHS_M, DROP_WIDTH_M = (1.0, 2.0), 4.0


@dataclass(frozen=True)
class Scenario:
    """`worlds` and `homing` are gone through in turn. A `harsh` one has delay, other light and changed furniture.

    `event` is one of: anywhere, dusk, box, drop, wrong_building, carried, covered.
    """

    length_m: float
    homing: tuple[bool, ...] = (False,)
    worlds: tuple[str, ...] = ("generated",) * 7 + ("house", "willow", "stata")
    harsh: bool = True
    phone_height_errors: tuple[float, ...] = ()  # teach by phone, stating its height as so many times the truth
    car: bool = False
    event: str = ""


@dataclass(frozen=True, eq=False)
class Trial:
    route: Route
    home: bool
    taught: np.ndarray  # true poses (N, 3), in the order of this run
    taught_s: float
    robot: SimRobot
    crowd: Crowd | None
    event_at: int  # index in `taught`
    world: str


def set_up(scenario: Scenario, seed: int, data: Path | None) -> Trial:
    rng = np.random.default_rng([seed, 11])
    name, home = scenario.worlds[seed % len(scenario.worlds)], scenario.homing[seed // 10 % len(scenario.homing)]
    vehicle = CAR if scenario.car else Vehicle()
    by_phone = bool(scenario.phone_height_errors)
    camera = Camera(round(rng.uniform(60, 120 if by_phone else 100)), round(rng.uniform(0.25, 0.8), 2))
    for attempt in count():  # until the vehicle can drive the way, and there is a place for the event
        name = name if attempt < ATTEMPTS_PER_WORLD else "generated"
        world_seed = seed + attempt // ATTEMPTS_PER_WORLD * 10_000
        scene, path = _way(scenario, name, world_seed, data, rng)
        trace, light = Trace([], []), Light.random(rng) if scenario.harsh else DAYLIGHT
        spots = _event_spots(scenario.event, scene.plan, path[::-1] if home else path)
        if len(spots) and _drivable(path, vehicle):
            break
    if by_phone:
        phone = Camera(round(rng.uniform(60, 75)), round(rng.uniform(1.2, 1.6), 2))
        error = scenario.phone_height_errors[seed // 10 % len(scenario.phone_height_errors)]
        frames = walked(SimRobot(scene, np.zeros(3), phone, vehicle, light=light, seed=seed), path, trace, rng)
        route = teach(frames, replace(phone, height_m=(phone.height_m or 0) * error))
    else:
        sign = rng.choice([-1, 1], 2)
        wheels = Flaws(
            odometry=(seed + seed // 10) % 2 == 0,
            odometry_scale=1 + 0.05 * sign[0],
            odometry_drift=math.radians(sign[1]),
        )
        route = teach(
            driven(SimRobot(scene, start_of(path), camera, vehicle, wheels, light, seed=seed), path, trace), camera
        )

    taught = np.array(trace.poses)[:: -1 if home else 1]
    spot = (path[::-1] if home else path)[rng.choice(spots)]
    event_at = int(np.hypot(*(taught[:, :2] - spot).T).argmin())
    gains = 1 + rng.uniform(-1, 1, 2) * (0.25 if scenario.harsh else 0.15)
    flaws = Flaws(gains[0], gains[1], delay_s=rng.uniform(0, 0.2) * scenario.harsh)
    crowd = None
    if scenario.harsh:
        light = Light.random(rng)
    if scenario.harsh and isinstance(scene, Scene):
        scene = _changed(scenario, scene, world_seed, rng, taught, taught[event_at] + (0, 0, math.pi * home))
    if scenario.event == "dusk" and isinstance(scene, Scene):
        red, green, blue = DUSK * np.array(light.colour)
        light, flaws, crowd = (
            replace(light, colour=(red, green, blue)),
            replace(flaws, noise=DUSK_NOISE),
            Crowd(scene, path, rng),
        )
    robot = SimRobot(
        scene, _start(scenario.event, scene.plan, taught, rng), camera, vehicle, flaws, light, seed=seed + 1
    )
    return Trial(route, home, taught, trace.duration_s, robot, crowd, event_at, name)


def _way(
    scenario: Scenario, name: str, seed: int, data: Path | None, rng: np.random.Generator
) -> tuple[Scene | OtherWorld, np.ndarray]:
    if scenario.event == "dusk":
        scene, corners = corridor_loop(seed, scenario.length_m)
        start = corners[0] + rng.uniform(0.2, 0.8) * (corners[1] - corners[0])
        return scene, Roadmap(scene.plan).through([start, *corners[1:], corners[0], start])
    level, roadmap = world(name, seed, scenario.length_m, data)
    return level, roadmap.wander(rng, scenario.length_m)


def _drivable(path: np.ndarray, vehicle: Vehicle) -> bool:
    """Whether the vehicle can make the path's bends, with a little steering to spare."""
    if vehicle.turns_on_the_spot:
        return True
    headings = np.arctan2(*(path[3:] - path[:-3]).T[::-1])
    return bool(np.abs(wrap(headings[3:] - headings[:-3])).max() / 0.3 < 0.8 / vehicle.min_turn_radius_m)


def _event_spots(event: str, plan: FloorPlan, path: np.ndarray) -> np.ndarray:
    """Points of the path, in driving order, where the event may take place."""
    inner = np.arange(len(path) * 3 // 10, len(path) * 7 // 10)
    if event == "box":  # room to pass
        return inner[plan.clearance_at(path[inner]) > 1.15]
    if event == "drop":  # not where the robot is put down
        headings = np.arctan2(*(path[inner + 1] - path[inner - 1]).T[::-1])
        ahead, aside, _ = between(np.column_stack([path[inner], headings]), np.array([*path[0], 0])).T
        return inner[(ahead < -0.6) | (ahead > DROP_LENGTHS_M[1] + 0.6) | (np.abs(aside) > DROP_WIDTH_M / 2 + 0.6)]
    return inner


def _changed(
    scenario: Scenario, scene: Scene, seed: int, rng: np.random.Generator, taught: np.ndarray, spot: np.ndarray
) -> Scene:
    """`spot` is the event's pose, facing the way that the robot comes."""
    if scenario.event == "wrong_building":
        return building(seed, size_for(scenario.length_m), layout_seed=seed + 500_000)
    keep_free = resampled(taught[:, :2])
    if scenario.event == "box":
        ring = np.linspace(0, math.tau, 16)
        keep_free = np.vstack([keep_free, spot[:2] + 0.7 * np.column_stack([np.cos(ring), np.sin(ring)])])
    scene = changes.refurnished(scene, rng, 1 / 3, keep_free)
    if scenario.event == "box":
        return changes.with_box(
            scene, rng, spot + (0, 0, rng.uniform(0, math.pi)), rng.uniform((0.3, 0.3, 0.15), (0.5, 0.5, 0.8))
        )
    if scenario.event == "drop":
        return changes.with_drop(scene, rng, spot, rng.uniform(*DROP_LENGTHS_M), DROP_WIDTH_M)
    return changes.with_people(scene, rng, PEOPLE) if scenario.event == "dusk" else scene


def _start(event: str, plan: FloorPlan, taught: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if event == "wrong_building":
        return anywhere_in(plan, rng)
    while True:
        if event == "anywhere":
            near = taught[np.searchsorted(along := distances_along(taught), rng.uniform(0, along[-1]))]
            reach, bearing = math.sqrt(rng.random()), rng.uniform(0, math.tau)
            pose = np.array(
                [near[0] + reach * math.cos(bearing), near[1] + reach * math.sin(bearing), rng.uniform(0, math.tau)]
            )
        else:
            near, pose = taught[0], compose(taught[0], rng.uniform(-1, 1, 3) * (0.1, 0.1, 0.1))
        if plan.clearance_at(np.linspace(near[:2], pose[:2], 20)).min() > 0.22:
            return pose


def anywhere_in(plan: FloorPlan, rng: np.random.Generator) -> np.ndarray:
    return np.array([*rng.choice(plan.open_points), rng.uniform(0, math.tau)])
