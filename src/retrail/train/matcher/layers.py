"""Pieces that the matcher's networks share."""

from torch import Tensor, nn

from retrail.route.view import COLUMNS, ROWS

CELLS = ROWS * COLUMNS


def layer(before: int, after: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, stride, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def per_cell(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2).float()


def as_picture(cells: Tensor, channels: int) -> Tensor:
    return cells.reshape(-1, ROWS, COLUMNS, channels).permute(0, 3, 1, 2)


def pooled(features: Tensor) -> Tensor:
    """The mean over the picture, taken with channels last so that its gradient keeps that faster layout."""
    return features.permute(0, 2, 3, 1).mean(dim=(1, 2))[..., None, None]


def floor_distances(slopes: Tensor) -> Tensor:
    """The log of the distance, in camera heights, at which rays meet the floor. Those that never do, go far."""
    return -nn.functional.softplus(-40 * slopes).div(40).add(0.005).log()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
