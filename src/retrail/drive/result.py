"""What a run tells of each frame, and of how it ended."""

from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from retrail.core.frame import Frame
from retrail.core.pilot import Command, Step


class Outcome(str, Enum):
    ARRIVED = "arrived"
    LOST = "lost"
    BLOCKED = "blocked"
    TIMED_OUT = "timed out"
    ABORTED = "aborted"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, slots=True)
class Tick:
    """One usable frame, and what was done about it."""

    frame: Frame
    step: Step | None  # None in a run with no pilot
    command: Command  # really sent in answer, after every limit and guard
    takeover: bool  # a person holds the controls
    halted: str  # why a guard or a person is holding the vehicle still, or ""
    elapsed_s: float  # since the first usable frame
    delay_s: float  # from the frame's capture until the command was sent
    rate_hz: float  # of usable frames, smoothed

    def to_dict(self) -> dict[str, Any]:
        """Everything but the frame, ready for JSON."""
        step = self.step
        return {
            "elapsed_s": round(self.elapsed_s, 3),
            "status": step.status.value if step else "idle",
            "progress": None if step is None or step.progress is None else round(float(step.progress), 4),
            "reason": self.halted or (step.reason if step else ""),
            "mark": step.mark if step else None,
            "takeover": self.takeover,
            "command": {axis: round(value, 4) for axis, value in asdict(self.command).items()},
            "delay_s": round(self.delay_s, 4),
            "rate_hz": round(self.rate_hz, 1),
        }


@dataclass(frozen=True, slots=True)
class Result:
    """How a run ended. `distance_m` is the distance commanded, not one measured."""

    outcome: Outcome
    reason: str = ""
    duration_s: float = 0.0
    distance_m: float = 0.0
    progress: float | None = None
    frames: int = 0
    dropped_frames: int = 0
    marks: tuple[str, ...] = ()
    cancelled: bool = False  # aborted on request or by a signal, rather than by a fault

    @property
    def arrived(self) -> bool:
        return self.outcome is Outcome.ARRIVED

    def to_dict(self) -> dict[str, Any]:
        rounded = {name: round(value, 3) for name, value in asdict(self).items() if isinstance(value, float)}
        return {**asdict(self), **rounded, "outcome": self.outcome.value, "marks": list(self.marks)}
