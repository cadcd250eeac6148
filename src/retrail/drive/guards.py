"""The limits of a run, and the judge of whether a frame is fit to drive by."""

import math
from dataclasses import dataclass

from retrail.core.errors import require_within
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command

UNRELATED_CLOCKS_S = 30.0  # a first stamp further than this from the present is on another clock, not merely late
CLOCK_DRIFT = 0.001  # how fast two clocks may run apart before that counts as growing delay
# Less commanded motion than this need not change a single pixel.
VISIBLE_TRAVEL_M, VISIBLE_TURN = 0.02, 0.03


@dataclass(frozen=True, slots=True)
class Guards:
    """When the loop stops the vehicle, and how long it waits before it ends the run. A wait may be `math.inf`."""

    max_accel: float = 1.0  # m/s² when speeding up; slowing down is never held back
    max_yaw_accel: float = 6.0  # rad/s²
    command_life_s: float = 0.4  # a command expires this long after its frame was taken
    frozen_s: float = 0.35  # commanded motion for this long must change the picture
    synced_clocks: bool = True  # False ignores a steady gap between the frames' stamps and the link's clock
    wake_s: float = 30.0  # wait for the first usable frame
    blind_s: float = 10.0  # wait for usable frames to come back
    hung_s: float = 30.0  # wait for the pilot to answer one frame
    blocked_s: float = 60.0
    lost_s: float = 45.0  # searching or lost
    run_s: float = math.inf

    def __post_init__(self) -> None:
        require_within("max_accel", self.max_accel, 0.01, 1000, "Give it in m/s².")
        require_within("max_yaw_accel", self.max_yaw_accel, 0.01, 1000, "Give it in rad/s².")
        require_within("command_life_s", self.command_life_s, 0.05, 2, "Give seconds; a robot drives blind that long.")
        for name in ("frozen_s", "wake_s", "blind_s", "hung_s", "blocked_s", "lost_s", "run_s"):
            if getattr(self, name) != math.inf:
                require_within(name, getattr(self, name), 0.01, 1e7, "Give seconds, or inf for no limit.")


class DelayMeter:
    """Delay across two clocks: the quickest frame so far shows the gap between them, and any lag beyond it is delay."""

    def __init__(self, same_clock: bool = False) -> None:
        self._gap_s = self._largest_gap_s = 0.0 if same_clock else math.inf
        self._measured_at = math.inf

    def delay_s(self, stamp: float, now: float) -> float:
        drift_s, self._measured_at = CLOCK_DRIFT * max(now - self._measured_at, 0.0), now
        self._gap_s = min(self._gap_s + drift_s, now - stamp, self._largest_gap_s)
        return now - stamp - self._gap_s


class FrameGuard:
    """Notices frames that are old, repeated or frozen."""

    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self.age_s = 0.0
        self._stamp: float | None = None
        self._judged_at = 0.0
        self._meter = DelayMeter()
        self._pixels = self._depths = b""
        self.thaw()

    def thaw(self) -> None:
        """Forget the motion that the picture has failed to show."""
        self._unseen_s = self._unseen_m = self._unseen_turn = 0.0

    @property
    def frozen(self) -> bool:
        moved = self._unseen_m >= VISIBLE_TRAVEL_M or self._unseen_turn >= VISIBLE_TURN
        return moved and self._unseen_s >= self._guards.frozen_s

    def fault(self, frame: Frame, now: float, moving: Command) -> str:
        """What is wrong with `frame`, or "". `now` is the link's clock, and `moving` the command in force."""
        if self._stamp is None:
            self._meter = DelayMeter(self._guards.synced_clocks and abs(now - frame.time_s) < UNRELATED_CLOCKS_S)
            self._judged_at = now
        elif frame.time_s <= self._stamp:
            return "The camera's time stamps stand still or run backwards. Restart the camera's driver."
        elapsed_s, self._judged_at, self._stamp = max(now - self._judged_at, 0.0), now, frame.time_s
        self.age_s = self._meter.delay_s(frame.time_s, now)
        self._watch_pixels(frame, elapsed_s, moving)
        if self.age_s >= self._guards.command_life_s:
            return (
                f"Pictures arrive {self.age_s:.1f} s after they are taken. Use smaller or compressed pictures, or run "
                "retrail on the robot. If two computers' clocks differ by that much, synchronise them."
            )
        if self.frozen:
            return "The picture did not change while the robot was told to move. The camera is frozen, or it is stuck."
        return ""

    def _watch_pixels(self, frame: Frame, elapsed_s: float, moving: Command) -> None:
        pixels, depths = frame.image[::5].tobytes(), b"" if frame.depth_m is None else frame.depth_m[::10].tobytes()
        if pixels != self._pixels and (not depths or depths != self._depths):
            self._pixels, self._depths = pixels, depths
            self.thaw()
        elif moving != STOP:
            self._unseen_s += elapsed_s
            self._unseen_m += math.hypot(moving.vx, moving.vy, moving.vz) * elapsed_s
            self._unseen_turn += abs(moving.yaw_rate) * elapsed_s
