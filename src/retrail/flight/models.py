"""The flight networks: the frozen gate networks of stages 1 and 2, and stage 3's encoders."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.models import WEIGHTS, Model, load_model
from retrail.core.pilot import Command

LAYOUT = 1  # changes with the view, the gate's picture, or the meaning of an input or output
GATE_ENCODER, GATE_DECODER, CONTROLLER, EVOLVED = "gate-encoder", "gate-decoder", "controller", "evolved"
SENSES = ("colour", "depth")
Folder = str | Path | None


def file_of(name: str, folder: Folder = None) -> Path:
    """A network's file in `folder`, which need hold only those that differ from the shipped ones."""
    shipped = WEIGHTS / f"flight-{name}.onnx"
    if folder is None:
        return shipped
    if not any(Path(folder).glob("flight-*.onnx")):
        raise BadInput(f"{folder} holds no flight networks. Give a folder that `retrail train flight` wrote.")
    own = Path(folder, shipped.name)
    return own if own.exists() or not shipped.exists() else shipped


def opened(path: Path, kind: str) -> Model:
    return _opened(path, kind, path.exists() and path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _opened(path: Path, kind: str, _written_at: int) -> Model:
    model = load_model(path, f"flight {kind}")
    if model.about.get("layout") != LAYOUT:
        raise BadInput(f"{path} is for another version of retrail. Upgrade retrail, or train it again.")
    return model


class GateVae:
    """Stage 1. Pictures are segmented ones, from 0 to 1."""

    def __init__(self, folder: Folder = None) -> None:
        self._encoder = opened(file_of(GATE_ENCODER, folder), "gate encoder").session
        self._decoder = opened(file_of(GATE_DECODER, folder), "gate decoder").session

    def encode(self, picture: np.ndarray) -> np.ndarray:
        return self._encoder.run(None, {"picture": picture[None, None]})[0][0]

    def decode(self, latent: np.ndarray) -> np.ndarray:
        return self._decoder.run(None, {"latent": latent[None]})[0][0, 0]


class Controller:
    """Stage 2: the LSTM and the MLP. It keeps the LSTM's state, so each flight needs its own."""

    def __init__(self, folder: Folder = None, name: str = CONTROLLER) -> None:
        self._session = opened(file_of(name, folder), "controller").session
        self._state = np.zeros(self._session.get_inputs()[1].shape, np.float32)

    def answer(self, latent: np.ndarray, speed: float, yaw_rate: float) -> Command:
        """The command for a drone with this top speed and turn rate."""
        shares, self._state = self._session.run(None, {"latent": latent[None], "state": self._state})
        vx, vy, vz, turn = shares[0].tolist()
        return Command(vx * speed, vy * speed, vz * speed, turn * yaw_rate)


@dataclass(frozen=True)
class Scan:
    """Metres (3 layers, BEARINGS) to the nearest thing. It is nearer than `cautious_m` about one time in twelve."""

    cautious_m: np.ndarray
    likely_m: np.ndarray
    seen: np.ndarray  # which bearings the camera covers


def read_view(encoder: Model, view: np.ndarray, height_m: float) -> list[np.ndarray]:
    """The outputs of a stage 3 network for one view."""
    outputs = encoder.session.run(None, {"views": view[None], "heights_m": np.array([height_m], np.float32)})
    return [output[0] for output in outputs]
