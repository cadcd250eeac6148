"""The matcher's network: a frozen ImageNet stem, an encoder run once per view, and a head run on pairs of views."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrail.route.sighting import DESCRIPTOR, DETAIL
from retrail.route.view import COLUMNS, GEOMETRY_CHANNELS, RANGES, ROWS
from retrail.train.matcher.layers import CELLS, as_picture, floor_distances, layer, per_cell, pooled
from retrail.train.resnet import ResNet18

SIGNATURE = 64
SHARPNESS = 20.0


class Encoding(NamedTuple):
    """Each estimate's last axis is (value, log of its error's scale). Distances are logs, in camera heights."""

    cells: Tensor  # (views, CELLS, DESCRIPTOR + DETAIL + 1): what the heads read; the last is 1 where seen
    depths: Tensor  # (views, CELLS, 2): horizontal distance to what each cell shows
    ranges: Tensor  # (views, RANGES, 2): free floor along each bearing
    tilts: Tensor  # (views, 2, 2): pitch and roll that the stated mounting does not account for
    signature: Tensor  # (views, COLUMNS, SIGNATURE): for searching a whole route


class Matches(NamedTuple):
    places: Tensor  # (pairs, CELLS, 2): where each cell of the first view is in the second, as (column, row)
    precisions: Tensor  # (pairs, CELLS, 3): log a, log b and c of the factor [[a, c], [0, b]] that whitens the error
    found: Tensor  # (pairs, CELLS): logit that the place is the right one
    overlap: Tensor  # (pairs,): logit that the two views show the same surfaces


class Stem(nn.Module):
    """Frozen, because features learned from photographs are what carries over to real cameras."""

    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNet18(stages=2).requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self.resnet((pixels.permute(0, 3, 1, 2).float() - 128) / 56)


class Encoder(nn.Module):
    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.from_fine = nn.Conv2d(64, width, 2, 2, bias=False)
        self.from_coarse = nn.Conv2d(128, width, 1, bias=False)
        self.from_geometry = nn.Conv2d(GEOMETRY_CHANNELS, width, 1, bias=False)
        self.entry = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True))
        self.local = nn.ModuleList([layer(width, width) for _ in range(3)])
        self.down = layer(width, 128, stride=2)
        self.context = nn.ModuleList([layer(128, 128), layer(128, 128, dilation=2)])
        self.whole = nn.Sequential(nn.Conv2d(128, 128, 1), nn.ReLU(inplace=True))
        self.up = nn.Conv2d(128, width, 1)
        self.to_cells = nn.Conv2d(width, DESCRIPTOR + DETAIL, 1)
        self.to_depths = nn.Sequential(layer(width, 32, 1), nn.Conv2d(32, 2, 1))
        self.to_tilts = nn.Conv2d(128, 4, 1)
        self.fold = nn.Sequential(layer(width, 32, 1), nn.Conv2d(32, 128, (ROWS, 1)), nn.BatchNorm2d(128), nn.ReLU())
        self.across = nn.Sequential(nn.Conv2d(128, 128, (1, 3), padding=(0, 1)), nn.BatchNorm2d(128), nn.ReLU())
        self.to_ranges = nn.Conv2d(128, 3 * RANGES // COLUMNS, 1)
        self.to_feet = nn.Sequential(layer(width, 48, 1), nn.Conv2d(48, 2 * RANGES // COLUMNS, 1))
        self.to_signature = nn.Conv2d(128, SIGNATURE, 1)

    def forward(self, fine: Tensor, coarse: Tensor, geometry: Tensor) -> Encoding:
        entry = self.entry(self.from_fine(fine) + self.from_coarse(coarse) + self.from_geometry(geometry))
        local = entry + self.local[0](entry)
        context = self.down(local)
        context = context + self.context[0](context)
        context = context + self.whole(pooled(context))
        context = context + self.context[1](context)
        features = local + functional.interpolate(self.up(context), scale_factor=2)
        features = features + self.local[1](features)
        features = features + self.local[2](features)

        descriptors, details = per_cell(self.to_cells(features)).split([DESCRIPTOR, DETAIL], dim=2)
        seen = (per_cell(geometry[:, :1]) > 0.4).float()
        columns = self.fold(features)
        columns = columns + self.across(columns)
        return Encoding(
            cells=torch.cat([functional.normalize(descriptors, dim=2), details, seen], dim=2),
            depths=per_cell(self.to_depths(features)) + torch.tensor([1.5, -1.0], device=fine.device),
            ranges=self._ranges(features, columns, geometry),
            tilts=self.to_tilts(pooled(context)).float().reshape(-1, 2, 2)
            * torch.tensor([0.05, 0.5], device=fine.device)
            + torch.tensor([0.0, -3.0], device=fine.device),
            signature=functional.normalize(per_cell(self.to_signature(columns)), dim=2),
        )

    def _ranges(self, features: Tensor, columns: Tensor, geometry: Tensor) -> Tensor:
        """Where the foot of an obstacle is in view, its slope gives the range. A guess stands in where it is not."""
        guess, log_error, trust = per_cell(self.to_ranges(columns)).reshape(-1, 1, RANGES, 3).unbind(dim=3)
        logits, offsets = per_cell(self.to_feet(features)).reshape(-1, ROWS, RANGES, 2).unbind(dim=3)
        slopes = geometry[:, 2, :, :1]
        from_floor = floor_distances(slopes + 0.06 * offsets)
        weights = torch.cat([2 * logits - 20 * (slopes - 0.05).relu(), trust], dim=1).softmax(dim=1)
        log_range = (weights * torch.cat([from_floor, guess + 1.2], dim=1)).sum(dim=1)
        return torch.stack([log_range, log_error[:, 0] - 1], dim=2)


class PairHead(nn.Module):
    """Finds each cell's best match, then refines it and judges it from its neighbours' matches."""

    grid: Tensor
    around: Tensor
    steps: Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        grid = torch.cartesian_prod(torch.arange(ROWS), torch.arange(COLUMNS)).flip(1)
        steps = torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2)).flip(1)
        near = grid[:, None] + steps
        self.register_buffer("grid", grid.float(), persistent=False)
        self.register_buffer("steps", steps.float(), persistent=False)
        around = near[..., 1].clamp(0, ROWS - 1) * COLUMNS + near[..., 0].clamp(0, COLUMNS - 1)
        self.register_buffer("around", around, persistent=False)
        self.entry = layer(3 * DETAIL + 16, width, 1)
        self.layers = nn.ModuleList([layer(width, width), layer(width, width, dilation=2)])
        self.to_matches = nn.Conv2d(width, 6, 1)
        self.to_overlap = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, 1, 1))
        nn.init.zeros_(self.to_matches.weight)

    def forward(self, first: Tensor, second: Tensor) -> Matches:
        return self.refine(first, second, self.scores(first, second))

    @staticmethod
    def scores(first: Tensor, second: Tensor) -> Tensor:
        """Logits (pairs, CELLS, CELLS) over the second view's cells."""
        with torch.autocast(first.device.type, enabled=False):  # sub-cell places need all of float32's digits
            unseen = (second[..., -1:].transpose(1, 2) - 1) * SHARPNESS
            return (first[..., :DESCRIPTOR] * SHARPNESS) @ second[..., :DESCRIPTOR].transpose(1, 2) + unseen

    def refine(self, first: Tensor, second: Tensor, scores: Tensor) -> Matches:
        best = scores.detach().max(dim=2).indices
        nearby = scores.gather(2, self.around[best])
        peak, weights = nearby[..., 4:5], nearby.softmax(dim=2)
        with torch.autocast(first.device.type, enabled=False):
            centroid = weights @ self.steps
        share = scores.detach().softmax(dim=2).gather(2, best[..., None])
        rival = scores.detach().amax(dim=1).gather(1, best)[..., None] - peak
        flat = best + CELLS * torch.arange(best.shape[0], device=best.device)[:, None]
        mine, theirs = first[..., DESCRIPTOR:-1], second[..., DESCRIPTOR:-1].reshape(-1, DETAIL)[flat]
        clues = [mine, theirs, mine * theirs, weights * 3, centroid * 2, (self.grid[best] - self.grid) / 2]
        clues += [peak / 4 - 4, share * 2, rival / 3]
        seen = first[..., -1:]
        features = self.entry(as_picture(torch.cat(clues, dim=2) * seen, 3 * DETAIL + 16))
        for block in self.layers:
            features = features + block(features)
        offsets, precisions, found = per_cell(self.to_matches(features)).split([2, 3, 1], dim=2)
        overlap = self.to_overlap(pooled(features)).float().reshape(-1)
        places = self.grid[best] + centroid + offsets / 4
        return Matches(
            places,
            precisions + torch.tensor([1.0, 1.0, 0.0], device=best.device),
            (found + 30 * (seen - 1))[..., 0],
            overlap,
        )


class MatcherNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.encoder, self.pair_head = Stem().eval(), Encoder(), PairHead()
