"""Stage 3: training an encoder of buildings. The gate networks take no part in it, so they cannot change."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from retrail.core.files import atomic_path
from retrail.flight.view import HEIGHT, WIDTH
from retrail.train.flight import shelf
from retrail.train.flight.gates import About, save_flight_model
from retrail.train.flight.losses import range_losses
from retrail.train.flight.networks import RangeNetwork, Regressor, ResNetStem
from retrail.train.flight.pictures import Pictures
from retrail.train.trainer import Losses, Report, Trainer, best_device, mixed_precision

BATCH, RATE = 48, 4e-3


def trainer_of(network: nn.Module, steps: int, checkpoint: Path | None = None, rate: float = RATE) -> Trainer:
    for module in network.modules():
        if isinstance(module, ResNetStem):
            module.resnet.load_pretrained()
    network.to(best_device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    return Trainer(network, steps, rate, checkpoint)


def _inputs(batch: Pictures) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(batch["views"]).to(best_device()), torch.from_numpy(batch["height_m"]).to(best_device())


def fit_ranges(
    network: RangeNetwork, trainer: Trainer, sense: str, pictures_at: Callable[[int], Pictures], report: Report
) -> None:
    """`pictures_at` gives the pictures to draw from at each step."""
    rng = np.random.default_rng([trainer.step, 46])

    def losses() -> Losses:
        batch = shelf.batch_of(pictures_at(trainer.step), sense, BATCH, rng, odd=True)
        with mixed_precision(best_device()):
            reading = network.read(*_inputs(batch))
        return range_losses(reading, batch)

    trainer.run(losses, report)


def regress(
    pictures: Pictures, sense: str, stem: str, steps: int, report: Report, checkpoint: Path | None = None
) -> Regressor:
    """A network that gives each picture's "labels". Absolute error, unlike squared, favours one of two answers."""
    network = Regressor(stem, pictures["labels"].shape[-1])
    trainer = trainer_of(network, steps, checkpoint)
    rng = np.random.default_rng([trainer.step, 47])

    def losses() -> Losses:
        batch = shelf.batch_of(pictures, sense, BATCH, rng)
        with mixed_precision(best_device()):
            answers = network(*_inputs(batch))
        return {"labels": (answers - torch.from_numpy(batch["labels"]).to(answers)).abs().mean()}

    trainer.run(losses, report)
    return network.cpu().eval()


def cheat(
    encode: Callable[[np.ndarray], np.ndarray],
    imagine: Callable[[int, bool], np.ndarray],
    pictures: Pictures,
    steps: int,
    report: Report,
    stem: str = "small",
    checkpoint: Path | None = None,
) -> Regressor:
    """Stage 3 as the paper has it, for any frozen encoder and whatever policy reads its latents.

    `pictures` holds colour "views" and their "height_m". `imagine(index, mirrored)` is the picture of the simple world
    that the policy should believe in, given that view or its mirror image. The new network gives that picture's latent.
    """
    count = len(pictures["views"])
    latents = np.array([[encode(imagine(index, mirrored)) for mirrored in (False, True)] for index in range(count)])
    return regress(pictures | {"labels": latents}, "colour", stem, steps, report, checkpoint)


def export(network: RangeNetwork | Regressor, folder: Path, name: str, about: About) -> None:
    """The network is left as it was, so its training can go on."""
    inputs = {"views": torch.zeros(1, HEIGHT, WIDTH, 4, dtype=torch.uint8), "heights_m": torch.ones(1)}
    ranging = isinstance(network, RangeNetwork)
    outputs, kind = (["distances_m", "familiar"], "encoder") if ranging else (["numbers"], "baseline")
    about = {"input": f"a {WIDTH}x{HEIGHT} level view, as retrail.flight.view makes it", **about}
    save_flight_model(deepcopy(network).cpu(), inputs, outputs, folder, name, kind, about)


def keep_for_adapting(network: RangeNetwork, path: Path) -> None:
    """An ONNX file cannot be trained further, so the same weights are kept beside it."""
    weights = {name: value.contiguous().cpu() for name, value in network.state_dict().items()}
    with atomic_path(path) as draft:
        save_file({name: value.half() if value.ndim > 1 else value for name, value in weights.items()}, draft)


def kept_network(path: Path) -> RangeNetwork:
    network = RangeNetwork("small")
    network.load_state_dict(load_file(path))
    return network
