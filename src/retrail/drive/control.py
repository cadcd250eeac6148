"""A person's hand on a run. Every method may be called from any thread."""

import math
import threading
import time
from enum import Enum

from retrail.core.pilot import STOP, Command
from retrail.drive.result import Tick

MANUAL_LIFE_S = 0.35  # manual input that is not repeated within this time becomes zero
HEARTBEAT_LIFE_S = 0.4


class Mode(str, Enum):
    """Who drives. MANUAL and STOPPED hold until `resume`."""

    PILOT = "pilot"
    MANUAL = "manual"
    STOPPED = "stopped"

    def __str__(self) -> str:
        return self.value


class Control:
    """Takes effect through the sender, so it works while `pilot.step` hangs. One control can serve many runs in turn.

    `latest` is the newest Tick, and `problem` says why frames have stopped being usable, if they have.
    """

    def __init__(self) -> None:
        self.latest: Tick | None = None
        self.problem = ""
        self.mode = Mode.PILOT
        self.abort_reason: str | None = None
        self.fresh_starts = 0  # how often a person has asked for motion anew
        self._lock = threading.Lock()
        self._stop_reason = ""
        self._manual, self._manual_until = STOP, -math.inf
        self._heartbeat_until = math.inf

    def manual(self, command: Command) -> None:
        """Take over from the pilot. Repeat it about ten times a second. It is ignored while stopped."""
        with self._lock:
            if self.mode is not Mode.STOPPED:
                self.fresh_starts += self._manual_command() == STOP
                self.mode, self._manual, self._manual_until = Mode.MANUAL, command, time.monotonic() + MANUAL_LIFE_S

    def stop(self, reason: str = "The stop button was pressed.") -> None:
        with self._lock:
            self.mode, self._stop_reason = Mode.STOPPED, reason

    def resume(self) -> None:
        """End a stop or a takeover."""
        with self._lock:
            self.mode, self._manual = Mode.PILOT, STOP
            self.fresh_starts += 1

    def heartbeat(self) -> None:
        """From the first call on, the vehicle is stopped unless this is repeated about ten times a second."""
        with self._lock:
            self._check_heartbeat()
            self._heartbeat_until = time.monotonic() + HEARTBEAT_LIFE_S

    def end_heartbeat(self) -> None:
        """Stop expecting heartbeats."""
        with self._lock:
            self._heartbeat_until = math.inf

    def abort(self, reason: str = "The run was cancelled.") -> None:
        """End the run in progress, or else the next one. It takes no lock, so a signal handler may call it."""
        self.abort_reason = reason

    def override(self) -> tuple[Command | None, str]:
        """The command that replaces the pilot's, if any, and the reason if that is a halt."""
        if (reason := self.abort_reason) is not None:
            return STOP, reason
        with self._lock:
            self._check_heartbeat()
            if self.mode is Mode.STOPPED:
                return STOP, self._stop_reason
            return (self._manual_command() if self.mode is Mode.MANUAL else None), ""

    def _manual_command(self) -> Command:
        return self._manual if time.monotonic() < self._manual_until else STOP

    def _check_heartbeat(self) -> None:
        if self._heartbeat_until != math.inf and time.monotonic() > self._heartbeat_until:
            self.mode, self._stop_reason = Mode.STOPPED, "The connection to the cockpit was lost."
