"""The head that says where the free floor ends, from a live view and two others laid over it through the floor."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrail.route.view import RANGES, ROWS
from retrail.train.matcher.floor_clues import CLUES, RAYS
from retrail.train.matcher.layers import CELLS, as_picture, floor_distances, layer, per_cell, pooled


class Endings(NamedTuple):
    """Each is (views, ROWS + 1, RANGES): the floor ends in one of the rows, or where the encoder alone said."""

    log_chances: Tensor
    log_ranges: Tensor  # in camera heights
    log_errors: Tensor
    beyond: Tensor  # (views, ROWS, RANGES): logit that a row lies past the end; only a help in training
    sunken: Tensor  # the same shape: logit that it shows something below the floor


class FloorHead(nn.Module):
    below: Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.register_buffer("below", torch.ones(ROWS, ROWS).triu(1), persistent=False)
        self.entry = layer(CLUES, width, 1)
        self.layers = nn.ModuleList([layer(width, width), layer(width, width, dilation=2), layer(width, width)])
        self.whole = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU(inplace=True))
        self.to_endings = nn.Conv2d(width, 7 * RAYS, 1)
        nn.init.zeros_(self.to_endings.weight)

    def forward(self, clues: Tensor, geometry: Tensor, estimates: Tensor) -> Endings:
        features = self.entry(as_picture(clues, CLUES))
        features = features + self.layers[0](features)
        features = features + self.whole(pooled(features))
        for block in self.layers[1:]:
            features = features + block(features)

        outputs = per_cell(self.to_endings(features)).reshape(-1, ROWS, RANGES, 7)
        ends, offsets, log_errors, keep, widen, beyond, sunken = outputs.unbind(dim=3)
        slopes, ranges = geometry[:, 2, :, :1], estimates[:, None, CELLS:]
        with torch.autocast(clues.device.type, enabled=False):
            ends, keep = 2 * ends - 2 - 20 * (slopes - 0.05).relu(), keep.sum(dim=1, keepdim=True) / 3
            # The floor ends in the lowest row that ends it, and at the encoder's range if no row does.
            passed, overruled = -functional.softplus(ends), -functional.softplus(keep)
            in_rows = overruled + ends + passed + self.below @ passed
            kept = (1 - in_rows.exp().sum(dim=1, keepdim=True)).clamp(min=1e-5).log()
        return Endings(
            torch.cat([in_rows, kept], dim=1),
            torch.cat([floor_distances(slopes + 0.06 * offsets), ranges[..., 0]], dim=1),
            torch.cat([log_errors - 2, ranges[..., 1] + widen.mean(dim=1, keepdim=True)], dim=1),
            2 * beyond,
            2 * sunken - 3,
        )
