"""Running a lane model over a recording."""

from collections.abc import Iterator
from typing import NamedTuple

from retrail.core.errors import BadInput
from retrail.core.pilot import Status
from retrail.lane.model import LaneModel
from retrail.lane.pilot import Lookout
from retrail.recordings import Recording


class Prediction(NamedTuple):
    """Left is positive, in the log's unit. `driver` is the logged turn, where there is one."""

    frame: int | None
    turn: float
    speed: float
    status: Status
    driver: float | None


def replay(model: LaneModel, recording: Recording) -> Iterator[Prediction]:
    if recording.turn_unit not in (None, model.unit):
        raise BadInput(
            f"The model gives turns in {model.unit}, but {recording.path} has them in {recording.turn_unit}. "
            "Give a log in the model's unit."
        )
    taught = {sample.frame.index: sample.turn for sample in recording.samples(80)} if recording.turn_unit else {}
    lookout = Lookout()
    for frame in recording:
        answer = model.answer(frame.image)
        lookout.see(answer, frame.time_s)
        status = Status.LOST if lookout.lost else Status.DRIVING
        yield Prediction(frame.index, float(answer.turns[0]), answer.speed, status, taught.get(frame.index))
