"""A pilot's steps on a thread of their own, so that a run can end although a step never does."""

import threading
from concurrent.futures import Future
from queue import SimpleQueue

from retrail.core.frame import Frame
from retrail.core.pilot import Command, Pilot, Step


class PilotThread:
    """Unlike an executor's thread, this one does not hold up the program's exit."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._questions: SimpleQueue[tuple[Frame, Command, Future[Step]] | None] = SimpleQueue()
        threading.Thread(target=self._keep_answering, name="pilot", daemon=True).start()

    def ask(self, frame: Frame, applied: Command) -> Future[Step]:
        answer: Future[Step] = Future()
        self._questions.put((frame, applied, answer))
        return answer

    def close(self) -> None:
        self._questions.put(None)

    def _keep_answering(self) -> None:
        while question := self._questions.get():
            frame, applied, answer = question
            try:
                answer.set_result(self._pilot.step(frame, applied))
            except BaseException as error:  # raised by whoever asked
                answer.set_exception(error)
