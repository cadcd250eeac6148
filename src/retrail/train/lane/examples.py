"""The samples of some logs, ready for training. Pictures wait in a temporary file, not in memory."""

import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.pictures import resize
from retrail.lane.ground_fit import Move
from retrail.recordings import Recording, Sample, TurnUnit
from retrail.recordings.csv_logs import CsvLog
from retrail.recordings.picture_motion import TRACKING_PX, tracked_points, turn_agreement

FEWEST_EXAMPLES = 15
_PAIRS = 400
_BLOCKS, _HELD_EVERY = 40, 8
_TAKEOVER_SHARE, _TAKEOVER_REPEATS = 0.2, 10
_BLANK_CONTRAST = 2.0
_LAGS_S = (0.0, 0.05, 0.1, 0.2, 0.3)
_ROW = np.dtype(
    [
        *[(name, int) for name in ("log", "frame", "stretch")],
        *[(name, float) for name in ("time_s", "speed", "turn")],
        *[(name, bool) for name in ("takeover", "blank")],
    ]
)
Watch = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


@dataclass(frozen=True)
class _Pair:
    place: int
    before: np.ndarray
    after: np.ndarray


class Examples:
    """`rows` describes every sample. `training` and `held_out` are places in it; takeovers repeat in `training`."""

    def __init__(self, logs: Sequence[Recording], size: tuple[int, int], watch: Watch) -> None:
        self.logs, self.size, self.unit = logs, size, common_unit(logs)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - see close()
        self._pairs: list[_Pair] = []
        self._pair_stride, self.aspect = 1, 0.0
        parts: list[np.ndarray] = []
        try:
            for number, log in enumerate(logs):
                samples = watch(log.samples(max(TRACKING_PX, 4 * size[0] // 3)), f"Reading {log.path.name}", log.count)
                parts.append(np.fromiter(self._stored(samples, number, sum(map(len, parts))), _ROW))
        except OSError as error:
            raise BadInput(f"Cannot keep the pictures in {tempfile.gettempdir()}: {error}. Set TMPDIR.") from error
        self.rows = np.concatenate(parts)
        self.training, self.held_out = self._split()
        speeds = self.rows["speed"][self.training]
        moving = speeds[speeds > 0]
        self.speeds = np.quantile(moving, [0.1, 0.5, 0.95]).tolist() if len(moving) else [0.0] * 3

    def close(self) -> None:
        self._file.close()

    def _stored(self, samples: Iterable[Sample], log: int, first_place: int) -> Iterable[tuple[Any, ...]]:
        previous = None
        for place, sample in enumerate(samples, first_place):
            frame, image = sample.frame, sample.frame.image
            self.aspect = self.aspect or image.shape[0] / image.shape[1]
            picture = resize(image, *self.size)
            self._file.write(picture.tobytes())
            if previous and previous.stretch == sample.stretch and place % self._pair_stride == 0:
                self._pairs.append(_Pair(place - 1, previous.frame.image, image))
                if len(self._pairs) > _PAIRS:
                    self._pair_stride *= 2
                    self._pairs = [pair for pair in self._pairs if (pair.place + 1) % self._pair_stride == 0]
            previous, blank = sample, picture[::3, ::3, 1].std() < _BLANK_CONTRAST
            yield log, frame.index, sample.stretch, frame.time_s, sample.command.vx, sample.turn, sample.takeover, blank

    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        """Neighbouring frames are nearly the same, so whole blocks are held out, never single frames."""
        training, held_out, takeovers = [], [], []
        for number, log in enumerate(self.logs):
            places = self._worth_learning(log, np.flatnonzero(self.rows["log"] == number))
            corrections = 0 < len(places) < np.sum(self.rows["log"] == number) and self.rows["takeover"][places].all()
            if corrections and len(self.logs) > 1:
                takeovers += places.tolist()
                continue
            blocks = max(_HELD_EVERY, min(_BLOCKS, len(places) // 25))
            held = np.arange(len(places)) * blocks // max(len(places), 1) % _HELD_EVERY == _HELD_EVERY // 2
            training += places[~held].tolist()
            held_out += places[held].tolist()
        if not held_out:
            takeovers, held_out = np.split(np.array(takeovers, int), [len(takeovers) * 7 // 8])  # type: ignore[assignment]
        if (count := len(training) + len(held_out) + len(takeovers)) < FEWEST_EXAMPLES:
            problems = [problem for log in self.logs for problem in log.problems]
            mend = "Record a few minutes of driving."
            raise BadInput(" ".join([f"Only {count} samples are fit to learn from.", *problems, mend]))
        repeats = np.clip(round(_TAKEOVER_SHARE * len(training) / max(len(takeovers), 1)), 1, _TAKEOVER_REPEATS)
        return np.concatenate([training, np.repeat(takeovers, repeats)]).astype(int), np.array(held_out)

    def _worth_learning(self, log: Recording, places: np.ndarray) -> np.ndarray:
        rows = self.rows[places]
        unwanted = {
            "Samples left out because the picture is blank": rows["blank"],
            "Samples left out because the robot stood still or reversed": (rows["speed"] < 0)
            | (rows["speed"] == 0) & (rows["turn"] == 0) & rows["speed"].any(),
            "Samples left out because nobody had taken over": ~rows["takeover"] & rows["takeover"].any(),
        }
        for reason, chosen in unwanted.items():
            for frame in rows["frame"][chosen]:
                log.note(reason, f"frame {frame}")
        kept = places[~np.any(list(unwanted.values()), axis=0)]
        if log.count and not rows["takeover"].any() and len(rows) < log.count / 10:
            raise BadInput(" ".join([f"Little of {log.path} is usable.", *log.problems, "Copy or record it again."]))
        return kept

    def pictures(self, places: np.ndarray) -> np.ndarray:
        pictures = np.empty((len(places), self.size[1], self.size[0], 3), np.uint8)
        for picture, place in zip(pictures, places.tolist(), strict=True):
            self._file.seek(place * picture.nbytes)
            self._file.readinto(picture.data)
        return pictures

    def turns_at(self, offsets_s: Sequence[float]) -> np.ndarray:
        """Each sample's turn (samples, offsets) that much later, as far as its stretch goes."""
        starts = np.flatnonzero(np.diff(self.rows["log"]) | np.diff(self.rows["stretch"])) + 1
        return np.concatenate(
            [
                np.interp(rows["time_s"][:, None] + offsets_s, rows["time_s"], rows["turn"])
                for rows in np.split(self.rows, starts)
            ]
        )

    def moves(self) -> list[Move]:
        """How the picture moved between some frames, each with the turn that was then taking effect."""
        pairs = [pair for pair in self._pairs if self.rows["speed"][pair.place] >= 0]
        tracks = [tracked_points(pair.before, pair.after) for pair in pairs]
        places = np.array([pair.place for pair in pairs], int)
        lagged = self.turns_at([-lag_s for lag_s in _LAGS_S])[places].T
        turns = max(lagged, key=lambda turns: abs(turn_agreement(tracks, turns) or 0))
        for number, log in enumerate(self.logs):
            own = np.flatnonzero(self.rows["log"][places] == number)
            _check_sign(log, turn_agreement([tracks[index] for index in own], turns[own]))
        moves = []
        for pair, points, turn in zip(pairs, tracks, turns, strict=True):
            now, then = self.rows[pair.place : pair.place + 2]
            haste = now["speed"] / self.speeds[1] if self.speeds[1] else 1.0
            moves.append(Move(pair.before, pair.after, points, then["time_s"] - now["time_s"], turn, haste))
        return moves


def _check_sign(log: Recording, agreement: float | None) -> None:
    if (agreement or math.inf) < -0.5 and not (isinstance(log, CsvLog) and log.options.left_positive is not None):
        raise BadInput(
            f"In {log.path}, the pictures turn right where the log turns left (correlation {agreement:.2f}), so a "
            "model would steer off the lane. For a CSV log, say which way is positive with --turn-positive. Otherwise, "
            "check that the camera is upright and not mirrored, and that the steering is not reversed."
        )


def common_unit(logs: Sequence[Recording]) -> TurnUnit:
    for log in logs:
        log.samples()  # refuses a recording with no commands
        if log.turn_unit is not logs[0].turn_unit:
            raise BadInput(
                f"{logs[0].path} has turns in {logs[0].turn_unit}, but {log.path} in {log.turn_unit}. "
                "Train on logs of one unit."
            )
    assert logs[0].turn_unit is not None
    return logs[0].turn_unit
