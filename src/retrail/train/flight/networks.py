"""Stage 3's networks: two backbones, and the heads that read distances or plain numbers from them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrail.flight.view import BEARINGS, FARTHEST_M, HEIGHT, NEAREST_M, SLOPES, WIDTH
from retrail.train.flight.pictures import CELL
from retrail.train.resnet import ResNet18

ROWS, COLUMNS = HEIGHT // CELL, WIDTH // CELL
FINE, COARSE, FOLDED = 32, 64, 128
BINS = 24  # of distance, on the log scale
QUANTILES = (0.08, 0.5)
FAR_BIAS = 0.08  # per bin; training dwells on near things, and this undoes the prior that it leaves


def unit(before: int, after: int, size: int = 3, stride: int = 1, spread: int = 1) -> nn.Module:
    padding = spread * ((size - 1) // 2)
    layers = nn.Conv2d(before, after, size, stride, padding, spread, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)
    return nn.Sequential(*layers)


def dense(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(True))


class SmallStem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(unit(4, 16, 4, 2), unit(16, FINE, stride=2))
        self.more, self.coarse = unit(FINE, FINE), unit(FINE, COARSE, stride=2)

    def forward(self, pixels: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(pixels) + geometry
        fine = fine + self.more(fine)
        return fine, self.coarse(fine)


class ResNetStem(nn.Module):
    """The paper's backbone, with ImageNet's weights frozen. Its four stages are brought to the small stem's sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.resnet, self.fine = ResNet18().requires_grad_(False), unit(64, FINE, 1)
        self.coarse = nn.ModuleList([unit(width, COARSE, 1) for width in (128, 256, 512)])

    def forward(self, pixels: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor]:
        first, *later = self.resnet(pixels[:, :3])
        size = ROWS // 2, COLUMNS // 2
        maps = [functional.interpolate(layer(stage), size) for layer, stage in zip(self.coarse, later, strict=True)]
        return self.fine(first) + geometry, maps[0] + maps[1] + maps[2]


class Backbone(nn.Module):
    """From views (N, HEIGHT, WIDTH, 4) and flying heights to features for each cell, and for each column."""

    slopes: Tensor

    def __init__(self, stem: str) -> None:
        super().__init__()
        self.stem = ResNetStem() if stem == "resnet18" else SmallStem()
        self.register_buffer("slopes", torch.tensor(SLOPES).reshape(1, 1, ROWS, CELL).mean(3, True), persistent=False)
        self.geometry = nn.Conv2d(4, FINE, 1)
        self.context = nn.ModuleList([unit(COARSE, COARSE), unit(COARSE, COARSE, spread=2)])
        self.whole, self.up, self.merge = nn.Linear(COARSE, COARSE), nn.Conv2d(COARSE, FINE, 1), unit(FINE, FINE)
        self.fold, self.across, self.last = dense(ROWS * FINE, FOLDED), dense(3 * FOLDED, FOLDED), dense(FOLDED, FOLDED)

    def forward(self, views: Tensor, heights_m: Tensor) -> tuple[Tensor, Tensor]:
        pixels = views.float().sub_(128).mul_(1 / 56).permute(0, 3, 1, 2)
        fine, coarse = self.stem(pixels, self.geometry(self._rows(heights_m)))
        coarse = coarse + self.context[0](coarse)
        coarse = coarse + self.whole(coarse.permute(0, 2, 3, 1).mean(dim=(1, 2)))[..., None, None]
        coarse = coarse + self.context[1](coarse)
        fine = fine + functional.interpolate(self.up(coarse), scale_factor=2)
        fine = fine + self.merge(fine)
        cells = fine.permute(0, 2, 3, 1)
        columns = self.fold(cells.transpose(1, 2).reshape(-1, ROWS * FINE)).reshape(-1, COLUMNS, FOLDED)
        left, right = torch.cat([columns[:, :1], columns[:, :-1]], 1), torch.cat([columns[:, 1:], columns[:, -1:]], 1)
        mixed = columns.flatten(0, 1) + self.across(torch.cat([left, columns, right], dim=2).flatten(0, 1))
        return cells, (mixed + self.last(mixed)).reshape(-1, COLUMNS, FOLDED)

    def _rows(self, heights_m: Tensor) -> Tensor:
        """Each row's slope, the height, and how far off the floor is if that is what the row shows."""
        height, slopes = heights_m.reshape(-1, 1, 1, 1).log() + 0 * self.slopes, self.slopes
        floor = (height - (-slopes).clamp(min=0.02).log()).clamp(max=2.2)
        return torch.cat([3 * slopes + 0 * height, 2 * height, 2 * floor - 2, height * slopes * 4], dim=1)


class Reading(NamedTuple):
    logits: Tensor  # (N, 3 layers, bearings, BINS)
    cells: Tensor  # (N, ROWS, COLUMNS) on the log scale; learned only because it speeds up the rest
    familiar: Tensor  # (N,) logit


class RangeNetwork(nn.Module):
    """A whole distribution for each distance: a doubtful pole must not be averaged with the wall behind it."""

    def __init__(self, stem: str) -> None:
        super().__init__()
        self.backbone = Backbone(stem)
        self.to_bins = nn.Linear(FOLDED, len(BEARINGS) // COLUMNS * 3 * BINS)
        self.to_cells, self.to_familiar = nn.Linear(FINE, 1), nn.Linear(FOLDED, 1)

    def read(self, views: Tensor, heights_m: Tensor) -> Reading:
        cells, columns = self.backbone(views, heights_m)
        logits = self.to_bins(columns).float().reshape(-1, len(BEARINGS), 3, BINS)
        familiar = self.to_familiar(columns.mean(dim=1)).float()[:, 0] + 3
        return Reading(logits.transpose(1, 2), 0.6 + self.to_cells(cells).float()[..., 0] / 8, familiar)

    def forward(self, views: Tensor, heights_m: Tensor) -> tuple[Tensor, Tensor]:
        """Metres (N, QUANTILES, 3 layers, bearings), and the chance that each view is of a building at all."""
        logits, _, familiar = self.read(views, heights_m)
        chances = (logits.flatten(1, 2) + FAR_BIAS * torch.arange(BINS)).softmax(dim=2)
        before = chances @ torch.ones(BINS, BINS).triu(1)
        bins = torch.stack([((share - before) / (chances + 1e-9)).clamp(0, 1).sum(dim=2) for share in QUANTILES], dim=1)
        metres = NEAREST_M * torch.exp((bins - 0.5) * (math.log(FARTHEST_M / NEAREST_M) / (BINS - 1)))
        return metres.reshape(-1, len(QUANTILES), 3, len(BEARINGS)), familiar.sigmoid()


class Regressor(nn.Module):
    """The same backbone, read as `outputs` plain numbers: a command, or a latent."""

    def __init__(self, stem: str, outputs: int) -> None:
        super().__init__()
        self.backbone, self.narrow = Backbone(stem), nn.Linear(FOLDED, 32)
        self.head = nn.Sequential(nn.ReLU(), nn.Flatten(), dense(32 * COLUMNS, 128), nn.Linear(128, outputs))

    def forward(self, views: Tensor, heights_m: Tensor) -> Tensor:
        return self.head(self.narrow(self.backbone(views, heights_m)[1])).float()
