"""A taught route as a drone's intent: the route pilot knows where to go, and the flight pilot how to get there."""

import math
from dataclasses import replace

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.geometry import attitude
from retrail.core.pilot import STOP, Command, Status, Step
from retrail.flight.intent import Waypoints
from retrail.flight.pilot import FASTEST, OUT_OF_LIMITS, FlightPilot
from retrail.route.docking import LINING_UP
from retrail.route.manoeuvres import LOOKING
from retrail.route.pilot import RoutePilot
from retrail.route.route import Route

JOINING_STATION, DOCKING_M = 2, 0.9
SLIDING_M, SLIDING_RATE = 0.3, 1.5  # m/s for each metre that is left


class RouteFlight:
    """Repeats `route`, or with `home` returns along it, flying round whatever is in the way.

    The route pilot keeps the controls only to search, to glance at a taught view, and to dock, and the flight
    pilot's limits hold then too.
    """

    def __init__(self, route: Route, flight: FlightPilot, home: bool = False, *, to: str | None = None) -> None:
        flight.vehicle = replace(flight.vehicle, max_speed=min(flight.vehicle.max_speed, FASTEST), may_reverse=False)
        self.flight = flight
        self.follower = RoutePilot(route, flight.camera, flight.vehicle, home, to=to, airborne=True)
        self._command = STOP

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        applied = self._command if applied is None else applied
        followed = self.follower.step(levelled(frame, self.flight.camera), applied)
        ahead = self._ahead(frame, followed)
        self.flight.intent = None if ahead is None else Waypoints(ahead)
        flown = self.flight.step(frame, applied)
        step = followed
        forbidden = flown.reason == OUT_OF_LIMITS or (flown.status is Status.LOST and followed.command.vx != 0)
        if forbidden or (ahead is not None and flown.status is not Status.ARRIVED):
            step = replace(flown, progress=followed.progress, mark=followed.mark)
        elif followed.command.vx > 0 and (objection := self.flight.objection(followed.command.vx)):
            step = replace(followed, command=STOP, status=Status.BLOCKED, reason=objection)
        elif followed.status is Status.DRIVING and followed.reason != LOOKING:
            step = replace(followed, command=self._docking(frame, followed))
        self._command = step.command
        return step

    def mind_picture(self) -> np.ndarray:
        return self.flight.mind_picture()

    def _ahead(self, frame: Frame, followed: Step) -> np.ndarray | None:
        """Points of the taught line to fly to, or None while the route pilot has need of the drone."""
        # What blocks a robot on the floor need not block a drone.
        if followed.status not in (Status.DRIVING, Status.BLOCKED) or followed.reason in (LOOKING, LINING_UP):
            return None
        outlook = self.follower.navigator_for(frame).outlook()
        if outlook.last_leg and outlook.left_m < DOCKING_M:
            return None
        return outlook.line[JOINING_STATION:] if len(outlook.line) > JOINING_STATION else outlook.line[-1:]

    def _docking(self, frame: Frame, followed: Step) -> Command:
        """Close to the goal a drone slides onto it, or it would drift off again during every turn."""
        if frame.odometry is None:  # the route pilot would not know of a move sideways
            return followed.command
        navigator, reckoner = self.follower.navigator_for(frame), self.flight.reckoner
        x, y, _ = navigator.seen_from_here(navigator.course.poses[-1]).tolist()
        from_start_m = abs(reckoner.at + complex(x, y) * reckoner.heading)
        if math.hypot(x, y) > SLIDING_M or from_start_m > self.flight.limits.radius_m:
            return followed.command
        yaw_rate = followed.command.yaw_rate if followed.reason == LINING_UP else 0.0
        return self.flight.vehicle.limit(Command(SLIDING_RATE * x, SLIDING_RATE * y, 0.0, yaw_rate))


def levelled(frame: Frame, camera: Camera) -> Frame:
    """The frame as its camera would have taken it with the body level, which is what a route pilot expects."""
    if frame.tilt is None:
        return frame
    height, width = frame.image.shape[:2]
    lens, mount = camera.lens(width, height), attitude(0, math.radians(camera.pitch_deg), 0)
    to_pixels = np.array([[lens.cx, -lens.fx, 0], [lens.cy, 0, -lens.fy], [1, 0, 0]]) @ mount.T
    warp = to_pixels @ attitude(0, *frame.tilt) @ np.linalg.inv(to_pixels)
    image = cv2.warpPerspective(frame.image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return replace(frame, image=image, tilt=None)
