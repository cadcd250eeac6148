"""The flight demo: the controller flies the gates that it learned on, and then believes in gates in a building."""

import math
from pathlib import Path

import numpy as np

from retrail.cli.animation import save_animation
from retrail.cli.route_pictures import captioned
from retrail.core.pilot import Command
from retrail.drive import Tick
from retrail.flight.gate import Gate
from retrail.flight.models import Controller, GateVae
from retrail.flight.pilot import FlightPilot, belief_picture
from retrail.sim.flight.courses import GATES, RACER, fly_course, gate_course
from retrail.sim.flight.drone import SimDrone
from retrail.sim.flight.sites import flight_building
from retrail.sim.flight.trials import Flight, fly, launched
from retrail.sim.render import DAYLIGHT
from retrail.sim.top_view import TopView

SIZE, FLOWN_M, GATES_SHOWN_S = (256, 192), 60.0, 12.0
RATE_HZ, TICKS_PER_PICTURE, PICTURE_MS = 10, 3, 120
TRAIL, GATE = (40, 105, 220), (255, 140, 40)


class FlightDemo:
    def __init__(self, seed: int, weights: Path | None) -> None:
        self._seed, self._weights = seed, weights
        self._pictures: list[np.ndarray] = []
        self._trail: list[np.ndarray] = []

    def gates(self) -> str:
        vae, controller, course = GateVae(self._weights), Controller(self._weights), gate_course(self._seed)
        top = TopView(course.scene.plan, np.vstack([course.gates[:3, :2], (0, 0)]), SIZE)
        for x, y, _, facing in course.gates:
            _draw_gate(top, top.background, complex(x, y), facing)

        def answer(gate: Gate, drone: SimDrone) -> Command:
            latent, drone.size = vae.encode(gate.picture(*drone.tilt)), SIZE
            if drone.time_s < GATES_SHOWN_S and self._is_due(drone):
                belief = belief_picture(vae.decode(latent))
                self._add(drone.frame().image, "the gates that it learned on", belief, self._map(top, drone))
            return controller.answer(latent, RACER.max_speed, RACER.max_yaw_rate)

        passed, drone = fly_course(self._seed, answer, RATE_HZ)
        return f"passed {passed} of {GATES} gates in {drone.time_s:.0f} s"

    def building(self) -> tuple[str, Flight]:
        site, self._trail = flight_building(self._seed), []
        drone, top = launched(site, self._seed), TopView(site.scene.plan, site.scene.plan.open_points, SIZE, 0.5)
        drone.size, drone.light, pilot = SIZE, DAYLIGHT, FlightPilot(drone.camera, drone.vehicle, weights=self._weights)

        def watch(tick: Tick) -> None:
            if tick.step and self._is_due(drone):
                above, (x, y, yaw) = self._map(top, drone), drone.pose
                if gate := pilot.gate:
                    at = complex(x, y) + complex(gate.x, gate.y) * np.exp(1j * yaw)
                    _draw_gate(top, above, at, yaw + gate.facing)
                self._add(tick.frame.image, f"never seen: {tick.step.status}", pilot.mind_picture(), above)

        flight = fly(drone, pilot, FLOWN_M, RATE_HZ, watch)
        ending = "touching nothing" if flight.outcome == "flown" else f"then {flight.outcome}"
        covered = f"{flight.square_metres()} m² and {flight.doorways(site)} doorways"
        return f"flew {flight.along_m[-1]:.0f} m in {flight.seconds:.0f} s through {covered}, {ending}", flight

    def save(self, path: Path) -> None:
        save_animation(path, self._pictures, [PICTURE_MS] * len(self._pictures))

    def _is_due(self, drone: SimDrone) -> bool:
        self._trail.append(drone.pose)
        return len(self._trail) % TICKS_PER_PICTURE == 0

    def _map(self, top: TopView, drone: SimDrone) -> np.ndarray:
        above = top.background.copy()
        top.line(above, self._trail, TRAIL)
        top.robot(above, drone.pose, 1.5 * drone.vehicle.radius_m, TRAIL)
        return above

    def _add(self, live: np.ndarray, caption: str, belief: np.ndarray, above: np.ndarray) -> None:
        panels = (live, caption), (belief, "what the controller believes"), (above, "from above")
        self._pictures.append(np.hstack([captioned(image, text, SIZE) for image, text in panels]))


def _draw_gate(top: TopView, image: np.ndarray, at: complex, facing: float) -> None:
    across = 0.6 * np.array([-math.sin(facing), math.cos(facing)])
    top.line(image, np.array([across, -across]) + (at.real, at.imag), GATE, 3)
