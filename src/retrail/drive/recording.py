"""Recording while someone else drives. No command is ever sent."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from retrail.core.geometry import between
from retrail.core.pilot import STOP, Vehicle
from retrail.drive.control import Control
from retrail.drive.guards import Guards
from retrail.drive.link import Link
from retrail.drive.loop import REPORT_S, drive
from retrail.drive.result import Outcome, Tick
from retrail.recordings.recorder import Recorder, RecordingFailed

RECORDING, RECORDED = "recording", "recorded"  # the statuses that a recorder reports
STILL = 0.02  # odometry within this many metres and radians is a robot at rest
LATE_IS_FINE_S = 2.0


@dataclass
class RecordingSummary:
    frames: int = 0
    commands: int = 0
    duration_s: float = 0.0
    failure: str = ""


def record_drive(
    link: Link, recorder: Recorder, guards: Guards, still_s: float, show: Callable[[str], None]
) -> RecordingSummary:
    """Record until a signal, until `guards.run_s`, or until the robot has moved and then stood for `still_s`.

    It closes `recorder`.
    """
    summary, control = RecordingSummary(), Control()
    moved_at, reported_at, resting_pose = math.inf, -math.inf, None

    def on_step(tick: Tick) -> None:
        nonlocal moved_at, reported_at, resting_pose
        command, pose = link.overheard(), tick.frame.odometry
        recorder.add(tick.frame, command)
        summary.frames, summary.commands = summary.frames + 1, summary.commands + (command is not None)
        summary.duration_s, resting_pose = tick.elapsed_s, resting_pose or pose
        if command not in (None, STOP) or (pose and resting_pose and np.abs(between(resting_pose, pose)).max() > STILL):
            moved_at, resting_pose = tick.elapsed_s, pose
        if tick.elapsed_s - moved_at >= still_s:
            control.abort()
        if tick.elapsed_s - reported_at >= REPORT_S:
            reported_at = tick.elapsed_s
            link.report({"status": RECORDING, "elapsed_s": round(tick.elapsed_s, 3)})
            show(f"recording {tick.elapsed_s:.0f} s, {summary.frames} frames, {tick.rate_hz:.0f} Hz")

    # Nothing drives by these frames, so lateness that would stop a run is no reason to lose them.
    lenient = replace(guards, command_life_s=LATE_IS_FINE_S, synced_clocks=False)
    try:
        with recorder:
            result = drive(link, None, Vehicle(), lenient, control=control, on_step=on_step, catch_signals=True)
    except RecordingFailed as error:
        return replace(summary, failure=str(error))
    summary.duration_s = result.duration_s
    if result.outcome is Outcome.ABORTED and not result.cancelled:
        summary.failure = result.reason
    else:
        link.report({"status": RECORDED})
    return summary
