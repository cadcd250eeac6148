"""What every reader gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.pilot import Command

DEFAULT_FPS = 10.0
MAX_FRAMES = 5_000_000  # two days at 30 Hz
_NAMED_EXAMPLES = 3


class TurnUnit(str, Enum):
    """With RAD_PER_S, speeds are in m/s. With STICK, both turn and speed are stick positions from -1 to 1."""

    RAD_PER_S = "rad/s"
    STICK = "stick"

    def __str__(self) -> str:
        return self.value


class Sample(NamedTuple):
    """A frame and the command that answered it, in the recording's `turn_unit`, with left positive.

    Samples of one `stretch` follow each other without a break. `takeover` means that a person overrode a pilot.
    """

    frame: Frame
    command: Command
    stretch: int
    takeover: bool = False

    @property
    def turn(self) -> float:
        return self.command.yaw_rate


@dataclass(frozen=True)
class ReadOptions:
    fps: float = DEFAULT_FPS
    topics: tuple[str, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    turn_unit: TurnUnit | None = None
    left_positive: bool | None = None


class Recording(ABC):
    """A re-iterable of frames. A reader refuses what it cannot use when it is opened, and never writes to its source.

    `count` is the number of pictures, unreadable ones included, where that is known. `timed` is False where frames are
    merely spaced at `options.fps`. `turn_unit` is None where there are no commands. `details` holds whatever else
    `retrail info` should say of this format.
    """

    kind: str

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.camera = Camera()
        self.count: int | None = None
        self.timed = True
        self.turn_unit: TurnUnit | None = None
        self.details: dict[str, Any] = {}
        self._problems: dict[str, dict[str, None]] = {}

    @classmethod
    @abstractmethod
    def recognises(cls, path: Path) -> bool:
        """Whether this existing path is meant to be of this format, damaged or not."""

    @abstractmethod
    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        """Each readable picture in order, with its `index` set."""

    def _samples(self, longest_px: int | None) -> Iterator[Sample]:
        """Readers that set `turn_unit` override this."""
        return iter(())

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, longest_px: int | None = None) -> Iterator[Frame]:
        """The frames, shrunk if need be so that neither side is over `longest_px`, which also reads faster."""
        frame = None
        for frame in self._frames(longest_px):
            yield frame
        if frame is None:
            raise BadInput(
                " ".join([f"{self.path} has no readable picture.", *self.problems, "Copy or record it again."])
            )

    def samples(self, longest_px: int | None = None) -> Iterator[Sample]:
        """The frames that a command answered, each with that command."""
        if self.turn_unit is None:
            raise BadInput(
                f"{self.path} ({self.kind}) holds no steering commands. Give a driving log, or a bag with cmd_vel, "
                "such as `retrail record` makes."
            )
        return self._samples(longest_px)

    @property
    def times_guessed(self) -> bool:
        return not self.timed and self.options.fps == DEFAULT_FPS

    def note(self, problem: str, example: object = None) -> None:
        """Record a problem. With an `example`, such as a file's name, `problem` is a heading that gathers them."""
        examples = self._problems.setdefault(problem, {})
        if example is not None:
            examples[str(example)] = None

    @property
    def problems(self) -> list[str]:
        """What was found wrong so far, in sentences. Reading the frames may add more."""
        return [_sentence(problem, examples) for problem, examples in self._problems.items()]


def require_few_enough(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise BadInput(f"{path} has over {MAX_FRAMES:,} frames, the limit for one recording. Split it up.")


def _sentence(problem: str, examples: dict[str, None]) -> str:
    if not examples:
        return problem
    more = ", ..." if len(examples) > _NAMED_EXAMPLES else ""
    return f"{problem}: {len(examples)} ({', '.join(islice(examples, _NAMED_EXAMPLES))}{more})."
