"""Bare halls and yards in bold patterns, as gyms, car parks and simple simulators are. Furnished buildings alone would
teach an encoder that an empty view is a wall."""

import math
from functools import lru_cache

import numpy as np

from retrail.sim.builder import Builder
from retrail.sim.buildings import SEEDS_PER_ATLAS
from retrail.sim.flight.sites import Site
from retrail.sim.scene import Kind
from retrail.sim.textures import Atlas, colour, fractal

SIDE, PER_PATTERN = 64, 12
CHEQUERS, GRID, BRICKS, MOTTLE, FLAT = range(5)


def bare_hall(seed: int) -> Site:
    rng, build = np.random.default_rng([seed, 51]), Builder(_bold_atlas(seed // SEEDS_PER_ATLAS))

    def finish(*patterns: int) -> int:
        texture = int(rng.choice(patterns or range(5))) * PER_PATTERN + int(rng.integers(PER_PATTERN))
        return build.material(texture, colour(rng, 0.6) * 1.3, math.exp(rng.uniform(-0.9, 1.1)))

    (x, y), height_m, wall = np.exp(rng.uniform(0.7, 2.5, 2)), rng.uniform(2.2, 4.5), finish(*range(5), BRICKS, FLAT)
    build.begin()
    build.sheet(-99, -99, 99, 99, 0.0, finish(*range(5), CHEQUERS, CHEQUERS))
    if rng.random() < 0.6:
        build.sheet(-x, -y, x, y, height_m, finish(GRID, MOTTLE, FLAT, FLAT))
    for side in (-1, 1):
        build.box((side * x, 0, 0), (0.1, 2 * y, height_m), wall)
        build.box((0, side * y, 0), (2 * x, 0.1, height_m), wall)
    for _ in range(rng.poisson(x * y * rng.uniform(0, 0.45))):
        build.begin(Kind.FURNITURE, (*rng.uniform(-1, 1, 2) * (x, y), rng.choice([0, math.pi / 2, rng.uniform(0, 3)])))
        kind, (depth_m, width_m, tall_m) = rng.random(), rng.uniform((0.2, 0.2, 0.3), (1.2, 1.2, 2.8))
        if kind < 0.3:
            build.box((0, 0, 0), (0.2 * depth_m, rng.uniform(0.5, min(x, y)), height_m), wall)
        elif kind < 0.8:
            build.box((0, 0, 0), (depth_m, width_m, tall_m), finish(*range(5), FLAT, FLAT, FLAT))
        else:
            build.lathe((0, 0, 0), [(width_m / 2, 0), (width_m / 2, tall_m), (0, tall_m)], finish(MOTTLE, FLAT), 12)
    return Site(build.scene((-x, -y, x, y)))


@lru_cache(maxsize=2)
def _bold_atlas(seed: int) -> Atlas:
    rng, (rows, columns), pictures = np.random.default_rng([seed, 52]), np.mgrid[:SIDE, :SIDE], []
    for pattern in np.arange(5).repeat(PER_PATTERN):
        line, course = rng.integers(1, 4), rng.choice([8, 16])
        share = [
            (rows // 32 + columns // 32) % 2,
            (rows % 32 < line) | (columns % 32 < line),
            (rows % course < line) | ((columns + course * (rows // course)) % (2 * course) < line),
            0.5 + 0.5 * np.tanh(fractal(rng, rng.uniform(0.3, 1.5), SIDE)),
            0 * rows,
        ][pattern]
        first, second = (rng.random(3) if rng.random() < 0.3 else colour(rng) for _ in range(2))
        grain = 1 + rng.choice([0, 0.08]) * fractal(rng, side=SIDE)[..., None] * (pattern != FLAT)
        pictures.append((255 * ((first + share[..., None] * (second - first)) * grain).clip(0, 1)).astype(np.uint8))
    return Atlas.of(pictures)
