"""Training batches: the logged pictures, moved off the path, mirrored and relit, and some that show no lane at all."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retrail.lane.ground import Ground
from retrail.lane.views import HORIZON_S, body_edge, random_views
from retrail.recordings import TurnUnit
from retrail.train.lane.examples import Examples
from retrail.train.lane.network import as_floats

_VIEWS, _ON_PATH_VIEWS = 1280, 256
_PLAIN_SHARE, _UNDERFOOT_SHARE = 0.25, 0.25  # of the fillings


@dataclass(frozen=True)
class Mix:
    """The shares of pictures that stay on the path and that get another warp's gaps, and the occluders a picture."""

    on_path: float
    decoys: float
    occluders: float


HARD, GENTLE = Mix(0.35, 0.5, 1.5), Mix(0.7, 0.15, 0.4)


@dataclass(frozen=True)
class Batch:
    """`turns` is in the log's unit. `haste` is the speed's excess as a share of the usual."""

    pictures: Tensor
    mirrored: Tensor
    turns: Tensor
    haste: Tensor
    on_path: Tensor


class Batches:
    def __init__(self, examples: Examples, ground: Ground, size: tuple[int, int], rng: np.random.Generator) -> None:
        self._examples, self._rng, self._size = examples, rng, size
        self.mix = HARD
        self._horizon = 2 * ground.horizon / ground.aspect  # from -1 at the top to 1
        body_from = body_edge(examples.pictures(rng.choice(examples.training, 300)))
        self._on_path = np.arange(_VIEWS) < _ON_PATH_VIEWS
        reach = np.where(self._on_path, 0.02, np.minimum(rng.uniform(0.3, 1.6, _VIEWS), 1))
        views = random_views(ground, size, reach, body_from, rng)
        pixels = (views.source + 1) * np.array(examples.size, np.float32) / 2 - np.float32(0.5)
        self._maps = [cv2.convertMaps(view[..., 0].copy(), view[..., 1].copy(), cv2.CV_16SC2) for view in pixels]
        self._rejoining = views.rejoining
        self._shown = functional.avg_pool2d(torch.from_numpy(views.shown[:, None]).float(), 3, 1, 1, False, False)
        self._turns = examples.turns_at(HORIZON_S)
        usual = examples.speeds[1]
        self._haste = examples.rows["speed"] / usual if usual else np.ones(len(self._turns))
        self._down = torch.linspace(-1, 1, size[1])[:, None]

    def moved(self, places: np.ndarray, mirror: bool = False) -> Batch:
        """The samples at `places`, each from a random view."""
        rng, count, stick = self._rng, len(places), self._examples.unit is TurnUnit.STICK
        originals, views = self._examples.pictures(places), self._views(count)
        warped = [
            cv2.remap(picture, whole, fraction, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for picture, (whole, fraction) in zip(originals, (self._maps[view] for view in views), strict=True)
        ]
        pictures = as_floats(torch.from_numpy(np.array(warped))).contiguous()
        # The part that a warp cannot show would give its label away, so the parts of other warps are hidden as well.
        decoys = self._views(count) * (rng.random(count) < self.mix.decoys)
        pictures = torch.lerp(self._filling(originals), pictures, self._shown[views] * self._shown[decoys])
        turns = self._turns[places] + self._rejoining[views] * (1 if stick else self._haste[places, None])
        turns = turns.clip(-1, 1) if stick else turns
        half = count // 2 * mirror
        pictures[:half], turns[:half] = pictures[:half].flip(3), -turns[:half]
        columns = np.arange(count) < half, turns, self._haste[places] - 1, self._on_path[views]
        return Batch(pictures, *(torch.from_numpy(values).float() for values in columns))

    def _views(self, count: int) -> np.ndarray:
        on, off = self._rng.integers([[0], [_ON_PATH_VIEWS]], [[_ON_PATH_VIEWS], [_VIEWS]], (2, count))
        return np.where(self._rng.random(count) < self.mix.on_path, on, off)

    def _filling(self, originals: np.ndarray) -> Tensor:
        """What may lie beside the lane: plain floor, more of the floor underfoot, or more of the verge."""
        rng, (width, height) = self._rng, self._examples.size
        skyline, fillings = max(self._horizon + 1, 0) / 2 * height, []
        for picture, kind, near, side, zoom in zip(originals, *rng.random((4, len(originals))), strict=True):
            if kind < _PLAIN_SHARE:
                patch = cv2.resize(picture, (1, height), interpolation=cv2.INTER_AREA)
            elif kind < _PLAIN_SHARE + _UNDERFOOT_SHARE:
                patch = picture[height * 3 // 5 :, width // 4 : -width // 4]
            else:
                top = int(min(max(skyline + (0.3 * near - 0.08) * height, 0), 0.8 * height))
                rows = picture[top : top + height // 6]
                patch = rows[:, : width // 5] if side < 0.5 else rows[:, -width // 5 :]
                below, beside = (int(zoom * 3 * length) for length in patch.shape[:2])
                patch = cv2.copyMakeBorder(patch, 0, below, 0, beside, cv2.BORDER_REFLECT)
            fillings.append(cv2.resize(patch, self._size))
        return as_floats(torch.from_numpy(np.array(fillings))).contiguous()

    def _plain(self, pictures: Tensor) -> Tensor:
        """Each row in one colour: a floor and a wall with nothing on them."""
        return functional.interpolate(pictures.mean(3, keepdim=True), (self._size[1], 1), mode="bilinear")

    def _uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.from_numpy(self._rng.uniform(low, high, (*shape, 1, 1, 1, 1)[:4]).astype(np.float32))

    def crowded(self, pictures: Tensor, anywhere: bool = False) -> Tensor:
        """Stand blocks of colour in the distance and at the sides, as people and things will."""
        rng, pixels = self._rng, pictures.numpy()
        count = round(len(pictures) * (7.5 if anywhere else self.mix.occluders))
        middle, width = rng.uniform(-1, 1, count), rng.uniform(0.02, 0.22, count)
        foot = max(self._horizon, -1) + rng.random(count) * (1.5 if anywhere else 0.15 + 0.5 * np.abs(middle))
        edges = np.array([middle - width, foot - rng.uniform(0.1, 1.2, count), middle + width, foot]).T
        boxes = ((edges.clip(-1, 1) + 1) / 2 * np.tile(self._size, 2)).astype(int).tolist()
        colours = rng.random((count, 3, 1, 1)) * rng.random((count, 1, 1, 1))
        for place, (x0, y0, x1, y1), colour in zip(rng.integers(len(pixels), size=count), boxes, colours, strict=True):
            pixels[place, :, y0:y1, x0:x1] = colour
        return pictures

    def relit(self, pictures: Tensor) -> Tensor:
        count = len(pictures)
        patches = self._uniform(-1, 1, count, 1, 4, 5) * self._uniform(0, 0.7, count)
        light = functional.interpolate(patches.exp(), self._size[::-1], mode="bilinear")
        colour = (self._uniform(-0.2, 0.2, count, 3) + self._uniform(-0.6, 0.35, count)).exp()
        pictures = (pictures * light).mul_(colour).clamp_(max=1)
        pictures = torch.lerp(pictures, pictures * pictures, self._uniform(-0.6, 0.6, count))
        return pictures.addcmul_(torch.randn(1, *pictures.shape[1:]), self._uniform(0, 0.015, count))

    def strange(self, pictures: Tensor) -> Tensor:
        """As many pictures that show no lane: bare floor, clutter, scrambled or upturned views, blobs and noise."""
        bare, cluttered, surroundings, scrambled, upturned, sideways, invented = pictures.tensor_split(7)
        (width, height), rng = self._size, self._rng
        smudges = self._uniform(-1, 1, len(bare), 1, *rng.integers(3, 30, 2)) * self._uniform(0, 0.2, len(bare))
        floor = self._plain(bare) * (1 + functional.interpolate(smudges, (height, width), mode="bilinear"))
        skyline = max(4, round(height * (self._horizon + 1) / 2))
        tiles = scrambled.unflatten(3, (4, -1))[:, :, :, rng.permutation(4)].flatten(3).unflatten(2, (4, -1))
        cells = self._uniform(0, 1, len(invented), int(rng.choice([1, 3])), *np.exp(rng.uniform(0, 4.2, 2)).astype(int))
        blobs = functional.interpolate(cells, (height, width), mode=rng.choice(["nearest", "bilinear"]))
        return torch.cat(
            [
                torch.where(self._down > self._horizon + self._uniform(-0.3, 0.05, len(bare)), floor, bare),
                self.crowded(self._plain(cluttered).repeat(1, 1, 1, width), anywhere=True),
                functional.interpolate(surroundings[:, :, :skyline], (height, width), mode="bilinear"),
                tiles[:, :, [3, 2, 0, 1] if rng.random() < 0.5 else [2, 3, 1, 0]].flatten(2, 3),
                upturned.flip(2),
                functional.interpolate(sideways.transpose(2, 3), (height, width), mode="bilinear"),
                torch.lerp(self._uniform(0, 1, len(invented), 3), blobs, self._uniform(0, 1, len(invented))),
            ]
        )
