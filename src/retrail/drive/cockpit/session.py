"""What the cockpit's buttons do. One thread keeps the drive loop running, with a pilot or without."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, RetrailError
from retrail.core.pilot import STOP, Command, Pilot, clamp
from retrail.drive import flying
from retrail.drive.cockpit.shelf import JOBS, Shelf
from retrail.drive.control import Control, Mode
from retrail.drive.link import Link
from retrail.drive.loop import drive
from retrail.drive.result import Outcome, Tick
from retrail.drive.robot import Robot
from retrail.flight.intent import EXPLORE, PHRASES, Intent, understood
from retrail.flight.limits import Limits
from retrail.flight.pilot import FlightPilot
from retrail.recordings.recorder import Recorder
from retrail.recordings.ros_messages import ros2

FLY = "fly"
MIND_EVERY_S = 0.15
_RETRY_S = 0.3
_PARTING_S = 2.0
_ENDED = "You ended the run."
_log = logging.getLogger(__name__)


@dataclass
class Run:
    """`owner` is the page whose heartbeat keeps it going. `pilot` is None until it has loaded."""

    job: str
    path: Path | None
    owner: object
    pilot: Pilot | None = None
    ended: bool = False


class Session:
    """Use as a context manager. Methods may be called from any thread, and none waits for the robot or the disk."""

    def __init__(self, link: Link, robot: Robot, shelf: Shelf) -> None:
        self.link, self.robot, self.shelf, self.control = link, robot, shelf, Control()
        self.mind: np.ndarray | None = None
        self._lock = threading.RLock()
        self._run: Run | None = None
        self._recording_lock = threading.Lock()  # apart, since it may wait for the disk
        self._recorder: Recorder | None = None
        self._record_to: Path | None = None
        self._recorded_from_s = self._minded_at = self._seen_at = -math.inf
        self._teaching: float | None = None
        self._intent: Intent = None
        self._notice: dict[str, Any] = {"text": "", "bad": False}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_driving, name="cockpit drive", daemon=True)

    def __enter__(self) -> "Session":
        ros2()  # loading the message types when Record is first pressed would hold up the drive loop
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closing.set()
            self.control.abort("The cockpit was closed.")
        self._thread.join(_PARTING_S)  # a hung link never returns, but the sender has long since sent zero
        self._finish_recording()

    @property
    def camera(self) -> Camera:
        return self.robot.camera.over(self.link.camera)

    def steer(self, forward: float, left: float) -> None:
        """Stick positions from -1 to 1. Any input takes over from the pilot, until `resume`."""
        vehicle = self.robot.vehicle
        speed, turn = clamp(forward, 1) * vehicle.max_speed, clamp(left, 1) * vehicle.max_yaw_rate
        self.control.manual(Command(vx=speed, yaw_rate=turn))

    def stop(self) -> None:
        self.control.stop()

    def resume(self, page: object) -> None:
        """The page that resumes a run becomes its owner."""
        with self._lock:
            if self._run:
                self._run.owner = page
            self.heartbeat(page)
            self.control.resume()

    def heartbeat(self, page: object) -> None:
        with self._lock:
            if self._run and self._run.pilot and self._run.owner is page:
                self.control.heartbeat()

    def leave(self, page: object) -> None:
        with self._lock:
            if self._run and self._run.owner is page:
                self.control.stop("The connection to the cockpit was lost.")

    def start(self, job: str, name: str, page: object) -> None:
        """`name` is the job's file, or for a flight its first intent."""
        if job == FLY:
            self.intend(name)
        path = None if job == FLY else self.shelf.find(JOBS[job], name)
        with self._lock:
            if self._run:
                raise BadInput("A run is in progress. End it first.")
            if self.control.mode is Mode.STOPPED:
                raise BadInput("The robot is stopped. Press Resume first.")
            self.tell("")
            self._run = Run(job, path, page)
            self.control.resume()
            self.control.abort()  # of the idle run

    def intend(self, phrase: str) -> None:
        """Tell the flight in progress, or else the next one, where to go."""
        if not flying.may_fly(self.robot):
            raise BadInput("This robot is not a drone. Open the cockpit on mavlink:, or on sim:?drone=true")
        self._intent = understood(phrase)
        if (run := self._run) and isinstance(run.pilot, FlightPilot):
            run.pilot.intent = self._intent

    def end_run(self) -> None:
        with self._lock:
            if self._run:
                self._run.ended = True
                self.control.abort(_ENDED)

    def record(self, name: str) -> None:
        with self._lock:
            if self._record_to or self._recorder:
                raise BadInput("A recording is in progress. Finish it first.")
            self._record_to = self.shelf.new_recording(name)
            self.tell("")

    def end_recording(self) -> None:
        threading.Thread(target=self._finish_recording, name="cockpit saving").start()

    def teach(self, name: str) -> None:
        path = self.shelf.find("recordings", name)
        with self._lock:
            if self._teaching is not None or self._run or path == self._record_to:
                raise BadInput("Teaching needs a finished recording and the robot's whole attention. Finish first.")
            self._teaching = 0.0
            self.tell("")
        threading.Thread(target=self._teach, args=[path], name="cockpit teaching", daemon=True).start()

    def tell(self, text: str, bad: bool = False, made: Path | None = None) -> None:
        """Leave a notice for every page. They select the file that was `made`."""
        self._notice = {"text": text, "bad": bad, "made": made.name if made else None}

    def state(self) -> dict[str, Any]:
        """Everything that a page shows but the pictures, ready for JSON."""
        tick, run, recorder = self.control.latest, self._run, self._recorder
        fresh = tick is not None and time.monotonic() - self._seen_at < 1
        recorded_s = tick.frame.time_s - self._recorded_from_s if tick and recorder and recorder.frames else 0.0
        return {
            "mode": self.control.mode.value,
            "halted": self.control.override()[1] if self.control.mode is Mode.STOPPED else "",
            "problem": self.control.problem,
            "tick": tick.to_dict() if tick and fresh else None,
            "run": run and {"job": run.job, "name": run.path.name if run.path else "", "loading": run.pilot is None},
            "phrases": [EXPLORE, *PHRASES] if flying.may_fly(self.robot) else [],
            "recording": (path := self._record_to) and {"name": path.name, "seconds": max(recorded_s, 0)},
            "teaching": self._teaching,
            "notice": self._notice,
        }

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """A failure becomes a notice, so that the cockpit lives on."""
        try:
            yield
        except RetrailError as error:
            self.tell(str(error), bad=True)
        except Exception as error:
            _log.exception("The cockpit met an unexpected error.")
            self.tell(f"Unexpected {type(error).__name__}: {error}", bad=True)

    def _keep_driving(self) -> None:
        while True:
            with self._lock:
                if self._closing.is_set():
                    return
                run = self._run
                self.control.abort_reason = _ENDED if run and run.ended else None
            with self._reporting():
                self._drive_with_pilot(run) if run else self._drive_by_hand()
            if not self._run:
                self._closing.wait(_RETRY_S)

    def _drive_by_hand(self) -> None:
        guards = replace(self.robot.guards, run_s=math.inf)
        result = drive(self.link, None, self.robot.vehicle, guards, control=self.control, on_step=self._on_step)
        if not self._run:
            self.control.problem = result.reason

    def _drive_with_pilot(self, run: Run) -> None:
        try:
            vehicle, guards = self.robot.vehicle, self.robot.guards
            if run.path:
                pilot = self.shelf.pilot(run.job, run.path, self.camera, vehicle)
            else:
                camera, limits = (
                    flying.at_flying_height(self.camera),
                    Limits(radius_m=flying.usual_radius_m(self.robot)),
                )
                pilot = FlightPilot(camera, vehicle, intent=self._intent, limits=limits)
                guards = guards if guards.run_s < math.inf else replace(guards, run_s=flying.USUAL_FLIGHT_S)
            with self._lock:
                run.pilot = pilot
                self.control.heartbeat()
            result = drive(self.link, pilot, vehicle, guards, control=self.control, on_step=self._on_step)
        finally:
            with self._lock:
                self._run = self.mind = None
                self.control.end_heartbeat()
        summary = f"{result.outcome.value.capitalize()} after {result.duration_s:.0f} s and {result.distance_m:.1f} m."
        wanted = Outcome.TIMED_OUT if run.job == FLY else Outcome.ARRIVED  # a flight has nowhere to arrive
        self.tell(f"{summary} {result.reason}".strip(), bad=result.outcome is not wanted)

    def _on_step(self, tick: Tick) -> None:
        self._seen_at = time.monotonic()
        if (run := self._run) and run.pilot and self._seen_at - self._minded_at >= MIND_EVERY_S:
            self.mind, self._minded_at = run.pilot.mind_picture(), self._seen_at
        try:
            self._add_to_recording(tick)
        except BadInput as error:  # driving on would waste the person's time, as nothing more is kept
            self.control.stop(str(error))
            self._finish_recording()

    def _add_to_recording(self, tick: Tick) -> None:
        with self._recording_lock:
            if self._record_to is None:
                return
            if self._recorder is None:
                self._recorder, self._recorded_from_s = Recorder(self._record_to, self.camera), tick.frame.time_s
            # While we send nothing, someone else may be driving, and a zero would be a false label.
            command = self.link.overheard() if tick.step is None and tick.command == STOP else tick.command
            takeover = tick.takeover and tick.step is not None
            self._recorder.add(tick.frame, command, takeover, tick.step.status if tick.step else "")

    def _finish_recording(self) -> None:
        with self._recording_lock:
            wanted, recorder, self._record_to, self._recorder = self._record_to, self._recorder, None, None
        with self._reporting():
            if recorder:
                recorder.close()
                self.tell(f"Saved {recorder.path.name}: {recorder.frames} frames.", made=recorder.path)
            elif wanted:
                self.tell("Nothing was recorded.", bad=True)

    def _teach(self, path: Path) -> None:
        with self._reporting():
            route, warnings = self.shelf.teach(path, self.robot.camera, lambda done: setattr(self, "_teaching", done))
            self.tell(" ".join([f"Taught {route.name}.", *warnings]), bad=bool(warnings), made=route)
        self._teaching = None
