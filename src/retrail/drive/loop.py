"""The drive loop: a frame in, a guarded command out, until the run has a result."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress

from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command, Pilot, Status, Step, Vehicle
from retrail.drive.control import Control, Mode
from retrail.drive.guards import FrameGuard, Guards
from retrail.drive.link import Link, LinkError, NoPicture
from retrail.drive.pilot_thread import PilotThread
from retrail.drive.result import Outcome, Result, Tick
from retrail.drive.sender import Sender, is_finite
from retrail.drive.signals import on_quit_signals

POLL_S = 0.1
REPORT_S = 0.2
LAST_STEP_S = 1.0  # a run that is ending lets the pilot's step last this long


def drive(
    link: Link,
    pilot: Pilot | None,
    vehicle: Vehicle,
    guards: Guards | None = None,
    *,
    control: Control | None = None,
    on_step: Callable[[Tick], None] | None = None,
    catch_signals: bool | None = None,
) -> Result:
    """Drive until the pilot arrives, a limit is reached or `control.abort` is called. The link stays open.

    With no pilot, frames flow and only manual input moves the vehicle. An exception from the pilot or from `on_step`
    stops the vehicle and is then raised. Signals to quit or suspend end the run as aborted if `catch_signals`, which
    is the default except in lockstep. Except in lockstep, too, `pilot.step` is called on a thread of its own.
    """
    run = _Run(link, pilot, vehicle, guards or Guards(), control or Control(), on_step)
    catching = not link.lockstep if catch_signals is None else catch_signals
    with on_quit_signals(run.quit) if catching else nullcontext():
        return run.to_its_end()


def wait_for_camera(link: Link, wake_s: float) -> Frame:
    """The first readable frame, by which time `link.camera` is known. Raises NoPicture if none comes."""
    clock, fault = link.now if link.lockstep else time.monotonic, ""
    deadline = clock() + wake_s
    while clock() < deadline:
        try:
            if frame := link.observe(POLL_S):
                return frame
        except BadInput as error:
            fault = str(error)
    raise NoPicture(f"No usable picture came in {wake_s:g} s. {fault or link.why_no_frames()}")


class _Ended(BaseException):
    """Not an Exception, so that it also passes through a pilot that catches those."""

    def __init__(self, outcome: Outcome, reason: str = "") -> None:
        self.outcome, self.reason = outcome, reason


class _Run:
    def __init__(
        self,
        link: Link,
        pilot: Pilot | None,
        vehicle: Vehicle,
        guards: Guards,
        control: Control,
        on_step: Callable[[Tick], None] | None,
    ) -> None:
        self._link, self._pilot, self._guards, self._control, self._on_step = link, pilot, guards, control, on_step
        self._clock = link.now if link.lockstep else time.monotonic
        self._sender = Sender(link, vehicle, guards, control, self._clock)
        self._frame_guard = FrameGuard(guards)
        self._started_at = self._seen_at = self._answered_at = self._clock()
        self._reported_at = self._blocked_since = self._lost_since = -math.inf
        self._frames = self._dropped = 0
        self._period_s = 0.0
        self._fault = ""
        self._fresh_starts = control.fresh_starts
        self._progress: float | None = None
        self._marks: list[str] = []
        self._in_pilot = False
        self._pilot_thread = PilotThread(pilot) if pilot and not link.lockstep else None

    def quit(self, signal_name: str) -> None:
        reason = f"Interrupted by {signal_name}."
        self._control.abort(reason)
        if self._in_pilot:  # it may never return
            raise _Ended(Outcome.ABORTED, reason)

    def to_its_end(self) -> Result:
        try:
            with self._sender.running():
                while True:
                    self._turn()
        except _Ended as end:
            outcome, reason = end.outcome, end.reason
        except LinkError as error:
            outcome, reason = Outcome.ABORTED, str(error)
        finally:
            if self._pilot_thread:
                self._pilot_thread.close()
            cancelled, self._control.abort_reason = self._control.abort_reason is not None, None
        duration_s = self._clock() - self._started_at if self._frames else 0.0
        account = duration_s, self._sender.distance_m, self._progress, self._frames, self._dropped, tuple(self._marks)
        result = Result(outcome, reason, *account, cancelled=cancelled and outcome is Outcome.ABORTED)
        if self._pilot:
            with suppress(LinkError, OSError):  # a broken link must not hide the result
                self._link.report({"status": outcome.value, "reason": reason, "ended": True})
        return result

    def _turn(self) -> None:
        self._end_if_aborted()
        if frame := self._usable_frame():
            self._answer(frame)
        else:
            self._wait_for_camera()
        self._end_if_out_of_time()

    def _end_if_aborted(self) -> None:
        if self._sender.error:
            raise self._sender.error
        if (reason := self._control.abort_reason) is not None:
            raise _Ended(Outcome.ABORTED, reason)

    def _end_if_out_of_time(self) -> None:
        if self._frames and self._clock() - self._started_at >= self._guards.run_s:
            raise _Ended(Outcome.TIMED_OUT, f"The run reached its limit of {self._guards.run_s:g} s.")

    def _usable_frame(self) -> Frame | None:
        if self._fresh_starts != self._control.fresh_starts:  # a person may back a stuck robot away
            self._fresh_starts = self._control.fresh_starts
            self._frame_guard.thaw()
        try:
            if (frame := self._link.observe(POLL_S)) is None:
                return None
            self._fault = self._frame_guard.fault(frame, self._link.now(), self._sender.sent)
        except BadInput as error:
            self._fault = str(error)
        self._dropped += bool(self._fault)
        return None if self._fault else frame

    def _wait_for_camera(self) -> None:
        """A dropped frame leaves the last command to expire, so one bad picture does not jolt the robot."""
        if self._frame_guard.frozen:
            self._sender.offer(None, -math.inf)
        else:
            self._sender.watch()
        blind_s = self._clock() - self._answered_at
        if blind_s >= self._guards.command_life_s:
            self._control.problem = self._fault or f"No picture is arriving. {self._link.why_no_frames()}"
        if blind_s >= (limit_s := self._guards.blind_s if self._frames else self._guards.wake_s):
            raise _Ended(Outcome.ABORTED, f"No usable picture for {limit_s:g} s. {self._control.problem}".strip())

    def _answer(self, frame: Frame) -> None:
        now = self._clock()
        taken_at = now - self._frame_guard.age_s
        self._count_frame(now)
        step = self._ask_pilot(frame)
        sent = self._sender.offer(_permitted(step) if step else None, taken_at + self._guards.command_life_s)
        control, rate_hz = self._control, 1 / self._period_s if self._period_s else 0.0
        self._answered_at = self._clock()
        timing = now - self._started_at, self._answered_at - taken_at, rate_hz
        control.latest = tick = Tick(frame, step, sent, control.mode is Mode.MANUAL, self._sender.halted, *timing)
        control.problem = ""
        if self._on_step:
            self._on_step(tick)
        if step:
            if not self._link.lockstep and (step.mark or now - self._reported_at >= REPORT_S):
                self._reported_at = now
                self._link.report(tick.to_dict())
            self._judge(step, now)

    def _count_frame(self, now: float) -> None:
        if self._frames:
            self._period_s += (now - self._seen_at - self._period_s) / min(self._frames, 10)
        else:
            self._started_at = self._blocked_since = self._lost_since = now
        self._frames, self._seen_at = self._frames + 1, now

    def _ask_pilot(self, frame: Frame) -> Step | None:
        if self._pilot is None:
            return None
        applied = self._sender.take_applied()
        if self._pilot_thread:
            step = self._wait_for_pilot(self._pilot_thread.ask(frame, applied))
        else:
            self._in_pilot = True
            try:
                step = self._pilot.step(frame, applied)
            finally:
                self._in_pilot = False
        if not isinstance(getattr(step, "command", None), Command):
            raise BadInput(f"The pilot answered with {step!r:.80}. Return Step(Command(...), status).")
        if not is_finite(step.command):
            raise _Ended(Outcome.ABORTED, f"The pilot's answer is not a finite number: {step.command}.")
        return step

    def _wait_for_pilot(self, answer: Future[Step]) -> Step:
        asked_at = self._clock()
        while not wait([answer], POLL_S).done:
            waited_s = self._clock() - asked_at
            if waited_s >= LAST_STEP_S:
                self._end_if_aborted()
                self._end_if_out_of_time()
            if waited_s >= self._guards.hung_s:
                raise _Ended(Outcome.ABORTED, f"The pilot did not answer a picture in {self._guards.hung_s:g} s.")
        return answer.result()

    def _judge(self, step: Step, now: float) -> None:
        """End the run if it has arrived or waited too long. Time under a person's control does not count as waiting."""
        self._progress = None if step.progress is None else float(step.progress)
        if step.mark:
            self._marks.append(step.mark)
        if step.status is Status.ARRIVED:
            raise _Ended(Outcome.ARRIVED)
        alone, vetoed = self._control.mode is Mode.PILOT, self._sender.vetoed
        if not (alone and (vetoed or step.status is Status.BLOCKED)):
            self._blocked_since = now
        if not alone or vetoed or step.status not in (Status.SEARCHING, Status.LOST):
            self._lost_since = now
        if now - self._blocked_since >= self._guards.blocked_s:
            cause = self._sender.halted or step.reason
            raise _Ended(Outcome.BLOCKED, f"The way stayed blocked for {self._guards.blocked_s:g} s. {cause}".strip())
        if now - self._lost_since >= self._guards.lost_s:
            raise _Ended(Outcome.LOST, f"The way was not found in {self._guards.lost_s:g} s. {step.reason}".strip())


def _permitted(step: Step) -> Command:
    """Only a driving pilot may translate."""
    if step.status is Status.DRIVING:
        return step.command
    return STOP if step.status is Status.ARRIVED else Command(yaw_rate=step.command.yaw_rate)
