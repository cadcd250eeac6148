"""Flights through the real drive loop, scored by the simulator's truth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.pilot import Pilot, Vehicle
from retrail.drive import Control, Guards, Tick, drive
from retrail.sim.flight.drone import Airframe, SimDrone
from retrail.sim.flight.sites import Site
from retrail.sim.link import SimLink
from retrail.sim.render import Light

DRONE = Vehicle(max_speed=2.0, max_yaw_rate=2.0, radius_m=0.2)
RATE_HZ, SIZE = 6.0, (128, 96)
HEIGHTS_M, FOVS_DEG = (0.7, 1.3), (75, 100)
PATIENCE_S = 15.0
SLOWEST_MEAN = 0.4  # m/s; a flight is given the time to cover its distance at this speed


@dataclass(frozen=True)
class Flight:
    """`trail` (N, 4) holds the true x, y, z and yaw at each frame."""

    trail: np.ndarray
    along_m: np.ndarray
    seconds: float
    crashed: bool
    outcome: str

    def square_metres(self, within_m: float = math.inf) -> int:
        return len(np.unique(np.floor(self.trail[self.along_m <= within_m, :2]), axis=0))

    def doorways(self, site: Site, within_m: float = math.inf) -> int:
        """How many different ones it passed through."""
        points, count = self.trail[self.along_m <= within_m, :2], 0
        for door in site.doors:
            places = points[np.flatnonzero(np.diff(points[:, door.axis] > door.line)), 1 - door.axis]
            count += bool(np.any((door.start < places) & (places < door.end)))
        return count


def launched(site: Site, seed: int, telemetry: bool = True, depth: bool = False) -> SimDrone:
    """A random drone, with a random lens, hovering somewhere at furniture height under random light."""
    rng = np.random.default_rng([seed, 45])
    camera = Camera(rng.uniform(*FOVS_DEG), height_m := rng.uniform(*HEIGHTS_M))
    start, airframe = site.start(rng, height_m), Airframe.random(rng, telemetry, depth)
    return SimDrone(site, start, camera, DRONE, airframe, Light.random(rng), SIZE, seed)


def fly(
    drone: SimDrone, pilot: Pilot, cap_m: float, rate_hz: float = RATE_HZ, watch: Callable[[Tick], None] | None = None
) -> Flight:
    """Until a crash, `cap_m`, arrival, or PATIENCE_S of being blocked or lost."""
    trail, control, (began_s, began_m) = [], Control(), (drone.time_s, drone.travelled_m)

    def on_step(tick: Tick) -> None:
        x, y, yaw = drone.pose.tolist()
        trail.append((x, y, drone.altitude_m, yaw, drone.travelled_m - began_m))
        if watch:
            watch(tick)
        if drone.touched or trail[-1][-1] >= cap_m:
            control.abort()

    guards = Guards(max_accel=3, max_yaw_accel=12, blocked_s=PATIENCE_S, lost_s=PATIENCE_S, run_s=cap_m / SLOWEST_MEAN)
    result = drive(SimLink(drone, rate_hz), pilot, drone.vehicle, guards, control=control, on_step=on_step)
    if not trail:
        raise BadInput(f"The flight ended before it began. {result.reason}")
    outcome = "crashed" if drone.touched else "flown" if result.cancelled else str(result.outcome)
    return Flight(np.array(trail)[:, :4], np.array(trail)[:, 4], drone.time_s - began_s, drone.touched, outcome)
