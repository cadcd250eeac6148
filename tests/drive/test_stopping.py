"""Stopping in real time, where the sender's own thread has to act."""

import os
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from drive.rigs import Steady, eventually

from retrail import Command, Frame, Vehicle
from retrail.bench import link as bench
from retrail.bench import link_faults, link_rig
from retrail.core.pilot import STOP
from retrail.drive import Control, Guards, Link, LinkError, Mode, Outcome, drive
from retrail.drive.sender import Sender


class Wheels(Link):
    def __init__(self):
        self.sent, self.rng = [STOP], np.random.default_rng(0)

    def observe(self, timeout_s):
        time.sleep(0.02)
        return Frame(self.rng.integers(0, 255, (16, 16, 3), np.uint8), time.monotonic())

    def send(self, command):
        self.sent.append(command)

    def moving(self):
        return self.sent[-1] != STOP


def test_a_hung_pilots_command_expires_and_a_person_can_still_stop_it():
    link, control = Wheels(), Control()

    def hang():
        if link.moving():
            eventually(lambda: not link.moving())
            control.abort()

    assert drive(link, Steady(hang), Vehicle(), Guards(run_s=20), control=control).cancelled

    def hang_and_press():
        if link.moving():
            control.stop()
            eventually(lambda: not link.moving(), timeout_s=1.5)
            control.abort()

    assert drive(link, Steady(hang_and_press), Vehicle(), Guards(run_s=20, command_life_s=2), control=control).cancelled


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"])
@pytest.mark.parametrize("hung", [False, True])
def test_a_signal_ends_the_run_with_zero_even_inside_a_hung_pilot(name, hung):
    link, number = Wheels(), getattr(signal, name)
    before = signal.signal(number, signal.SIG_DFL)

    def hang():
        if hung and link.moving():
            os.kill(os.getpid(), number)
            time.sleep(30)
            pytest.fail("the signal did not get through")

    def between_steps(_):
        if not hung and link.moving():
            os.kill(os.getpid(), number)

    result = drive(link, Steady(hang), Vehicle(), Guards(run_s=20), on_step=between_steps)
    assert signal.signal(number, before) is signal.SIG_DFL
    assert (result.outcome, result.reason, link.sent[-1]) == (Outcome.ABORTED, f"Interrupted by {name}.", STOP)


@pytest.mark.parametrize(
    ("guards", "outcome", "reason"),
    [(Guards(hung_s=1), Outcome.ABORTED, "did not answer"), (Guards(run_s=1), Outcome.TIMED_OUT, "limit")],
)
def test_a_run_has_a_result_although_its_pilot_never_returns(guards, outcome, reason):
    link, released = Wheels(), threading.Event()
    result = drive(link, Steady(lambda: link.moving() and released.wait(20)), Vehicle(), guards)
    sent = len(link.sent)
    released.set()
    time.sleep(0.1)
    assert result.outcome is outcome and reason in result.reason
    assert (link.sent[-1], len(link.sent)) == (STOP, sent)


def test_zero_is_sent_when_a_run_ends_straight_after_a_stall():
    link, now = Wheels(), [0.0]
    link.lockstep = True  # so that no thread keeps watch, as when the whole program has stalled
    sender = Sender(link, Vehicle(), Guards(), Control(), lambda: now[0])
    with sender.running():
        assert sender.offer(Command(0.2), 0.4) != STOP
        now[0] = 1.0
    assert link.sent[-1] == STOP


def test_a_lost_cockpit_or_released_keys_stop_the_robot_until_resume():
    link, control = Wheels(), Control()
    runner = threading.Thread(target=drive, args=(link, Steady(), Vehicle()), kwargs={"control": control})
    runner.start()
    try:
        eventually(link.moving)
        control.heartbeat()
        eventually(lambda: not link.moving())
        control.heartbeat()
        assert control.mode is Mode.STOPPED
        control.end_heartbeat()
        control.resume()
        eventually(lambda: link.sent[-1].vx < 0, lambda: (control.manual(Command(-0.2)), time.sleep(0.02)))
        eventually(lambda: not link.moving())
        assert control.mode is Mode.MANUAL
        control.resume()
        eventually(lambda: link.sent[-1].vx > 0)
    finally:
        control.abort()
        runner.join()


def test_zero_is_still_tried_after_sending_has_failed():
    class Flaky(Wheels):
        def send(self, command):
            super().send(command)
            if command.vx > 0.2:
                raise LinkError("The motor board did not answer.")

    link = Flaky()
    assert drive(link, Steady(), Vehicle(), Guards(run_s=20)).reason == "The motor board did not answer."
    assert link.sent[-1] == STOP


def test_the_benchmark_pairs_frames_with_commands_and_would_catch_a_slow_guard():
    figures = bench.measure_delay("python", 0.5)
    assert figures["frames"] > 3 and 0 < figures["answered"] <= 1 and figures["median_ms"] > 0
    with link_rig.open_rig("python", link_rig.Footage(320, 20)) as rig:
        lax = replace(link_rig.UNRAMPED, command_life_s=2)
        assert link_faults.time_to_zero_s(rig, "hung pilot", np.random.default_rng(0), lax) > link_faults.TARGET_S
