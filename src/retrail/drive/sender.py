"""The only code that sends commands. It never waits for the pilot."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from retrail.core.pilot import STOP, Command, Vehicle
from retrail.drive.control import Control
from retrail.drive.guards import Guards
from retrail.drive.link import Link

WATCH_S = 0.02  # how often the sender's own thread looks for a reason to stop
REPEAT_S = 0.05  # bases and autopilots time out unless an unchanged command is repeated
LINGER_S = 0.3  # zeros are repeated this long before falling silent, in case one is lost
PARTING_ZEROS = 3


def is_finite(command: Command) -> bool:
    return math.isfinite(command.vx + command.vy + command.vz + command.yaw_rate)


class Sender:
    """Chooses between the pilot, a person and zero; applies the limits; and keeps account of what was really sent."""

    def __init__(
        self, link: Link, vehicle: Vehicle, guards: Guards, control: Control, clock: Callable[[], float]
    ) -> None:
        self._link, self._vehicle, self._guards, self._control, self._clock = link, vehicle, guards, control, clock
        self.sent = STOP
        self.halted = ""
        self.vetoed = False
        self.distance_m = 0.0
        self.error: Exception | None = None
        self._lock = threading.Lock()
        self._offered: Command | None = None
        self._expires_at = self._sent_at = self._silent_after = -math.inf
        self._counted_to = self._summed_since = self._ramped_at = clock() - WATCH_S
        self._sums = [0.0, 0.0, 0.0, 0.0]
        self._changed = False

    def offer(self, command: Command | None, expires_at: float) -> Command:
        """Answer a frame, and return what was sent. With None, only a person may drive until it expires."""
        with self._lock:
            self._offered, self._expires_at = command, expires_at
            self._update(answering=True)
            return self.sent

    def watch(self) -> None:
        """Send whatever the passing of time, a person or a veto now calls for."""
        with self._lock:
            self._update(answering=False)

    def take_applied(self) -> Command:
        """The time-weighted mean of what was sent since the last call."""
        with self._lock:
            now = self._clock()
            self._account(now)
            span_s = now - self._summed_since
            mean = Command(*(total / span_s for total in self._sums)) if self._changed and span_s > 0 else self.sent
            self._sums, self._summed_since, self._changed = [0.0, 0.0, 0.0, 0.0], now, False
            return mean

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep watch from a thread, unless the link is in lockstep. However the block ends, zero is sent last."""
        done = threading.Event()
        thread = None if self._link.lockstep else threading.Thread(target=self._keep_watch, args=[done], daemon=True)
        if thread:
            thread.start()
        try:
            yield
        finally:
            done.set()
            with self._lock:
                self._account(now := self._clock())
                driving = self.sent != STOP or now < self._silent_after  # a stall can outlast the lingering
                self._offered, self._expires_at, self.sent = None, -math.inf, STOP
                for _ in range(PARTING_ZEROS if driving else 0):
                    self._send(STOP)
            if thread:
                thread.join()

    def _keep_watch(self, done: threading.Event) -> None:
        while not done.wait(WATCH_S):
            self.watch()

    def _update(self, answering: bool) -> None:
        now = self._clock()
        self._account(now)
        wanted = self._choose(now)
        command = STOP if wanted is None else self._speed_up_gently(self._vehicle.limit(wanted), now - self._ramped_at)
        self._ramped_at = now
        if self.sent != STOP or command != STOP or (wanted is not None and self._offered is not None):
            self._silent_after = now + LINGER_S
        if now < self._silent_after and (answering or command != self.sent or now - self._sent_at >= REPEAT_S):
            self._send(command)
            self._changed |= command != self.sent and now > self._summed_since
            self.sent, self._sent_at = command, now

    def _choose(self, now: float) -> Command | None:
        """The command to work towards, or None if nobody is driving."""
        wanted, self.halted = self._control.override()
        self.vetoed = False
        if self.halted or self.error or now >= self._expires_at:
            return None
        if wanted is None:
            wanted = self._offered
        elif wanted == STOP:
            return None
        if wanted is None or not is_finite(wanted):
            return None
        try:
            self.halted = self._link.veto(wanted)
        except Exception as error:  # the loop raises it; this thread must live on to send zero
            self.error = error
            return None
        self.vetoed = bool(self.halted)
        return STOP if self.vetoed else wanted

    def _speed_up_gently(self, wanted: Command, elapsed_s: float) -> Command:
        sent, gain = self.sent, self._guards.max_accel * elapsed_s
        return self._vehicle.limit(
            Command(
                _towards(sent.vx, wanted.vx, gain),
                _towards(sent.vy, wanted.vy, gain),
                _towards(sent.vz, wanted.vz, gain),
                _towards(sent.yaw_rate, wanted.yaw_rate, self._guards.max_yaw_accel * elapsed_s),
            )
        )

    def _send(self, command: Command) -> None:
        try:
            self._link.send(command)
        except Exception as error:  # as above
            self.error = self.error or error

    def _account(self, now: float) -> None:
        span_s, self._counted_to, sent, sums = now - self._counted_to, now, self.sent, self._sums
        if span_s > 0:
            for axis, speed in enumerate((sent.vx, sent.vy, sent.vz, sent.yaw_rate)):
                sums[axis] += speed * span_s
            self.distance_m += math.hypot(sent.vx, sent.vy) * span_s


def _towards(speed: float, wanted: float, gain: float) -> float:
    """`wanted`, but no more than `gain` faster in either direction than `speed` is."""
    return min(max(wanted, min(speed, 0.0) - gain), max(speed, 0.0) + gain)
