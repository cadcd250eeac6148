"""Our addition for homing, where no remembered picture shows what lies ahead: reckoning the pose from the start."""

import torch
from torch import Tensor, nn

from retrail.sim.four_actions import ACTIONS, STAY
from retrail.train.rpf.features import CHANNELS, COLUMNS, LOOKS

VEER_UNIT = 0.1  # radians


def one_hot(actions: Tensor) -> Tensor:
    return torch.eye(len(ACTIONS), device=actions.device)[actions]


def reckoned(poses: Tensor, actions: Tensor, veers: Tensor) -> Tensor:
    """Poses (B, 3) after actions (B,) that turned amiss by `veers` (B,)."""
    meant = torch.tensor([(action.value.vx, action.value.yaw_rate) for action in ACTIONS], device=poses.device)[actions]
    yaws = poses[:, 2] + meant[:, 1] + VEER_UNIT * veers
    return torch.stack([poses[:, 0] + meant[:, 0] * yaws.cos(), poses[:, 1] + meant[:, 0] * yaws.sin(), yaws], dim=1)


class Veer(nn.Module):
    """How far to the left of its meant turn an action turned, in units of VEER_UNIT.

    Each column of the picture after it guesses from its likeness to those before, and says how sure it is.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        inputs = 9 + (CHANNELS - LOOKS) + 1 + len(ACTIONS)
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.to_guess = nn.Linear(width, 2)

    def forward(self, before: Tensor, after: Tensor, actions: Tensor) -> Tensor:
        columns, (geometry, looks) = torch.arange(COLUMNS).to(actions), after.split([CHANNELS - LOOKS, LOOKS], dim=1)
        likeness = looks.transpose(1, 2) @ before[:, -LOOKS:] / LOOKS
        turned = torch.tensor([0, 0, -6, 6]).to(actions)[actions]  # a column spans 5°
        near = turned[:, None, None] + columns[:, None] + torch.arange(-3, 4).to(actions)
        seen = ((near >= 0) & (near < COLUMNS)).float()
        band = likeness.gather(2, near.clamp(0, COLUMNS - 1)) * seen
        peak, everywhere = band.max(dim=2, keepdim=True).values, torch.ones_like(seen[..., :1])
        clues = [3 * (band - peak) * seen, peak, seen[..., 3:4], (-geometry.transpose(1, 2) / 1.5).exp()]
        clues += [everywhere * (columns[:, None] / 8 - 1), everywhere * one_hot(actions)[:, None]]
        guesses, sureness = self.to_guess(self.layers(torch.cat(clues, dim=2))).unbind(dim=2)
        return (guesses * sureness.softmax(dim=1)).sum(dim=1) * (actions != STAY)
