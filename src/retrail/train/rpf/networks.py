"""The paper's equations 1 to 4, and its learned baselines.

Shapes: B episodes, N pictures in the demonstration, J poses on the path to drive, T steps.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrail.sim.four_actions import ACTIONS
from retrail.train.rpf.designs import Design
from retrail.train.rpf.features import CHANNELS, COLUMNS, LOOKS, PIXEL_SIZE
from retrail.train.rpf.odometry import VEER_UNIT, Veer, one_hot, reckoned

FEATURES, HIDDEN = 96, 128
INCREMENTS: dict[str, Callable[[Tensor], Tensor]] = {
    "1 + tanh(b)": lambda b: 1 + b.tanh(),
    "1": torch.ones_like,
    "1 + 5 tanh(b)": lambda b: 1 + 5 * b.tanh(),
    "exp(b)": torch.exp,
}


def attend(memory: Tensor, pointer: Tensor) -> Tensor:
    """Equation 2, for a memory (B, J, D) whose first entry is j = 1, and pointers (B, 1)."""
    places = torch.ones_like(memory[:1, :, 0]).cumsum(dim=1)
    return ((pointer - places).abs().neg().exp()[:, None] @ memory)[:, 0]


def imitation_loss(logits: Tensor, good: Tensor) -> Tensor:
    """Minus the log of the summed probability of the good actions. Steps with none are padding."""
    logits, good = logits[good.any(dim=-1)].float(), good[good.any(dim=-1)]
    return (logits.logsumexp(dim=-1) - logits.masked_fill(~good, -torch.inf).logsumexp(dim=-1)).mean()


def relative_poses(poses: Tensor, path: Tensor) -> Tensor:
    """δ (B, J, N, 5): each picture's x, y, distance, and cosine and sine of yaw, from each pose of the path."""
    (dx, dy, turn), yaw = (poses[:, None] - path[:, :, None]).unbind(dim=3), path[:, :, None, 2]
    x, y = yaw.cos() * dx + yaw.sin() * dy, yaw.cos() * dy - yaw.sin() * dx
    return torch.stack([x, y, (x * x + y * y).sqrt(), turn.cos(), turn.sin()], dim=3)


def _two_layers(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, after))


class FrozenPhi(nn.Module):
    """Two trained layers over the frozen encoder's features."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = _two_layers(CHANNELS * COLUMNS, FEATURES)

    def forward(self, views: Tensor) -> Tensor:
        geometry, looks = views.float().split([CHANNELS - LOOKS, LOOKS], dim=1)
        return self.layers(torch.cat([geometry, looks / 2], dim=1).flatten(1))


class PixelPhi(nn.Module):
    """The paper's own: five convolutions, each with max-pooling, and two fully connected layers."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for before, after in pairwise([3, 32, 64, 128, 256, 512]):
            convolution = nn.Conv2d(before, after, 3, padding=1)
            nn.init.kaiming_normal_(convolution.weight)
            self.convolutions.extend(nn.Sequential(convolution, nn.MaxPool2d(2), nn.ReLU()))
        self.layers = _two_layers(512 * (PIXEL_SIZE[0] // 32) * (PIXEL_SIZE[1] // 32), FEATURES)

    def forward(self, views: Tensor) -> Tensor:
        features = self.convolutions(views.permute(0, 3, 1, 2).float() / 255 - 0.5).flatten(1)
        return self.layers(features / 8).float()


class Synthesis(nn.Module):
    """Equation 4. Ω has two layers, and gives each contribution with the logit of its weight."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.from_features, self.from_pose = nn.Linear(FEATURES, width), nn.Linear(5, width, bias=False)
        self.to_contribution, self.to_weight = nn.Linear(width, FEATURES), nn.Linear(width, 1, bias=False)

    def forward(self, features: Tensor, poses: Tensor, path: Tensor) -> Tensor:
        offsets = relative_poses(poses, path)
        hidden = (self.from_features(features)[:, None] + self.from_pose(offsets)).relu()
        weights = (self.to_weight(hidden)[..., 0] - offsets[..., 2]).softmax(dim=2)  # at first, the near count most
        # The weights sum to 1, so the linear second layer may come after the sum, where it costs N times less.
        return self.to_contribution((weights[:, :, None] @ hidden)[:, :, 0])


class Controller(nn.Module):
    """Π. `remember` runs once on the demonstration, and `step` on what `observe` makes of each picture."""

    def __init__(self, design: Design, pixels: bool) -> None:
        super().__init__()
        self.design, self.phi = design, PixelPhi() if pixels else FrozenPhi()
        self.veer = Veer() if design.odometry else None

    def remember(self, features: Tensor, poses: Tensor, path: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The memory (B, J, D) and the first state (B, S)."""
        raise NotImplementedError

    def step(self, memory: Tensor, state: Tensor, seen: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """The actions' logits and the next state. `previous` is the action last taken, or STAY."""
        raise NotImplementedError

    def see(self, views: Tensor) -> Tensor:
        return self.phi(views.flatten(0, 1)).reshape(views.shape[0], -1, FEATURES)

    def observe(self, views: Tensor, previous: Tensor) -> Tensor:
        """φ of successive views (B, T, ...), with the veer since the one before appended if this design feels it."""
        if self.veer is None:
            return self.see(views)
        before = torch.cat([views[:, :1], views[:, :-1]], dim=1)
        veers = self.veer(before.flatten(0, 1).float(), views.flatten(0, 1).float(), previous.flatten())
        return torch.cat([self.see(views), veers.reshape_as(previous)[..., None]], dim=2)

    def study(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """`remember`, in training. For synthesis, the pictures are those of a camera turned by 180°."""
        path, turned = batch["path"], self.design.memory == "synthesised"
        poses = path + path.new_tensor([0, 0, torch.pi * turned])
        return self.remember(self.see(batch["opposed" if turned else "along"]), poses, path, batch["actions"])

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Of whole episodes."""
        memory, state = self.study(batch)
        observed, logits = self.observe(batch["views"], batch["previous"]), []
        for seen, previous in zip(observed.unbind(dim=1), batch["previous"].unbind(dim=1), strict=True):
            now, state = self.step(memory, state, seen, previous)
            logits.append(now)
        losses = {"imitation": imitation_loss(torch.stack(logits, dim=1), batch["good"])}
        if self.veer is not None:
            losses["veer"] = (observed[..., -1] - batch["veers"] / VEER_UNIT)[batch["good"].any(dim=2)].abs().mean()
        return losses


class Rpf(Controller):
    """The state is h, the pointer η, and the reckoned pose, which only odometry uses."""

    def __init__(self, design: Design, pixels: bool) -> None:
        super().__init__(design, pixels)
        self.visual, self.increment = design.memory != "actions", INCREMENTS[design.increment]
        self.synthesis = Synthesis() if design.memory == "synthesised" else None
        self.psi = _two_layers(len(ACTIONS) + FEATURES, FEATURES)
        self.entry = nn.Linear(2 * FEATURES + len(ACTIONS) + 4 * design.odometry, HIDDEN)
        self.core = nn.GRUCell(HIDDEN, HIDDEN) if design.recurrent else _FeedForward()
        self.to_action, self.to_increment = nn.Linear(HIDDEN, len(ACTIONS)), nn.Linear(HIDDEN, 1)
        nn.init.zeros_(self.to_increment.weight)  # every increment function then starts at 1
        nn.init.zeros_(self.to_increment.bias)

    def remember(self, features: Tensor, poses: Tensor, path: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        if self.synthesis is not None:
            features = self.synthesis(features, poses, path)
        memory = self.psi(torch.cat([3 * one_hot(actions), features if self.visual else 0 * features.detach()], dim=2))
        if self.design.odometry:
            yaws = path[..., 2:]
            memory = torch.cat([memory, path[..., :2], yaws.cos(), yaws.sin(), torch.ones_like(yaws)], dim=2)
        first = torch.tensor([0.0] * HIDDEN + [1.0], device=memory.device).expand(memory.shape[0], -1)
        return memory, torch.cat([first, path[:, 0]], dim=1)

    def step(self, memory: Tensor, state: Tensor, seen: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        hidden, pointer, pose = state.split([HIDDEN, 1, 3], dim=1)
        read = attend(memory, pointer)
        if self.design.odometry:
            pose = reckoned(pose.detach(), previous, seen[:, -1].detach())
            read, place, weight = read.split([FEATURES, 4, 1], dim=1)
            seen = torch.cat([seen[:, :-1], _seen_from(pose, place / (weight + 1e-6))], dim=1)
        inputs = torch.cat([read, seen, 3 * one_hot(previous)], dim=1)
        hidden = self.core(self.entry(inputs).relu(), hidden)
        pointer = pointer + self.increment(self.to_increment(hidden))
        return self.to_action(hidden), torch.cat([hidden, pointer, pose], dim=1)


def _seen_from(pose: Tensor, place: Tensor) -> Tensor:
    """A place, as x, y, cosine and sine, in the frame of `pose`; scaled to count as much as the wide inputs."""
    cos, sin = pose[:, 2:].cos(), pose[:, 2:].sin()
    xs, ys = (place - functional.pad(pose[:, :2], (0, 2))).reshape(-1, 2, 2).unbind(dim=2)
    return 10 * torch.cat([cos * xs + sin * ys, cos * ys - sin * xs], dim=1).tanh()


class _FeedForward(nn.Module):
    """As many weights as the GRU that it replaces."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(HIDDEN, 3 * HIDDEN), nn.ReLU(), nn.Linear(3 * HIDDEN, HIDDEN), nn.Tanh())

    def forward(self, inputs: Tensor, _: Tensor) -> Tensor:
        return self.layers(inputs)


class PlainGru(Controller):
    """One GRU reads the demonstration, last step first. Its state starts a second, which drives, and is its input."""

    def __init__(self, design: Design, pixels: bool) -> None:
        super().__init__(design, pixels)
        self.reader = nn.GRU(len(ACTIONS) + FEATURES, HIDDEN, batch_first=True)
        self.entry = nn.Linear(HIDDEN + FEATURES + len(ACTIONS), HIDDEN)
        self.core, self.to_action = nn.GRUCell(HIDDEN, HIDDEN), nn.Linear(HIDDEN, len(ACTIONS))

    def remember(self, features: Tensor, poses: Tensor, path: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        summary = self.reader(torch.cat([3 * one_hot(actions), features], dim=2).flip(1))[0][:, -1]
        return summary[:, None], summary

    def step(self, memory: Tensor, state: Tensor, seen: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        state = self.core(self.entry(torch.cat([memory[:, 0], seen, 3 * one_hot(previous)], dim=1)).relu(), state)
        return self.to_action(state), state


class NearestNeighbour(Controller):
    """Each picture of the demonstration votes for its action, by how like the present one it is. It has no state."""

    def __init__(self, design: Design, pixels: bool) -> None:
        super().__init__(design, pixels)
        self.log_sharpness, self.bias = nn.Parameter(torch.tensor(2.5)), nn.Parameter(torch.zeros(len(ACTIONS)))

    def remember(self, features: Tensor, poses: Tensor, path: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cat([functional.normalize(features, dim=2), one_hot(actions)], dim=2), features[:, 0, :1]

    def step(self, memory: Tensor, state: Tensor, seen: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        keys, actions = memory.split([FEATURES, len(ACTIONS)], dim=2)
        likeness = functional.normalize(seen, dim=1)[:, None] @ keys.transpose(1, 2)
        votes = (self.log_sharpness.exp() * likeness).softmax(dim=2) @ actions
        return (votes[:, 0] + 1e-4).log() + self.bias, state


def controller(design: Design, pixels: bool = False) -> Controller:
    return {"rpf": Rpf, "gru": PlainGru, "neighbour": NearestNeighbour}[design.policy](design, pixels)
