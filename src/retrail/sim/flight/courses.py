"""Gate courses that turn, climb and descend, and the expert who flies them knowing where each gate is."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retrail.core.camera import Camera
from retrail.core.geometry import between, wrap
from retrail.core.pilot import Command, Vehicle, clamp
from retrail.flight import gate as gates
from retrail.flight.gate import BAR_M, HALF_OPENING_M, Gate
from retrail.sim.builder import Builder
from retrail.sim.flight.airspace import Airspace
from retrail.sim.flight.drone import Airframe, SimDrone
from retrail.sim.scene import Scene
from retrail.sim.textures import Atlas

GATES = 12
RACER = Vehicle(max_speed=2.5, max_yaw_rate=2.0, radius_m=0.2)
GATE_CAMERA = Camera(fov_deg=gates.PICTURE_FOV_DEG)
SECONDS_PER_GATE = 15


@dataclass(frozen=True, eq=False)
class Course:
    """`gates` (N, 4) holds each one's x, y, z and facing. The drone starts at the origin, 1.5 m up, facing along x."""

    gates: np.ndarray

    @cached_property
    def scene(self) -> Scene:
        """Object 0 is the ground, and object n is the nth gate."""
        build, reach = Builder(Atlas.of([np.full((2, 2, 3), 255, np.uint8)])), HALF_OPENING_M + BAR_M
        points = np.vstack([self.gates[:, :2], (0, 0)])
        (x0, y0), (x1, y1) = points.min(axis=0) - 5, points.max(axis=0) + 5
        build.begin()
        build.sheet(x0, y0, x1, y1, 0.0, build.material(0, (0.45, 0.5, 0.45)))
        paint = build.material(0, (1.0, 0.45, 0.1))
        for x, y, z, facing in self.gates:
            build.begin(pose=(x, y, facing))
            for side in (-1, 1):
                build.box((0, side * (reach - BAR_M / 2), z - reach), (0.04, BAR_M, 2 * reach), paint)
                build.box((0, 0, z + side * (reach - BAR_M / 2) - BAR_M / 2), (0.04, 2 * reach, BAR_M), paint)
        return build.scene()

    @cached_property
    def airspace(self) -> Airspace:
        return Airspace.of(self.scene, layer_m=0.08)

    def seen_from(self, drone: SimDrone, number: int) -> Gate:
        x, y, facing = between(drone.pose, self.gates[number, [0, 1, 3]]).tolist()
        return Gate(x, y, float(self.gates[number, 2] - drone.altitude_m), facing)


def gate_course(seed: int) -> Course:
    """Gates are 4 to 7 m apart and 1 to 4 m up. Each lies up to 45° to one side and 1.2 m above or below the last."""
    rng, placed = np.random.default_rng([seed, 42]), list[tuple[float, float, float, float]]()
    while len(placed) < GATES:
        x, y, z, facing = placed[-1] if placed else (0.0, 0.0, 1.5, 0.0)
        way = clamp(facing + rng.uniform(-1, 1) * math.pi / 4, 1.6)  # never back across the course
        at = complex(x, y) + cmath.rect(rng.uniform(4, 7), way)
        placed.append((at.real, at.imag, rng.uniform(max(z - 1.2, 1), min(z + 1.2, 4)), way + rng.uniform(-0.4, 0.4)))
    return Course(np.array(placed))


def expert_shares(gate: Gate) -> tuple[float, float, float, float]:
    """The expert's (vx, vy, vz, yaw rate) for a gate, as shares of the top speed and turn rate."""
    distance_m = math.hypot(gate.x, gate.y)
    aim = complex(gate.x, gate.y) + cmath.rect(max(0.6 - distance_m, 0), gate.facing)  # through it, once nearly there
    bearing = cmath.phase(aim)
    pace = max(float(np.interp(distance_m, (gates.STANDSTILL_M, gates.FULL_SPEED_M), (0, 1))), gates.SLOWEST)
    ahead = float(np.interp(abs(bearing), (gates.FULL_SPEED_BEARING, gates.PIVOT_BEARING), (1, 0)))
    level = cmath.rect(pace * ahead, bearing + clamp(0.5 * wrap(bearing - gate.facing), 0.3))  # on to its axis
    return level.real, level.imag, clamp(1.3 * pace * gate.z / max(distance_m, 0.7), 0.5), clamp(1.6 * bearing, 1)


def expert_command(gate: Gate, speed: float, yaw_rate: float) -> Command:
    vx, vy, vz, turn = expert_shares(gate)
    return Command(vx * speed, vy * speed, vz * speed, turn * yaw_rate)


def fly_course(
    seed: int, answer: Callable[[Gate, SimDrone], Command], rate_hz: float = 10, vehicle: Vehicle = RACER
) -> tuple[int, SimDrone]:
    """How many gates are passed before a crash, a miss or a stall. `answer` is given the next gate."""
    course, airframe = gate_course(seed), Airframe.random(np.random.default_rng([seed, 43]))
    drone = SimDrone(course, (0, 0, 1.5, 0), GATE_CAMERA, vehicle, airframe, seed=seed)
    for number in range(GATES):
        give_up_s = drone.time_s + SECONDS_PER_GATE * RACER.max_speed / vehicle.max_speed
        while True:
            gate = course.seen_from(drone, number)
            to_go = complex(gate.x, gate.y) * cmath.rect(1, -gate.facing)
            through = to_go.real <= 0 and max(abs(to_go.imag), abs(gate.z)) < HALF_OPENING_M
            if drone.touched or drone.time_s > give_up_s or (to_go.real <= 0 and not through):
                return number, drone
            if through:
                break
            drone.advance(answer(gate, drone), 1 / rate_hz)
    return GATES, drone
