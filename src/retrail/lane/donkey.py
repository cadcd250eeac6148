"""A lane model as a part for Donkey Car's vehicle loop. It imports nothing of Donkey Car's."""

import time
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.lane.model import LaneModel
from retrail.lane.pilot import Lookout
from retrail.recordings import TurnUnit


class DonkeyPart:
    """Takes `cam/image_array`, and gives `pilot/angle` and `pilot/throttle` as the tub held them: right is positive.

    Both are 0 while there is no picture or the lane is lost. As with Donkey Car's own pilots, `load` changes the model.
    """

    def __init__(self, model: str | Path | None = None) -> None:
        self._model: LaneModel | None = None
        self._lookout = Lookout()
        if model is not None:
            self.load(model)

    def load(self, model: str | Path) -> None:
        loaded = LaneModel(model)
        if loaded.unit is not TurnUnit.STICK:
            raise BadInput(
                f"{model} gives turns in {loaded.unit}, but Donkey Car needs stick positions. Train on a tub."
            )
        self._model = loaded

    @property
    def lost(self) -> bool:
        return self._lookout.lost

    def run(self, image: np.ndarray | None) -> tuple[float, float]:
        if image is None or self._model is None:
            return 0.0, 0.0
        frame = Frame(image, time.monotonic())
        answer = self._model.answer(frame.image)
        self._lookout.see(answer, frame.time_s)
        return (0.0, 0.0) if self.lost else (-float(answer.turns[0]), answer.speed)

    def shutdown(self) -> None:
        """Donkey Car calls this; there is nothing to release."""
