"""Training the matcher from rendered worlds."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from retrail.route.view import HEIGHT, WIDTH
from retrail.train.matcher.losses import losses
from retrail.train.matcher.network import MatcherNetwork
from retrail.train.matcher.samples import VIEWS, Sample, samples
from retrail.train.resnet import PRETRAINED
from retrail.train.trainer import Report, Trainer, best_device, mixed_precision

SAMPLES_PER_STEP, FRESH_PER_STEP = 8, 3
REPLAY_SAMPLES = 1500  # about 1.5 GB of the stem's features


class Rendered(IterableDataset):
    def __init__(self, seed: int, first_step: int) -> None:
        self.entropy = [seed, first_step]

    def __iter__(self) -> Iterator[Sample]:
        cv2.setNumThreads(1)
        worker = get_worker_info()
        return samples(np.random.default_rng([*self.entropy, worker.id if worker else 0]))


def train_matcher(checkpoint: Path, steps: int, seed: int, report: Report) -> tuple[MatcherNetwork, int]:
    """Train, or resume from `checkpoint`, until `steps` updates have been made. Also returns how many it has had."""
    device, cores = best_device(), os.cpu_count() or 2
    workers = max(1, cores - 2 if device.type == "cuda" else cores // 4)
    torch.set_num_threads(max(1, cores - workers))
    torch.manual_seed(seed)
    network = MatcherNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if not checkpoint.exists():
        network.stem.resnet.load_pretrained()
    trainer = Trainer(network, steps, checkpoint=checkpoint)
    loader = DataLoader(
        Rendered(seed, trainer.step),
        FRESH_PER_STEP,
        num_workers=workers,
        prefetch_factor=32,
        multiprocessing_context="spawn",  # a forked worker deadlocks on OpenCV's threads, which it does not inherit
    )
    batches = _replayed(network, iter(loader), np.random.default_rng([seed, trainer.step]), device)
    trainer.run(lambda: losses(network, next(batches)), report)
    return network.cpu().eval(), trainer.step


def provenance(steps: int, seed: int) -> dict[str, object]:
    return {
        "input": f"a {WIDTH}x{HEIGHT} cylindrical view, as retrail.route.view makes it",
        "units": "log distances in camera heights; radians; places in cells",
        "stem": f"{PRETRAINED}, to its second stage, frozen",
        "trained_on": "generated worlds only",
        "steps": steps,
        "rendered_views": steps * FRESH_PER_STEP * VIEWS,
        "seed": seed,
    }


def _replayed(
    network: MatcherNetwork, fresh: Iterator[dict[str, Tensor]], rng: np.random.Generator, device: torch.device
) -> Iterator[dict[str, Tensor]]:
    """Rendering and the frozen stem cost as much as an update, so each sample is drawn a few times from a buffer."""
    buffer: list[dict[str, Tensor]] = []
    for count, arrived in enumerate(fresh):
        arrived = {name: values.to(device) for name, values in arrived.items()}
        with torch.no_grad(), mixed_precision(device):
            features = network.stem(arrived.pop("pixels").flatten(0, 1))
        for name, values in zip(("fine", "coarse"), features, strict=True):
            arrived[name] = values.unflatten(0, (FRESH_PER_STEP, -1))
        buffer += [{name: values[index].clone() for name, values in arrived.items()} for index in range(FRESH_PER_STEP)]
        del buffer[:-REPLAY_SAMPLES]
        if count >= SAMPLES_PER_STEP:
            chosen = [buffer[index] for index in rng.choice(len(buffer), SAMPLES_PER_STEP, replace=False)]
            yield {name: torch.cat([sample[name] for sample in chosen]) for name in chosen[0]}
