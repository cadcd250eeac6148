"""The lane networks. Both take uint8 RGB pictures, and answer with turns, then speed, then strangeness."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from retrail.lane.views import HORIZON_S


class Steering(nn.Module):
    """Turns are in units of the model's `turn_scale`, and speed is its excess as a share of the usual."""

    convolutions: nn.ModuleList

    def answer(self, pictures: Tensor) -> Tensor:
        """From float pictures (N, 3, H, W) between 0 and 1."""
        raise NotImplementedError

    def forward(self, pictures: Tensor) -> Tensor:
        return self.answer(as_floats(pictures))


def as_floats(pictures: Tensor) -> Tensor:
    return pictures.permute(0, 3, 1, 2).float() / 255


class LaneNetwork(Steering):
    """Four million multiply-adds a 64x48 picture. With no batch norm, its ONNX file holds these very weights."""

    FEATURES = 96

    def __init__(self) -> None:
        super().__init__()
        shapes = [(3, 16, 5, 2), (16, 32, 3, 2), (32, 48, 3, 2), (48, 48, 3, 1), (48, 64, 3, 2)]
        self.convolutions = nn.ModuleList(nn.Conv2d(a, b, side, stride, side // 2) for a, b, side, stride in shapes)
        self.hidden = nn.ModuleList([nn.Linear(64 * 3 * 4, 128), nn.Linear(128, self.FEATURES)])
        self.out = nn.Linear(self.FEATURES, len(HORIZON_S) + 2)
        # A mirrored road has its traffic on the other side, so training tells the network which pictures are mirrored.
        self.if_mirrored = nn.Parameter(torch.zeros(128))
        for layer in [*self.convolutions, *self.hidden]:
            nn.init.kaiming_normal_(layer.get_parameter("weight"), a=0.5)
        first = self.convolutions[0].get_parameter("weight")
        first.data *= 0.3  # or a short training leaves these filters mostly noise
        nn.init.normal_(self.out.weight, std=0.01)

    def features(self, pictures: Tensor, mirrored: Tensor) -> Tensor:
        x = pictures - pictures.mean((2, 3), keepdim=True)
        x = x / ((x * x).mean((1, 2, 3), keepdim=True) + 2e-4).sqrt()
        for convolution in self.convolutions:
            x = convolution(x).relu_()
        x = self.hidden[0](x.flatten(1)) + mirrored[:, None] * self.if_mirrored
        return self.hidden[1](x.relu()).relu()

    def answer(self, pictures: Tensor) -> Tensor:
        """The mean of the answers to the picture and to its mirror image, whose errors partly cancel."""
        blank = 0 * pictures[:, 0, 0, 0]  # a constant would be folded into `if_mirrored`, which --from reads by name
        mirrored = torch.cat([blank, blank + 1])
        plain, mirror = self.out(self.features(torch.cat([pictures, pictures.flip(3)]), mirrored)).chunk(2)
        return torch.cat([plain[:, :-2] - mirror[:, :-2], plain[:, -2:] + mirror[:, -2:]], dim=1) / 2


class PilotNet(Steering):
    """NVIDIA's PilotNet, with a first stride of 4 to suit 224x224 pictures. It keeps one speed and is never lost."""

    def __init__(self, grey: bool) -> None:
        super().__init__()
        self.grey = grey
        shapes = [(1 if grey else 3, 24, 8, 4), (24, 36, 5, 2), (36, 48, 5, 2), (48, 64, 3, 1), (64, 64, 3, 1)]
        self.convolutions = nn.ModuleList(nn.Conv2d(*shape) for shape in shapes)
        self.hidden = nn.ModuleList(nn.Linear(*sides) for sides in pairwise([64 * 7 * 7, 100, 50, 10]))
        self.out = nn.Linear(10, 1)

    def answer(self, pictures: Tensor) -> Tensor:
        if self.grey:
            pictures = 0.299 * pictures[:, :1] + 0.587 * pictures[:, 1:2] + 0.114 * pictures[:, 2:]
        x = 2 * pictures - 1
        for convolution in self.convolutions:
            x = convolution(x).relu_()
        x = x.flatten(1)
        for layer in self.hidden:
            x = nn.functional.elu(layer(x))
        turn = self.out(x).float()
        return torch.cat([turn, 0 * turn, 0 * turn - 20], dim=1)
