"""Textures: the packed form that the rasteriser reads, and generated ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from retrail.core.pictures import resize

SIDE = 128
MAX_SIDE = 4096
PER_FAMILY = 24
FAMILIES = ("paint", "noise", "shapes", "stripes", "tiles", "planks")


@dataclass(frozen=True, eq=False)
class Atlas:
    """Square, repeating textures with their mip levels, as packed RGB. Texture coordinates start at the top left."""

    texels: np.ndarray  # uint32
    starts: np.ndarray  # int64 (textures, levels)
    bits: np.ndarray  # int64 (textures,): log2 of the side

    @classmethod
    def of(cls, pictures: Sequence[np.ndarray]) -> "Atlas":
        """Pack RGB uint8 pictures of any size."""
        bits = np.array([round(np.log2(min(max(picture.shape[:2]), MAX_SIDE))) for picture in pictures], np.int64)
        starts, levels, used = np.zeros((len(pictures), MAX_SIDE.bit_length()), np.int64), [], 0
        for index, picture in enumerate(pictures):
            for level in range(bits[index] + 1):
                side = 1 << int(bits[index] - level)
                picture = resize(picture, side, side)
                levels.append(cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA).view(np.uint32).ravel())
                starts[index, level], used = used, used + side * side
        return cls(np.concatenate(levels), starts, bits)


@lru_cache(maxsize=4)
def generated_atlas(seed: int) -> Atlas:
    """PER_FAMILY textures of each of FAMILIES, in that order."""
    rng = np.random.default_rng([seed, 1])
    makers = (_paint, _mottle, _shapes, _stripes, _tiles, _planks)
    pictures = []
    for make in makers:
        for _ in range(PER_FAMILY):
            grain = rng.random() ** 2 * (0.025 if make is _paint else 0.12)
            pictures.append(make(rng) * (1 + grain * fractal(rng)[..., None]))
    return Atlas.of([(255 * picture.clip(0, 1)).astype(np.uint8) for picture in pictures])


def pick_texture(rng: np.random.Generator, *families: str) -> int:
    """A texture of a generated atlas, from one of `families` or from any."""
    choices = families or FAMILIES
    return FAMILIES.index(choices[rng.integers(len(choices))]) * PER_FAMILY + int(rng.integers(PER_FAMILY))


def fractal(rng: np.random.Generator, slope: float = 1.0, side: int = SIDE, stretch: float = 1.0) -> np.ndarray:
    """Repeating noise of unit deviation whose amplitude falls with frequency to the power `slope`."""
    frequency = np.hypot(stretch * np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    frequency[0, 0] = np.inf
    noise = np.fft.irfft2(np.exp(2j * np.pi * rng.random(frequency.shape)) / frequency**slope)
    return (noise / noise.std()).astype(np.float32)


def colour(rng: np.random.Generator, darkest: float = 0.08) -> np.ndarray:
    """Mostly muted and a little warm, as in buildings."""
    hue = rng.normal(size=3) * rng.choice([0.02, 0.05, 0.12, 0.35]) + rng.uniform(-0.04, 0.18) * np.array([1, 0, -1])
    return (rng.uniform(darkest, 1.0) * np.exp(hue - hue.max())).astype(np.float32)


def _blend(rng: np.random.Generator, share: np.ndarray) -> np.ndarray:
    base = colour(rng, 0.25)
    return base + share[..., None] * rng.uniform(0.2, 1.0) * (colour(rng) - base)


def _paint(rng: np.random.Generator) -> np.ndarray:
    return np.full((SIDE, SIDE, 3), colour(rng, 0.55))


def _mottle(rng: np.random.Generator) -> np.ndarray:
    share = 0.5 + 0.5 * np.tanh(fractal(rng, rng.uniform(0.5, 1.9)) * rng.uniform(0.4, 3))
    return _blend(rng, share) * (1 + rng.uniform(0, 0.25) * fractal(rng)[..., None])


def _shapes(rng: np.random.Generator) -> np.ndarray:
    picture = np.full((SIDE, SIDE, 3), colour(rng))
    palette = [colour(rng).tolist() for _ in range(rng.integers(2, 12))]
    kinds = rng.integers(3, size=2)
    for size in sorted(rng.uniform(0.03, 0.5, rng.integers(6, 140)) ** -1.2, reverse=True):
        centre, paint, kind = rng.uniform(0, SIDE, 2), palette[rng.integers(len(palette))], kinds[rng.integers(2)]
        points = (centre + size * rng.uniform(-1.5, 1.5, (3, 2))).astype(np.int32)
        if kind == 0:
            cv2.circle(picture, centre.astype(int).tolist(), int(size * 0.7), paint, -1)
        elif kind == 1:
            cv2.rectangle(picture, points[0].tolist(), points[1].tolist(), paint, -1)
        else:
            cv2.fillConvexPoly(picture, points, paint)
    return picture


def _stripes(rng: np.random.Generator) -> np.ndarray:
    across, down = [(1, 0), (1, 0), (0, 1), (1, 1)][rng.integers(4)]
    rows, columns = np.mgrid[:SIDE, :SIDE]
    levels = rng.random(rng.integers(2, 14))
    place = (across * columns + down * rows) * rng.integers(1, 5) % SIDE
    return _blend(rng, levels[np.searchsorted(np.sort(rng.uniform(0, SIDE, len(levels) - 1)), place)])


def _courses(rng: np.random.Generator, across: int, down: int, staggered: bool) -> np.ndarray:
    rows, columns = np.mgrid[:SIDE, :SIDE]
    course = rows * down // SIDE
    columns = (columns + staggered * rng.integers(SIDE, size=down)[course]) % SIDE
    picture = _blend(rng, rng.random((down, across))[course, columns * across // SIDE] * rng.random())
    width = rng.integers(1, 3)
    joints = (rows * down % SIDE < width * down) | (columns * across % SIDE < width * across)
    picture[joints] += rng.uniform(0.2, 0.9) * (colour(rng) - picture[joints])
    return picture


def _tiles(rng: np.random.Generator) -> np.ndarray:
    across, bricks = int(rng.integers(2, 7)), bool(rng.random() < 0.4)
    return _courses(rng, across, across * (1 + 2 * bricks), bricks)


def _planks(rng: np.random.Generator) -> np.ndarray:
    grain = 1 + rng.uniform(0.03, 0.16) * fractal(rng, 1.0, stretch=0.1)[..., None]
    picture = _courses(rng, 1, int(rng.integers(4, 14)), True) * grain * np.array([1.0, 0.8, 0.6]) ** rng.random()
    return np.rot90(picture, int(rng.integers(2)))
