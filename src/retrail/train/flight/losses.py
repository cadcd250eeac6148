"""What a range network is trained to get right."""

import numpy as np
import torch
from torch.nn import functional

from retrail.flight.view import bearings_seen, log_scale
from retrail.train.flight.networks import BINS, Reading
from retrail.train.flight.pictures import Pictures
from retrail.train.flight.shelf import STRANGE_PER_BATCH
from retrail.train.trainer import Losses

LAYER_WEIGHTS = np.array([0.2, 1.0, 0.25], np.float32)[:, None]


def range_losses(reading: Reading, batch: Pictures) -> Losses:
    device, ranges_m = reading.logits.device, batch["ranges_m"]
    ordinary = np.arange(len(ranges_m)) >= STRANGE_PER_BATCH
    weights = (bearings_seen(batch["views"]) & ordinary[:, None])[:, None] * LAYER_WEIGHTS
    weights = weights * np.clip(2.5 / ranges_m, 0.6, 1.5)  # near things are the ones that get hit
    arrays = weights / weights.sum(), log_scale(ranges_m) * (BINS - 1), batch["cells"], ordinary
    weight, place, cells, familiar = (torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays)

    lower = place.floor().clamp(max=BINS - 2)
    likelihoods = reading.logits.log_softmax(dim=3).gather(3, torch.stack([lower, lower + 1], dim=3).long())
    known = cells.isfinite() * familiar[:, None, None]
    return {
        "ranges": -(torch.lerp(likelihoods[..., 0], likelihoods[..., 1], place - lower) * weight).sum(),
        "cells": 8 * ((reading.cells - cells.nan_to_num()).abs() * known).sum() / known.sum(),
        "familiar": functional.binary_cross_entropy_with_logits(reading.familiar, familiar),
    }
