"""The learned methods, run from their ONNX files."""

from collections import deque
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.models import Model, load_model
from retrail.sim.four_actions import STAY
from retrail.sim.retracing import PICTURE_SIZE, Demonstration
from retrail.train.rpf.features import CONTROLLER_KIND, ENCODER_FILE, PIXEL_SIZE, Encoder


@cache
def open_controller(path: Path) -> Model:
    return load_model(path, CONTROLLER_KIND)


def picture_size_of(path: Path) -> tuple[int, int]:
    return PIXEL_SIZE if open_controller(path).about["pixels"] else PICTURE_SIZE


open_encoder = cache(Encoder)


@lru_cache(maxsize=2048)
def _encoded(encoder: Path, picture: bytes) -> np.ndarray:
    """Methods see the same demonstration, and the same pictures for as long as they act alike."""
    return open_encoder(encoder)(np.frombuffer(picture, np.uint8).reshape(*PICTURE_SIZE[::-1], 3))


class LearnedPolicy:
    """The controller at `path`, with the encoder that lies beside it.

    One that synthesises features takes any `demonstration.path` near the pictures, not only the way home.
    """

    def __init__(self, path: Path, demonstration: Demonstration) -> None:
        model, self._encoder = open_controller(path), path.with_name(ENCODER_FILE)
        self._session, self._pixels, design = model.session, model.about["pixels"], model.about["design"]
        order = slice(None, None, -1 if demonstration.home else 1)
        if design["memory"] != "synthesised" and len(demonstration.path) != len(demonstration.pictures):
            raise BadInput(f"{path.name} needs one picture for each pose of the path. Use one that synthesises them.")
        shown = {
            "shown": np.array([self._see(picture) for picture in demonstration.pictures[order]]),
            "poses": demonstration.poses[order].astype(np.float32),
            "path": demonstration.path.astype(np.float32),
            "actions": demonstration.actions.astype(np.int64),
        }
        self._inputs = {name: values[:1] for name, values in shown.items()} | {
            "memory": np.zeros((1, model.about["memory_width"]), np.float32),
            "state": np.zeros(model.about["state_width"], np.float32),
            "views": shown["shown"][:1],
            "previous": np.array([STAY], np.int64),
        }
        self._inputs["memory"], self._inputs["state"] = self._run(["first_memory", "first_state"], shown)
        self.previous = STAY
        self._recent: deque[np.ndarray] = deque(maxlen=1 + design["odometry"])

    def act(self, image: np.ndarray) -> int:
        self.previous = int(self.logits(image).argmax())
        return self.previous

    def logits(self, image: np.ndarray) -> np.ndarray:
        """Take a step. Whoever acts on these other than by `act` sets `previous` to what was done."""
        self._recent.append(self._see(image))
        now = {"views": np.array(self._recent), "previous": np.array([self.previous], np.int64)}
        logits, self._inputs["state"] = self._run(["logits", "next_state"], now)
        return logits

    def _see(self, image: np.ndarray) -> np.ndarray:
        return image if self._pixels else _encoded(self._encoder, image.tobytes())

    def _run(self, outputs: list[str], given: dict[str, np.ndarray]) -> list[np.ndarray]:
        inputs = self._inputs | given
        return self._session.run(outputs, {put.name: inputs[put.name] for put in self._session.get_inputs()})
