"""A trained lane model: a picture in, the taught driver's answer out, in the unit of the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.models import load_model
from retrail.core.pictures import resize
from retrail.recordings import TurnUnit

KIND, INPUT, OUTPUT = "lane", "pictures", "answers"
MAX_SIDE_PX = 2048


def prepared(image: np.ndarray, sizes: Sequence[Sequence[int]]) -> np.ndarray:
    """The whole RGB picture, resized to each (width, height) in turn. Training stores it at the first."""
    for width, height in sizes:
        image = resize(image, width, height)
    return image


@dataclass(frozen=True, slots=True)
class Answer:
    """`turns`, left positive, are for each of the model's `horizon_s`. `strangeness` is log odds of no lane."""

    turns: np.ndarray
    speed: float
    strangeness: float


class LaneModel:
    def __init__(self, path: str | Path) -> None:
        model = load_model(path, KIND)
        self._session, self.about = model.session, model.about
        try:
            self.unit = TurnUnit(self.about["turn_unit"])
            self.horizon_s = np.array(self.about["horizon_s"], float)
            self.slowest, self.usual_speed, self.fastest = map(float, self.about["speeds"])
            self._sizes, self._largest_turn = self.about["sizes"], float(self.about["largest_turn"])
            self._turn_scale = float(self.about["turn_scale"])
            self._try_out()
        except Exception as error:  # ONNX Runtime's and OpenCV's errors share no narrower base
            raise BadInput(f"{path} is a damaged lane model ({error!r:.200}). Train it again.") from error

    def _try_out(self) -> None:
        """A model that does not fit its own description must fail now, not once the robot is moving."""
        if len(self._sizes) > 4 or max(map(max, self._sizes)) > MAX_SIDE_PX:
            raise ValueError(f"its pictures are over {MAX_SIDE_PX} pixels a side")
        answer = self.answer(np.full((48, 64, 3), 128, np.uint8))
        numbers = *answer.turns, answer.strangeness, *self.horizon_s, self.fastest, self._largest_turn
        in_order = 0 <= self.slowest <= self.usual_speed <= self.fastest and self._largest_turn > 0
        if not (in_order and 0 < len(answer.turns) == len(self.horizon_s) and np.isfinite(numbers).all()):
            raise ValueError("its numbers are impossible")

    def seen(self, image: np.ndarray) -> np.ndarray:
        return prepared(image, self._sizes)

    def answer(self, image: np.ndarray) -> Answer:
        """The speed stays among those that were commonly taught, so that the robot never learns to stall."""
        raw = self._session.run(None, {INPUT: np.ascontiguousarray(self.seen(image))[None]})[0][0]
        turns = np.clip(raw[:-2] * self._turn_scale, -self._largest_turn, self._largest_turn)
        speed = min(max((1 + float(raw[-2])) * self.usual_speed, self.slowest), self.fastest)
        return Answer(turns, speed, float(raw[-1]))
