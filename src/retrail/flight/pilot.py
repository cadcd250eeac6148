"""The flight pilot: picture, distances, imagined gate, latent, command."""

import math
from dataclasses import replace

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_within
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command, Status, Step, Vehicle
from retrail.flight import models
from retrail.flight.eyes import Eyes, Trouble
from retrail.flight.gate import OPENING_SHADE, Gate
from retrail.flight.imagination import Imagination, Motion
from retrail.flight.intent import Heading, Intent, plan_of, understood
from retrail.flight.itinerary import Errand
from retrail.flight.limits import Limits
from retrail.flight.models import Scan
from retrail.flight.reckoning import Reckoner
from retrail.flight.sightings import FIRM
from retrail.flight.surroundings import Surroundings

FASTEST, FASTEST_TURN = 1.8, 2.0  # m/s and rad/s; the encoders see too little far ahead for more
MOST_PER_FRAME_M, MOST_TURN_PER_FRAME = 0.45, 0.42
MOST_STALE_FRAMES = 2
NO_WAY = "No way is free. Turning to look for one."
STALE = "The frames' times stand still, or are 2 s or more apart. Give several a second, each with its time."
OUT_OF_LIMITS = "The drone is outside its limits of height. Bring it to the height that it is to fly at."
AT_FENCE = "The drone is at its limit of distance from the start. Raise --radius to let it go on."
IN_THE_WAY = "Something is in the way at the drone's height."
HEIGHT_LEEWAY_M, NEAR_FENCE_M = 0.2, 0.7
STOPPING_S = 0.6
_AHEAD = np.ones(1, np.complex64)
_SHADE_COLOURS = np.array([(24, 27, 34), (60, 95, 150), (255, 140, 40)])  # of the background, the opening and the bars


def belief_picture(shades: np.ndarray) -> np.ndarray:
    """A segmented picture, enlarged and coloured for people."""
    large = cv2.resize(shades, None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC)
    return np.dstack([np.interp(large, (0, OPENING_SHADE, 1), channel) for channel in _SHADE_COLOURS.T]).astype(
        np.uint8
    )


class FlightPilot:
    """Flies at `camera.height_m` through buildings that it has never seen, exploring unless it has an `intent`.

    `sense` is "colour" or "depth"; by default, depth is used whenever a frame has it. `weights` is a folder that
    `retrail train flight` wrote. Frames' odometry, altitude and tilt are used where they are given.
    """

    def __init__(
        self,
        camera: Camera,
        vehicle: Vehicle,
        *,
        intent: Intent = None,
        limits: Limits | None = None,
        sense: str | None = None,
        weights: models.Folder = None,
    ) -> None:
        if unknown := camera.unknowns:
            raise BadInput(f"The camera's {' and '.join(unknown)} must be known to fly. Give --fov and --height.")
        if not vehicle.turns_on_the_spot:
            raise BadInput("A drone turns on the spot, but this vehicle has a turning radius. Set it to 0.")
        assert camera.height_m is not None
        limits = limits or Limits(ceiling_m=max(Limits().ceiling_m, camera.height_m))
        require_within(
            "The flying height", camera.height_m, limits.floor_m, limits.ceiling_m, "Change it, or the ceiling."
        )
        self.camera, self.vehicle, self.limits = camera, vehicle, limits
        self._vae, self._controller = models.GateVae(weights), models.Controller(weights)
        self._eyes, self._height_m, self.intent = Eyes(camera, sense, weights), camera.height_m, intent
        self.restart()

    def restart(self) -> None:
        """Forget the flight so far. The next frame is the start, from which the intent and the limits are taken."""
        self.reckoner = Reckoner(self._height_m)
        self._surroundings = Surroundings(self.reckoner, self.camera.forward_m)
        self._imagination = Imagination(self.reckoner, self._surroundings, self.vehicle.radius_m, self.limits)
        self._altitude_m, self._command, self._stale_frames, self._lost_turn = self._height_m, STOP, -1, 0.0
        self._plan: Heading | Errand | None = None
        self._intent_is_new = True
        self.gate: Gate | None = None  # as last imagined
        self.latent: np.ndarray | None = None  # of that gate, and all that the controller was given

    @property
    def intent(self) -> Intent:
        """A direction (x, y, z), a phrase, `Waypoints`, or None to explore.

        It is taken in the body's frame at the next step, and then held in the world until it is set again.
        """
        return self._intent

    @intent.setter
    def intent(self, intent: Intent) -> None:
        self._intent, self._intent_is_new = understood(intent), True

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        """`applied` is the command really sent since the previous frame; None means the pilot's own."""
        if not isinstance(frame, Frame):
            raise BadInput(f"step takes a Frame, not {type(frame).__name__}. Pass Frame(image, time_s).")
        self.reckoner.advance(frame, self._command if applied is None else applied)
        self._stale_frames = 0 if self.reckoner.elapsed_s else self._stale_frames + 1
        if self._intent_is_new:
            self._intent_is_new = False  # first, since another thread may be setting the next
            self._plan = plan_of(self._intent, self.reckoner, self._altitude_m)
        step = self._answer(self._look(frame))
        self._command = step.command
        return replace(step, progress=self._plan.progress) if self._plan else step

    def mind_picture(self) -> np.ndarray:
        """The belief view: what the VAE's decoder makes of the latent that the controller was last given."""
        latent = self._vae.encode(0 * Gate(1, 0, 0, 0).picture()) if self.latent is None else self.latent
        return belief_picture(self._vae.decode(latent))

    def objection(self, speed: float) -> str:
        """Why another pilot may not fly this drone straight ahead at `speed` now, or ""."""
        needed_m = speed * (STOPPING_S + self.reckoner.period_s)
        if self._to_fence_m() < needed_m + 0.1:
            return AT_FENCE
        free_m = self._surroundings.free_m(_AHEAD, np.array([self.vehicle.radius_m]), FIRM).item()
        return IN_THE_WAY if free_m < min(needed_m, 0.25) else ""

    def _to_fence_m(self) -> float:
        return self.limits.to_fence_m(self.reckoner.at, _AHEAD * self.reckoner.heading).item()

    def _look(self, frame: Frame) -> Scan | Trouble:
        return self._eyes.scan(frame, self.reckoner.altitude_m)

    def _answer(self, scan: Scan | Trouble) -> Step:
        self._surroundings.see(scan if isinstance(scan, Scan) else None)
        wish = self._plan.wish() if self._plan else None
        if self._plan and self._plan.arrived:
            return Step(STOP, Status.ARRIVED)
        if self._stale_frames > MOST_STALE_FRAMES:
            return Step(STOP, Status.LOST, reason=STALE)
        if (
            not self.limits.floor_m - HEIGHT_LEEWAY_M
            < self.reckoner.altitude_m
            < self.limits.ceiling_m + HEIGHT_LEEWAY_M
        ):
            return Step(STOP, Status.BLOCKED, reason=OUT_OF_LIMITS)
        if isinstance(scan, Trouble):
            return self._lost(scan)
        self._lost_turn = 0.0
        altitude_m = min(max(wish.altitude_m if wish else self._altitude_m, self.limits.floor_m), self.limits.ceiling_m)
        self._altitude_m = self.reckoner.altitude_m if wish and wish.sloping else altitude_m
        choice = self._imagination.choose(scan.seen, wish, altitude_m, self._speed)
        command = self._fly_at(choice.gate)
        if choice.motion is Motion.BLOCKED:
            reason = AT_FENCE if self._to_fence_m() < NEAR_FENCE_M else NO_WAY
            return Step(Command(yaw_rate=command.yaw_rate), Status.BLOCKED, reason=reason)
        if choice.motion is not Motion.FLY:
            command = Command(vz=command.vz if choice.motion is Motion.CLIMB else 0.0, yaw_rate=command.yaw_rate)
        return Step(command, Status.DRIVING)

    def _lost(self, trouble: Trouble) -> Step:
        """The trouble may be only a bare wall close ahead, so the drone turns round once before it waits."""
        self._lost_turn += abs(self._command.yaw_rate) * self.reckoner.elapsed_s
        if trouble is Trouble.DARK or self._lost_turn > math.tau:
            self.gate = self.latent = None
            return Step(STOP, Status.LOST, reason=trouble.value)
        turn = self._fly_at(self._imagination.look_round().gate).yaw_rate
        return Step(Command(yaw_rate=turn), Status.LOST, reason=trouble.value)

    @property
    def _speed(self) -> float:
        return min(self.vehicle.max_speed, FASTEST, MOST_PER_FRAME_M / self.reckoner.period_s)

    def _fly_at(self, gate: Gate) -> Command:
        self.gate, self.latent = gate, self._vae.encode(gate.picture())
        yaw_rate = min(self.vehicle.max_yaw_rate, FASTEST_TURN, MOST_TURN_PER_FRAME / self.reckoner.period_s)
        command = self._controller.answer(self.latent, self._speed, yaw_rate)
        over = max(math.hypot(command.vx, command.vy, command.vz) / self._speed, 1)
        return self.vehicle.limit(Command(command.vx / over, command.vy / over, command.vz / over, command.yaw_rate))
