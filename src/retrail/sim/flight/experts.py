"""The privileged expert of buildings: the pilot's own choice of gate, from true distances, flown by the gate expert."""

import numpy as np

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.pilot import Command
from retrail.flight.gate import Gate
from retrail.flight.imagination import Imagination, Motion
from retrail.flight.limits import Limits
from retrail.flight.models import Scan
from retrail.flight.pilot import FASTEST, FASTEST_TURN, FlightPilot
from retrail.flight.reckoning import Reckoner
from retrail.flight.surroundings import Surroundings
from retrail.flight.view import BEARINGS
from retrail.sim.flight.courses import expert_command
from retrail.sim.flight.drone import SimDrone

RADIUS_M = 0.2


class PrivilegedExpert(FlightPilot):
    """Never a pilot under test. It knows how far things are, but only where its camera looks."""

    def __init__(self, drone: SimDrone, camera: Camera) -> None:
        super().__init__(camera, drone.vehicle)
        self._drone, self._seen = drone, np.abs(BEARINGS) < np.radians(camera.fov_deg or 0) / 2

    def _look(self, frame: Frame) -> Scan:
        drone = self._drone
        ranges_m = drone.place.airspace.ranges(drone.position, drone.pose[2] + BEARINGS).astype(np.float32)
        return Scan(ranges_m, ranges_m, self._seen)

    def _fly_at(self, gate: Gate) -> Command:
        return expert_command(gate, self._speed, min(self.vehicle.max_yaw_rate, FASTEST_TURN))


def gate_for_view(ranges_m: np.ndarray, seen: np.ndarray) -> Gate:
    """The expert's gate for one view with no past, as a label. Where no way is free it always turns left, since a
    learner would average a free choice of side into the wall."""
    reckoner = Reckoner(1.0)
    surroundings = Surroundings(reckoner, 0.0)
    surroundings.see(Scan(ranges_m, ranges_m, seen), mind_beside=False)
    imagination = Imagination(reckoner, surroundings, RADIUS_M, Limits())
    choice = imagination.choose(seen, None, 1.0, FASTEST)
    return Gate.towards(abs(choice.gate.facing), 0.5, 0) if choice.motion is not Motion.FLY else choice.gate
