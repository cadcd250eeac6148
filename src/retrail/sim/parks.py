"""Generated woodland with paths through it. The leaves are its furniture, so taking that out makes it winter."""

import numpy as np

from retrail.sim.builder import Builder
from retrail.sim.buildings import SEEDS_PER_ATLAS
from retrail.sim.furniture import Joiner
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import generated_atlas

HALF_SIDE_M, WOODS_M = 12.0, 45.0


def park(seed: int) -> Scene:
    rng = np.random.default_rng([seed, 6])
    joiner = Joiner(build := Builder(generated_atlas(seed // SEEDS_PER_ATLAS)), rng)
    build.begin()
    build.sheet(-200, -200, 200, 200, 0.0, joiner.finish("noise", repeat_m=(2, 8)))
    half_width, paving = rng.uniform(1, 3), joiner.finish("noise", "paint", "tiles", repeat_m=(2, 5))
    build.sheet(-200, -half_width, 200, half_width, 0.01, paving)
    build.sheet(-half_width, -200, half_width, 200, 0.02, paving)
    barks = [build.material(0, np.full(3, shade)) for shade in rng.uniform(0.08, 0.5, 3)] + [
        joiner.finish("noise", tinted=1)
    ]
    for x, y in rng.normal(0, WOODS_M / 2.2, (rng.integers(120, 320), 2)):
        if min(abs(x), abs(y)) < half_width + 0.5:
            continue
        bark, height, crown = barks[rng.integers(4)], rng.uniform(3, 14), rng.uniform(1.2, 3.5)
        build.begin(pose=(x, y, rng.uniform(0, 6)))
        if rng.random() < 0.25:
            height, crown = rng.uniform(0.5, 1.5), rng.uniform(0.6, 1.5)  # a shrub
        else:
            _trunk_and_branches(build, rng, height, crown, bark)
        build.begin(Kind.FURNITURE if rng.random() < 0.85 else Kind.STRUCTURE, (x, y, 0))
        joiner.foliage((crown, crown, height * 0.6), height * 0.85, 36)
    return build.scene((-HALF_SIDE_M, -HALF_SIDE_M, HALF_SIDE_M, HALF_SIDE_M))


def _trunk_and_branches(build: Builder, rng: np.random.Generator, height: float, crown: float, bark: int) -> None:
    radius = rng.uniform(0.07, 0.4)
    build.lathe((0, 0, 0), [(radius, 0), (radius / 2, height)], bark, 5)
    roots = np.outer(rng.uniform(0.3, 1, 8) * height, (0, 0, 1))
    tips = roots + rng.normal((0, 0, crown), 0.8 * crown, (8, 3))
    build.triangles(np.stack([roots, roots + (0, 0, 2 * radius + 0.1), tips], axis=1), bark)
