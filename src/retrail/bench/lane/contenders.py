"""The logs of the benchmark and the models trained on them. Each is made when first needed, and then kept."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from retrail.bench.lane.held_out import split_log
from retrail.core.errors import RetrailError
from retrail.core.frame import Frame
from retrail.core.models import one_thread_session
from retrail.core.pictures import resize
from retrail.core.pilot import Command, Status, Step, clamp
from retrail.recordings import TurnUnit, open_recording
from retrail.recordings.export import TABLE, export
from retrail.sim.buildings import TEST_SEEDS, TUNING_SEEDS
from retrail.sim.lane.demonstration import CAR, ROBOT, Body, Demonstration

OURS, DONKEY, PAPER, GREY, RECOVERIES = "retrail", "donkey", "paper", "paper-grey", "paper-recoveries"
CONTENDERS = OURS, DONKEY, PAPER, GREY, RECOVERIES
BODIES = {"robot": ROBOT, "car": CAR}
REAL_LOGS = ("jetbot", "donkey_v2", "donkey_official")
_SCRIPT = Path(__file__).with_name("donkey_script.py")


@dataclass(frozen=True)
class Workshop:
    """`first_track` is the first of the five tracks' seeds. Each choice of tracks needs a `folder` of its own."""

    folder: Path
    data: Path
    quick: bool = False
    donkey_python: Path | None = None
    first_track: int = 0
    tell: Callable[[str], None] = print

    @property
    def seeds(self) -> range:
        return TUNING_SEEDS[self.first_track :][:2] if self.quick else TEST_SEEDS[self.first_track :][:5]

    def log(self, name: str, part: str = "train") -> Path:
        """`name` is a body or a real log. `part` is train or test, or for a body also recoveries."""
        path = self.folder / name / part
        if not path.exists():
            self.tell(f"Writing the log {name}/{part}")
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in BODIES:
                seconds = (420 if part == "train" else 120) / (4 if self.quick else 1)
                export(Demonstration(BODIES[name], self.seeds, seconds, part == "recoveries", part == "test"), path)
            else:
                split_log(open_recording(self.data / "driving" / name), path.parent, whole_runs=name == "jetbot")
        return path

    def can_have(self, log: str, contender: str) -> bool:
        return (
            contender != DONKEY or bool(self.donkey_python) or (self.folder / log / DONKEY / "training.json").exists()
        )

    def model(self, log: str, contender: str) -> Path:
        folder = self.folder / log / contender
        if not (folder / "training.json").exists():
            source = self.log(log)
            self.tell(f"Training {contender} on {log}")
            folder.mkdir(exist_ok=True)
            if contender == DONKEY:
                self.run_donkey("train", source / TABLE, folder, *full_sticks(log))
            else:
                flags = {OURS: [], PAPER: ["--recipe", "paper"], GREY: ["--recipe", "paper", "--grey"]}
                more = [self.log(log, "recoveries"), *flags[PAPER]] if contender == RECOVERIES else flags[contender]
                train_ours(folder, source, *more, *["--steps", "300"] * self.quick)
        return folder / ("linear.onnx" if contender == DONKEY else "model.onnx")

    def training(self, log: str, contender: str) -> dict[str, Any]:
        return json.loads(self.model(log, contender).with_name("training.json").read_text())

    def run_donkey(self, *arguments: object) -> None:
        _run_on_one_thread(self.folder / "donkey.log", self.donkey_python, _SCRIPT, *arguments)


def train_ours(folder: Path, *arguments: object) -> dict[str, float]:
    """Run the whole command, start-up and report included, and keep what it cost."""
    command = sys.executable, "-m", "retrail", "lane", "train", *arguments, "-o", folder / "model.onnx", "--force"
    cost = _run_on_one_thread(folder / "training.log", *command)
    (folder / "training.json").write_text(json.dumps(cost))
    return cost


def _run_on_one_thread(output: Path, *command: object) -> dict[str, float]:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
    with output.open("w") as file:
        try:
            process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, env=os.environ | limits)
        except OSError as error:
            raise RetrailError(f"Cannot run {command[0]}: {error.strerror}. Check the path.") from error
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RetrailError(f"{' '.join(map(str, command))} failed. See {output}.")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"processor_s": usage.ru_utime + usage.ru_stime, "peak_mb": peak_mb}


def full_sticks(log: str) -> tuple[float, float]:
    """The turn and speed of a log that become a full stick in Donkey Car's tub."""
    body = BODIES.get(log)
    return (body.full_turn, body.vehicle.max_speed) if body and body.unit is TurnUnit.RAD_PER_S else (1.0, 1.0)


class DonkeyModel:
    """Donkey Car's trained network, converted to ONNX."""

    def __init__(self, path: Path) -> None:
        self._session = one_thread_session(str(path))

    def stick(self, image: np.ndarray) -> float:
        """The steering, with left positive."""
        pixels = resize(image, 160, 120)[None] * np.float32(1 / 255)
        return clamp(-self._session.run(["n_outputs0"], {"img_in": pixels})[0].item(), 1.0)


class DonkeyPilot:
    """Steers by Donkey Car's network at a constant speed, with its turns scaled to that speed as ours are."""

    def __init__(self, path: Path, body: Body, speed: float) -> None:
        self._model, self._speed, self._full_turn = DonkeyModel(path), speed, body.full_turn * speed / body.speed

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        return Step(Command(self._speed, yaw_rate=self._model.stick(frame.image) * self._full_turn), Status.DRIVING)

    def mind_picture(self) -> None:
        return None
