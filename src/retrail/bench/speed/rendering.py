"""Pictures a second of one scene from the same cameras, by retrail, MuJoCo and PyBullet, on one core and on two.

These go by the wall clock, so they need a quiet machine. On two cores retrail uses two threads, and a peer runs twice.
"""

import os
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from retrail.bench.route.worlds import IMPORTED
from retrail.bench.speed import peers
from retrail.bench.speed.inputs import SEED, Inputs
from retrail.bench.statistics import Figure, bootstrapped
from retrail.core.errors import RetrailError
from retrail.sim.buildings import building
from retrail.sim.render import Eye, render, render_many
from retrail.sim.scene import Scene
from retrail.sim.worlds import open_world

SIDES, CAMERAS, SHOWN, ROUNDS, BURST_S = (64, 224), 24, 6, 3, 0.5
BATCH_PIXELS = 2_500_000
SET_UPS = {
    "mujoco_egl": (peers.mujoco_with, "egl"),
    "mujoco_osmesa": (peers.mujoco_with, "osmesa"),
    "pybullet_egl": (peers.pybullet_with, "egl"),
    "pybullet_tiny": (peers.pybullet_with, "tiny"),
}
ProcessOf = Callable[[str, int], ProcessPoolExecutor]
_loaded: list[peers.Draw] = []  # in a peer's own process


def generated_figures(inputs: Inputs) -> dict[str, Figure]:
    return _figures(building(SEED, open_air=False), True, inputs.folder / "render.png")


def house_figures(inputs: Inputs) -> dict[str, Figure]:
    return _figures(open_world(inputs.data / IMPORTED["house"]), False, inputs.folder / "render-house.png")


def _figures(scene: Scene, two_sided: bool, sheet: Path) -> dict[str, Figure]:
    """`sheet` gets a row of pictures from each renderer, ours first."""
    rng = np.random.default_rng(SEED)
    eyes = [
        Eye(x, y, rng.uniform(0.3, 1.5), rng.uniform(-np.pi, np.pi), rng.normal(0, 0.1))
        for x, y in rng.choice(scene.plan.open_points, CAMERAS).tolist()
    ]
    figures = {"triangles": bootstrapped([scene.present[scene.owners].sum()])}
    with ExitStack() as stack:
        process_of = cache(partial(_started, stack, scene, two_sided))
        if not (names := [name for name in SET_UPS if _runs_here(name, process_of)]):
            raise RetrailError("Neither MuJoCo nor PyBullet can draw here. Install libosmesa6 and libegl1.")
        ours = render_many(scene, eyes[:SHOWN], (SIDES[-1], SIDES[-1]))
        colours, solid = np.array([own.colour for own in ours]), np.array([own.nearness > 0 for own in ours])
        rows = {
            name: np.array(process_of(name, 0).submit(_pictures, eyes[:SHOWN], SIDES[-1]).result()) for name in names
        }
        Image.fromarray(np.vstack([np.hstack(list(row)) for row in (colours, *rows.values())])).save(sheet)
        for name, row in rows.items():  # that it is the same scene, but for the sky and the light
            figures[f"{name}_correlation"] = bootstrapped(
                [np.corrcoef(colours[solid].ravel(), row[solid].ravel())[0, 1]]
            )
        for side in SIDES:
            rates = _rates(scene, eyes, side, names, process_of)
            figures |= {f"{side}_{name}": figure for name, figure in rates.items()}
    return figures


def _rates(scene: Scene, eyes: list[Eye], side: int, names: list[str], process_of: ProcessOf) -> dict[str, Figure]:
    """All take turns, since a machine's speed drifts."""
    batch, size, rates = eyes * (BATCH_PIXELS // side**2 // len(eyes)), (side, side), defaultdict(list)
    for _ in range(ROUNDS):
        latest = {name: process_of(name, 0).submit(_peer_rate, eyes, side).result() for name in names}
        fastest = max(names, key=latest.__getitem__)
        both = [process.submit(_peer_rate, eyes, side) for process in (process_of(fastest, 0), process_of(fastest, 1))]
        latest["fastest_peer_two_cores"] = sum(rate.result() for rate in both)
        latest["retrail"] = _rate(lambda: [render(scene, eye, size).colour for eye in eyes])
        latest["retrail_batch"] = _rate(lambda: render_many(scene, batch, size, threads=1))
        latest["retrail_two_cores"] = _rate(lambda: render_many(scene, batch, size, threads=2))
        latest["over_fastest_peer"] = latest["retrail"] / latest[fastest]
        latest["two_cores_over_one"] = latest["retrail_two_cores"] / max(latest["retrail"], latest["retrail_batch"])
        for name, rate in latest.items():
            rates[name].append(rate)
    return {name: bootstrapped(values, np.median) for name, values in rates.items()}


def _rate(draw_some: Callable[[], Sequence[object]]) -> float:
    count, started = 0, time.monotonic()
    while (seconds := time.monotonic() - started) < BURST_S:
        count += len(draw_some())
    return count / seconds


def _started(stack: ExitStack, scene: Scene, two_sided: bool, name: str, copy: int) -> ProcessPoolExecutor:
    """A process that holds the scene. `copy` tells apart those of one set-up."""
    process = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
    process.submit(_load, name, scene, two_sided).result()
    return process


def _runs_here(name: str, process_of: ProcessOf) -> bool:
    try:
        process_of(name, 0)
    except Exception as error:  # a missing OpenGL library fails in many ways, a crash among them
        warnings.warn(f"{name} does not run here, so it is left out: {error}", stacklevel=1)
        return False
    return True


def _load(name: str, scene: Scene, two_sided: bool) -> None:
    os.dup2(2, 1)  # the peers print, and standard output is for the result
    os.environ |= {"LP_NUM_THREADS": "0", "LIBGL_ALWAYS_SOFTWARE": "1", "EGL_PLATFORM": "surfaceless"}
    load, backend = SET_UPS[name]
    with tempfile.TemporaryDirectory() as folder:
        _loaded.append(load(backend, scene, two_sided, Path(folder)))
    for side in SIDES:
        _pictures([Eye(0, 0, 1)], side)


def _pictures(eyes: list[Eye], side: int) -> list[np.ndarray]:
    return [_loaded[0](eye, side) for eye in eyes]


def _peer_rate(eyes: list[Eye], side: int) -> float:
    return _rate(lambda: _pictures(eyes, side))
