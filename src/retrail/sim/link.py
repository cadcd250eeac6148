"""The simulator as a link: `sim:`."""

import math
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_within
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command
from retrail.drive import Link, LinkError, Robot
from retrail.drive.recording import RECORDING
from retrail.drive.settings import settings_from
from retrail.sim.flight.drone import Airframe, SimDrone
from retrail.sim.flight.sites import Site, flight_building
from retrail.sim.lane.demonstration import ROBOT as LANE_ROBOT
from retrail.sim.paths import Expert, resampled, start_of, wander
from retrail.sim.robot import Flaws, SimRobot
from retrail.sim.worlds import open_world

USUAL_CAMERA = Camera(fov_deg=80, height_m=0.6)
DRONE_CAMERA = Camera(fov_deg=90, height_m=1.0)
TRACK_LAPS = 6


class SimLink(Link):
    """In lockstep, unless `realtime`.

    Given a `path`, it is also a rehearsal: when a recording starts with the robot at the path's start, an expert drives
    the path, and when the recording ends the robot is carried back.
    """

    def __init__(
        self, robot: SimRobot | SimDrone, rate_hz: float = 10, realtime: bool = False, path: np.ndarray | None = None
    ) -> None:
        self.robot, self.path = robot, path
        self.camera, self.lockstep = robot.camera, not realtime
        self.command = STOP
        self._period_s = 1 / rate_hz
        self._expert: Expert | None = None
        self._lock = threading.Lock()
        self._origin_s, self._due_s = time.monotonic() - robot.time_s, robot.time_s

    def now(self) -> float:
        return self.robot.time_s if self.lockstep else time.monotonic() - self._origin_s

    def observe(self, timeout_s: float) -> Frame | None:
        if self.lockstep:
            self.robot.advance(self.command, self._period_s)
            return self._frame()
        wait_s = self._due_s - self.now()
        time.sleep(min(max(wait_s, 0.0), timeout_s))
        if wait_s > timeout_s:
            return None
        self._due_s = max(self._due_s + self._period_s, self.now() + self._period_s / 2)
        with self._lock:
            self._catch_up()
            return self._frame()

    def send(self, command: Command) -> None:
        with self._lock:
            self._catch_up()
            if self._expert is None:
                self.command = command

    def veto(self, command: Command) -> str:
        if isinstance(self.robot, SimDrone) and self.robot.touched:
            raise LinkError("The simulated drone crashed.")
        return ""

    def overheard(self) -> Command | None:
        return self.command if self._expert else None

    def report(self, status: dict[str, Any]) -> None:
        if self.path is None:
            return
        with self._lock:
            if status["status"] != RECORDING:
                if self._expert:
                    self._expert, self.command, self.robot.pose = None, STOP, start_of(self.path)
            elif self._expert is None and math.dist(self.robot.pose[:2], self.path[0]) < 0.5:
                self._expert = Expert(self.path, self.robot.vehicle)

    def _catch_up(self) -> None:
        if not self.lockstep:
            self.robot.advance(self.command, self.now() - self.robot.time_s)

    def _frame(self) -> Frame:
        if self._expert:
            self.command = self._expert.command(self.robot.pose)
        return self.robot.frame()


@dataclass(frozen=True)
class SimOptions:
    """The same options give the same world and the same route, so one command can record what another repeats."""

    seed: int = 0  # chooses the route, and the building if no scene is given
    scene: str = ""  # a mesh file or a ROS map
    track: int | None = None  # a lane track to use instead, with a small robot on it
    drone: bool = False  # a quadrotor; its generated buildings are roofed, and have things hanging in them
    depth: bool = False  # whether a drone's frames have depth
    up: str | None = None
    scale: float = 1.0
    length: float = 8.0
    start: str | None = None  # "start" or "end" of the route
    width: int = 320
    rate: float = 10.0
    odometry: bool = True
    delay: float = 0.0
    speed_gain: float = 1.0
    turn_gain: float = 1.0

    def __post_init__(self) -> None:
        require_within("seed", self.seed, 0, 2**31, "Give a whole number.")
        require_within("track", self.track or 0, 0, 2**31, "Give a whole number.")
        if self.scene and self.track is not None:
            raise BadInput("scene and track each name a world. Give only one of them.")
        if self.drone and self.track is not None:
            raise BadInput("A lane track is for a ground robot. Leave out track or drone.")
        if self.depth and not self.drone:
            raise BadInput("Only the simulated drone has a depth camera. Add drone=true.")
        require_within("length", self.length, 1, 2000, "Give the route's length in metres.")
        require_within("width", self.width, 64, 1920, "Give the picture's width in pixels.")
        require_within("rate", self.rate, 3, 120, "Give frames a second.")
        require_within("delay", self.delay, 0, 2, "Give seconds from a command to its effect.")
        for name in ("speed_gain", "turn_gain"):
            require_within(name, getattr(self, name), 0.1, 10, "Give real over commanded motion.")
        if self.start not in (None, "start", "end"):
            raise BadInput(f"start is {self.start!r}. Give start or end.")


def open_sim(robot: Robot, realtime: bool = False, homing: bool = False) -> SimLink:
    """A simulated copy of `robot`, standing at one end of a random route."""
    if robot.address:
        raise BadInput(f"sim: takes no address, but has {robot.address!r}. Write it as sim:?seed=3 or sim:?scene=FILE")
    options = settings_from(SimOptions, robot.options, "the options of sim:")
    if options.track is None:
        world = robot.folder / options.scene if options.scene else options.seed
        scene = open_world(world, seed=options.seed, up=options.up, scale=options.scale)
        if options.drone and not options.scene:
            scene = flight_building(options.seed).scene
        path = wander(scene.plan, np.random.default_rng(options.seed), options.length)
        camera, vehicle = robot.camera.over(DRONE_CAMERA if options.drone else USUAL_CAMERA), robot.vehicle
    else:
        track = LANE_ROBOT.track(options.track)
        scene, path = track.scene, resampled(np.tile(track.centre[:, :2], (TRACK_LAPS, 1)))
        camera, vehicle = (
            robot.camera.over(LANE_ROBOT.camera),
            replace(robot.vehicle, radius_m=LANE_ROBOT.vehicle.radius_m),
        )
    at_end = homing if options.start is None else options.start == "end"
    pose = start_of(path[::-1]) + np.array([0, 0, math.pi]) if at_end else start_of(path)
    pinhole = camera.overridden(fov_deg=min(camera.fov_deg or 0, 150)) if camera.calibration else camera
    size = options.width, options.width * 3 // 4
    body: SimRobot | SimDrone
    if options.drone:
        gains = {"speed_gain": options.speed_gain, "turn_gain": options.turn_gain}
        airframe = Airframe(Airframe.lag_s + options.delay, **gains, telemetry=options.odometry, depth=options.depth)
        start = pose[0], pose[1], camera.height_m or 1.0, pose[2]
        body = SimDrone(Site(scene), start, pinhole, vehicle, airframe, size=size, seed=options.seed)
        body.advance(STOP, 0.01)  # compiles the collision test
    else:
        flaws = Flaws(options.speed_gain, options.turn_gain, options.delay, options.odometry)
        body = SimRobot(scene, pose, pinhole, vehicle, flaws, size=size, seed=options.seed)
    body.frame()  # compiles the rasteriser before the clock starts
    return SimLink(body, options.rate, realtime, path)
