"""The loop's rules, on simulated time."""

import math
from dataclasses import replace

import numpy as np
import pytest

from retrail import BadInput, Command, Frame, Status, Step, Vehicle
from retrail.core.pilot import STOP
from retrail.drive import Control, Guards, Link, LinkError, Outcome, drive

AHEAD = Step(Command(0.5), Status.DRIVING)
ARRIVED = Step(STOP, Status.ARRIVED, progress=1.0)
INSTANT = Guards(max_accel=1000, max_yaw_accel=1000)


class Bench(Link):
    """Ten frames a second. `spoil` may replace each frame after the tenth."""

    lockstep = True

    def __init__(self, spoil=lambda frame: frame, veto=lambda time_s: ""):
        self.count, self.sent, self.spoil, self.vetoing = 0, [], spoil, veto

    def now(self):
        return self.count / 10

    def observe(self, timeout_s):
        self.count += 1
        frame = Frame(np.full((16, 16, 3), self.count % 256, np.uint8), self.now())
        return self.spoil(frame) if self.count > 10 else frame

    def send(self, command):
        self.sent.append((self.now(), command))

    def veto(self, command):
        return self.vetoing(self.now())

    def stopped_at(self):
        """When the last motion was replaced by zero."""
        last_moving = max(index for index, (_, command) in enumerate(self.sent) if command != STOP)
        return self.sent[last_moving + 1][0]


class Scripted:
    def __init__(self, answer):
        self.answer, self.applied = answer, {}

    def step(self, frame, applied=None):
        self.applied[round(frame.time_s, 1)] = applied
        return self.answer(frame.time_s)


def run(link, answer=lambda _: AHEAD, guards=INSTANT, vehicle=None, **options):
    return drive(link, Scripted(answer), vehicle or Vehicle(), replace(guards, run_s=min(guards.run_s, 100)), **options)


def test_arriving_ends_with_zero_and_a_full_account():
    link = Bench()
    result = run(link, lambda t: ARRIVED if t > 2.05 else replace(AHEAD, mark="door" if t == 1 else None))
    assert (result.outcome, result.frames, result.marks, result.progress) == (Outcome.ARRIVED, 21, ("door",), 1.0)
    assert result.distance_m == pytest.approx(1.0)
    assert link.sent[-1] == (2.1, STOP)


def test_speed_and_acceleration_are_limited_but_a_stop_is_immediate():
    link = Bench()
    run(link, lambda t: ARRIVED if t > 2.05 else Step(Command(9, yaw_rate=-9), Status.DRIVING), Guards())
    speeds = np.array([(command.vx, -command.yaw_rate) for _, command in link.sent])
    np.testing.assert_allclose(speeds.max(axis=0), [0.5, 1.4])
    np.testing.assert_allclose(np.diff(speeds, axis=0).max(axis=0), [0.1, 0.6])
    np.testing.assert_allclose(np.diff(speeds, axis=0).min(axis=0), [-0.5, -1.4])


def test_a_car_never_turns_tighter_than_it_can_while_speeding_up():
    link = Bench()
    turning = Step(Command(0.5, yaw_rate=1.4), Status.DRIVING)
    run(link, lambda _: turning, Guards(run_s=1), Vehicle(min_turn_radius_m=1.0))
    assert all(command.yaw_rate <= command.vx for _, command in link.sent)
    assert max(command.yaw_rate for _, command in link.sent) == 0.5


@pytest.mark.parametrize(
    ("status", "outcome", "waited_s"),
    [(Status.SEARCHING, Outcome.LOST, 45), (Status.LOST, Outcome.LOST, 45), (Status.BLOCKED, Outcome.BLOCKED, 60)],
)
def test_a_pilot_that_is_not_driving_may_only_turn_and_not_for_ever(status, outcome, waited_s):
    link = Bench()
    result = run(link, lambda _: Step(Command(0.5, yaw_rate=0.3), status, reason="Because."))
    assert {command for _, command in link.sent} == {Command(yaw_rate=0.3), STOP}
    assert (result.outcome, result.duration_s) == (outcome, pytest.approx(waited_s, abs=0.11))
    assert result.reason.endswith("Because.")


def unreadable(_):
    raise BadInput("The picture is empty.")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: None, "No picture is arriving"),
        (unreadable, "is empty"),
        (lambda frame: replace(frame, time_s=1.0), "stand still"),
        (lambda frame: replace(frame, image=np.full_like(frame.image, 10)), "frozen"),
        (lambda frame: replace(frame, time_s=1 + (frame.time_s - 1) / 100), "after they are taken"),
    ],
)
def test_a_failing_camera_stops_the_robot_within_half_a_second(spoil, cause):
    link = Bench(spoil)
    result = run(link)
    assert 1.0 < link.stopped_at() <= 1.5
    assert result.outcome is Outcome.ABORTED and cause in result.reason


def test_one_bad_frame_does_not_jolt_the_robot():
    link = Bench(lambda frame: unreadable(frame) if frame.time_s == 1.5 else frame)
    result = run(link, guards=replace(INSTANT, run_s=2))
    assert {command for time_s, command in link.sent if time_s < 2} == {AHEAD.command}
    assert (result.outcome, result.dropped_frames) == (Outcome.TIMED_OUT, 1)


@pytest.mark.parametrize(("speed", "same_until_s"), [(0.0, 20), (0.01, 2.5), (0.5, 1.35)])
def test_identical_pixels_are_fine_when_standing_creeping_or_brief(speed, same_until_s):
    same = np.full((16, 16, 3), 10, np.uint8)
    link = Bench(lambda frame: replace(frame, image=same) if frame.time_s < same_until_s else frame)
    assert run(link, lambda _: Step(Command(speed), Status.DRIVING), Guards(run_s=25)).dropped_frames == 0


@pytest.mark.parametrize(("gap_s", "synced", "drives"), [(2, True, False), (2, False, True), (1e9, True, True)])
def test_a_stream_late_from_the_start_is_told_from_an_unrelated_clock(gap_s, synced, drives):
    link = Bench()
    observe = link.observe
    link.observe = lambda timeout_s: replace(frame := observe(timeout_s), time_s=frame.time_s - gap_s)
    run(link, guards=Guards(synced_clocks=synced, run_s=3))
    assert bool(link.sent) == drives


def test_applied_is_the_mean_of_what_was_sent_across_a_gap():
    pilot = Scripted(lambda _: AHEAD)
    link = Bench(lambda frame: frame if frame.time_s > 1.95 else None)
    drive(link, pilot, Vehicle(), replace(INSTANT, run_s=3, command_life_s=0.39))
    assert pilot.applied[0.1] == STOP
    assert pilot.applied[1.0] == pilot.applied[2.1] == AHEAD.command
    assert pilot.applied[2.0].vx == pytest.approx(0.5 * 0.4 / 1.0)


def test_a_non_finite_answer_is_never_sent():
    link = Bench()
    result = run(link, lambda t: AHEAD if t < 1 else Step(Command(0.5, yaw_rate=math.nan), Status.DRIVING))
    assert (result.outcome, link.stopped_at()) == (Outcome.ABORTED, 1.0)
    assert {command for _, command in link.sent} == {AHEAD.command, STOP}


def test_an_exception_stops_the_robot_and_is_raised():
    link = Bench()
    with pytest.raises(ZeroDivisionError):
        run(link, lambda t: AHEAD if t < 1 else 1 / 0)
    assert link.stopped_at() == 1.0


def test_a_broken_link_aborts_the_run():
    def unplugged(_):
        raise LinkError("The cable is out.")

    result = run(Bench(unplugged))
    assert (result.outcome, result.reason) == (Outcome.ABORTED, "The cable is out.")


def test_a_veto_halts_at_once_and_counts_as_blocked():
    link = Bench(veto=lambda t: "The laser sees something." if t >= 1 else "")
    result = run(link)
    assert (result.outcome, link.stopped_at()) == (Outcome.BLOCKED, 1.0)
    assert "laser" in result.reason


def test_the_stop_button_holds_against_pilot_and_keys_until_resume():
    link, control = Bench(), Control()
    actions = {1.0: control.stop, 2.0: lambda: control.manual(Command(0.2)), 70.0: control.resume}
    run(link, control=control, on_step=lambda tick: actions.get(tick.frame.time_s, lambda: None)())
    assert {command for time_s, command in link.sent if 1.05 < time_s < 70.05} == {STOP}
    assert dict(link.sent)[70.1] == AHEAD.command


def test_a_takeover_overrides_the_pilot_which_keeps_stepping():
    link, control, pilot, ticks = Bench(), Control(), Scripted(lambda _: AHEAD), []

    def steer(tick):
        ticks.append(tick)
        if tick.frame.time_s >= 1:
            control.manual(Command(yaw_rate=1.0) if tick.frame.time_s < 2 else STOP)

    drive(link, pilot, Vehicle(), replace(INSTANT, run_s=3), control=control, on_step=steer)
    assert pilot.applied[1.5] == Command(yaw_rate=1.0)
    assert pilot.applied[3.0] == STOP
    assert [tick.takeover for tick in ticks] == [False] * 10 + [True] * 21


def test_nothing_is_published_when_idle():
    link, control = Bench(), Control()
    actions = {2.0: Command(0.2), 2.1: STOP}

    def nudge(tick):
        if tick.frame.time_s in actions:
            control.manual(actions[tick.frame.time_s])

    drive(link, None, Vehicle(), replace(INSTANT, run_s=5), control=control, on_step=nudge)
    assert link.sent[0] == (2.1, Command(0.2))
    assert link.sent[-1][1] == STOP and link.sent[-1][0] < 2.6


def test_the_camera_is_given_time_to_wake():
    link = Bench()
    observe = link.observe
    link.observe = lambda timeout_s: frame if (frame := observe(timeout_s)).time_s > 20 else None
    assert run(link, lambda _: ARRIVED).arrived
    assert link.sent[0][0] > 20
