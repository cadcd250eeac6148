"""The two ways to train a lane model: ours, and the paper's as a baseline."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retrail.core.camera import Camera
from retrail.lane.ground_fit import fit_ground
from retrail.lane.views import HORIZON_S
from retrail.recordings import TurnUnit
from retrail.train.lane.batches import GENTLE, Batches
from retrail.train.lane.examples import Examples
from retrail.train.lane.network import LaneNetwork, PilotNet, Steering, as_floats
from retrail.train.trainer import Losses, Trainer, mixed_precision

CPU = torch.device("cpu")
AfterStep = Callable[[int], None]


@dataclass(frozen=True)
class Check:
    """Root mean square errors of the turn after `step` updates, in the log's unit."""

    step: int
    training: float
    held_out: float
    recovery: float | None

    @property
    def score(self) -> float:
        return self.held_out**2 + (self.recovery or 0.0) ** 2


class Recipe(ABC):
    """`about` is what the model file must say for `LaneModel` to read the network's answers."""

    SIZES: tuple[tuple[int, int], ...]
    network: Steering
    about: dict[str, Any]
    usual_steps: int
    FINISHING_SHARE = 0.0

    @abstractmethod
    def fit(self, steps: int, after_step: AfterStep) -> None: ...

    def finish(self, steps: int, after_step: AfterStep) -> None:  # noqa: B027 - the paper has no such stage
        """The last `FINISHING_SHARE` of the updates, made once the held-out error is known."""

    def recovery_error(self) -> float | None:
        """The root mean square error on held-out frames seen from off the path, if the recipe learns those."""
        return None


class Recovering(Recipe):
    SIZES = ((80, 60), (64, 48))
    BATCH, STRANGE = 114, 14
    FINISHING_SHARE = 0.2

    def __init__(self, examples: Examples, camera: Camera, rng: np.random.Generator) -> None:
        self._examples, self._rng, self._places = examples, rng, examples.training
        timed = not any(log.times_guessed for log in examples.logs)
        self.ground = fit_ground(examples.moves(), examples.aspect, examples.unit, camera, examples.speeds[1], timed)
        self._batches = Batches(examples, self.ground, self.SIZES[-1], rng)
        self.off_path = self._batches.moved(rng.choice(examples.held_out, 512))
        self.network: LaneNetwork = LaneNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.usual_steps = int(np.clip(20 * len(examples.training) // self.BATCH, 750, 1600))
        self.about = {
            "recipe": "recovering",
            "horizon_s": HORIZON_S,
            "speeds": examples.speeds,
            "turn_scale": max(float(self.off_path.turns.std()), 0.01),
            "largest_turn": 1.0 if examples.unit is TurnUnit.STICK else 20.0,
            "ground": asdict(self.ground),
        }

    def fit(self, steps: int, after_step: AfterStep) -> None:
        Trainer(self.network, steps, rate=4e-3).run(self._losses, lambda step, _: after_step(step))

    def finish(self, steps: int, after_step: AfterStep) -> None:
        """A short log cannot spare its held-out stretches, so they are learned too, among views like the real ones."""
        self._places, self._batches.mix = np.concatenate([self._places, self._examples.held_out]), GENTLE
        Trainer(self.network, steps, rate=1.5e-3, decay_share=0.9).run(self._losses, lambda step, _: after_step(step))

    def _losses(self) -> Losses:
        batches, count = self._batches, self.BATCH
        batch = batches.moved(self._rng.choice(self._places, count), mirror=True)
        pictures = torch.cat([batch.pictures, batches.strange(batch.pictures[-self.STRANGE :])])
        pictures = batches.relit(batches.crowded(pictures)).contiguous(memory_format=torch.channels_last)
        with mixed_precision(CPU):
            features = self.network.features(pictures, torch.cat([batch.mirrored, torch.randint(2, [self.STRANGE])]))
        answers = self.network.out(features.float())
        turn_errors = (answers[:count, :-2] - batch.turns / self.about["turn_scale"]).square()
        strange = (torch.arange(len(answers)) >= count).float()
        return {
            "turn": ((turn_errors[:, 0] + turn_errors.mean(1)) * (1 + batch.on_path)).mean(),
            "speed": functional.mse_loss(answers[:count, -2], batch.haste),
            "strangeness": 0.5 * functional.binary_cross_entropy_with_logits(answers[:, -1], strange),
        }

    def recovery_error(self) -> float:
        with torch.no_grad():
            turns = self.network.answer(self.off_path.pictures)[:, 0] * self.about["turn_scale"]
        return float((turns - self.off_path.turns[:, 0]).square().mean().sqrt())


class Paper(Recipe):
    """224x224 pictures with their contrast adjusted, Adam at 0.0002 on the squared error, 0.3 m/s and 1.4 rad/s."""

    SIZES = ((224, 224),)
    BATCH, EPOCHS = 32, 6

    def __init__(self, examples: Examples, grey: bool, rng: np.random.Generator) -> None:
        examples.moves()  # checks the sign
        self._examples, self._rng = examples, rng
        self.network = PilotNet(grey).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.usual_steps = max(300, self.EPOCHS * len(examples.training) // self.BATCH)
        stick = examples.unit is TurnUnit.STICK
        self.about = {
            "recipe": "paper",
            "grey": grey,
            "horizon_s": [0.0],
            "speeds": [examples.speeds[1] or (0.0 if stick else 0.3)] * 3,
            "turn_scale": 1.0,
            "largest_turn": 1.0 if stick else 1.4,
        }

    def fit(self, steps: int, after_step: AfterStep) -> None:
        optimiser = torch.optim.Adam(self.network.parameters(), 0.0002, fused=True)
        for step in range(1, steps + 1):
            places = self._rng.choice(self._examples.training, self.BATCH)
            with mixed_precision(CPU):
                turns = self.network.answer(self._contrasted(places))[:, 0]
            optimiser.zero_grad()
            functional.mse_loss(turns, torch.from_numpy(self._examples.rows["turn"][places]).float()).backward()
            optimiser.step()
            after_step(step)

    def _contrasted(self, places: np.ndarray) -> Tensor:
        pictures = self._examples.pictures(places)
        for picture in pictures:
            contrast = self._rng.uniform(0.7, 1.3)
            cv2.addWeighted(picture, contrast, picture, 0, (1 - contrast) * picture[::8, ::8].mean(), dst=picture)
        return as_floats(torch.from_numpy(pictures))
