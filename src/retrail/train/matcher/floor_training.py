"""Training the floor head, on what a finished encoder and pair head make of rendered drives."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retrail.route.matcher import Matcher
from retrail.train.matcher.floor_clues import floor_clues, vary_clues
from retrail.train.matcher.floor_head import FloorHead
from retrail.train.matcher.floor_samples import floor_samples
from retrail.train.matcher.layers import CELLS, floor_distances, weighted_mean
from retrail.train.matcher.stream import Batch, rendered, replayed
from retrail.train.trainer import Losses, Report, Trainer, best_device, mixed_precision

SAMPLES_PER_STEP, FRESH_PER_STEP = 64, 6
REPLAY_SAMPLES = 40_000  # about 1.7 GB


def train_floor_head(matcher: Path, checkpoint: Path, steps: int, seed: int, report: Report) -> FloorHead:
    """`matcher` is a model file that can see and relate."""
    device = best_device()
    torch.manual_seed(seed)
    head = FloorHead().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trainer = Trainer(head, steps, checkpoint=checkpoint)
    fresh = rendered(partial(_samples, matcher), FRESH_PER_STEP, [seed, trainer.step], device, costly=True)
    batches = replayed(fresh, SAMPLES_PER_STEP, REPLAY_SAMPLES, [seed, trainer.step])
    trainer.run(lambda: _losses(head, _varied(next(batches))), report)
    return head.cpu().eval()


def _samples(matcher: Path, rng: np.random.Generator) -> Iterator[Batch]:
    for inputs, truth in floor_samples(rng, Matcher(matcher)):
        given = {name: torch.from_numpy(values) for name, values in (inputs | truth).items()}
        kept = {name: given[name] for name in ("geometry", "estimates", *truth)}
        yield kept | {"clues": floor_clues(*(given[name] for name in inputs)).bfloat16()}


def _varied(batch: Batch) -> Batch:
    mirror = bool(torch.rand(()) < 0.5)
    varied = batch | {"clues": vary_clues(batch["clues"], mirror)}
    if mirror:
        varied |= {name: batch[name].flip(-1) for name in ("ranges", "range_weights", "sunken")}
        varied["estimates"] = torch.cat([batch["estimates"][:, :CELLS], batch["estimates"][:, CELLS:].flip(1)], dim=1)
    return varied


def _losses(head: FloorHead, batch: Batch) -> Losses:
    device, truth, weights = batch["clues"].device, batch["ranges"][:, None], batch["range_weights"]
    with mixed_precision(device):
        clues = batch["clues"] if torch.is_autocast_enabled(device.type) else batch["clues"].float()
        endings = head(clues, batch["geometry"], batch["estimates"])
    log_scales = endings.log_errors.clamp(min=-3.5)
    fits = -(endings.log_ranges - truth).abs() * (-log_scales).exp() - log_scales
    rows = floor_distances(batch["geometry"][:, 2, :, :1])
    near = _near(rows, batch["geometry"]) * (weights[:, None] > 0)
    is_logit = partial(functional.binary_cross_entropy_with_logits, reduction="none")
    return {
        "ending": weighted_mean(-(endings.log_chances + fits).logsumexp(dim=1), weights),
        "beyond": 6 * weighted_mean(is_logit(endings.beyond, (rows > truth).float()), near),
        "sunken": 10 * weighted_mean(is_logit(endings.sunken, batch["sunken"]), near),
    }


def _near(rows: Tensor, geometry: Tensor) -> Tensor:
    """Rows whose floor is within the few metres that a pilot maps."""
    return (rows + geometry[:, 4, :, :1] < 1.8).float()
