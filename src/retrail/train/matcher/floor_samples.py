"""Short drives towards drops, barriers and harmless mats, seen through a trained matcher just as a pilot sees them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from retrail.core.geometry import between, compose
from retrail.route.floor import floor_inputs
from retrail.route.matcher import Matcher, Pairing
from retrail.route.polish import IN_THE_SAME_LIGHT
from retrail.route.sighting import Sighting
from retrail.route.view import RANGES, ROWS
from retrail.sim.buildings import building, corridor_loop
from retrail.sim.changes import refurnished, repainted, with_box, with_drop, with_mat
from retrail.sim.scene import Scene
from retrail.train.matcher.samples import (
    Rig,
    Sample,
    Sensor,
    Shot,
    moved,
    random_light,
    random_rigs,
    shoot,
    world_seeds,
)

RIGS_PER_WORLD, DRIVES_PER_RIG, VIEWS_PER_DRIVE = 9, 4, 3
FloorSample = tuple[Sample, Sample]  # the floor head's inputs, and the truth


def floor_samples(rng: np.random.Generator, matcher: Matcher) -> Iterator[FloorSample]:
    """An endless stream, from training worlds only."""
    for seed in world_seeds(rng):
        before = corridor_loop(seed, 50)[0] if rng.random() < 0.08 else building(seed, open_air=rng.random() < 0.2)
        spots, hazards = before.plan.open_points, _hazard_poses(rng, before)
        for pose in hazards[::3]:
            before = _with_hazard(before, rng, pose, chances=(0.13, 0.12, 0.75))
        live, taught = before, refurnished(before, rng, rng.uniform(0, 0.5))
        for pose in hazards[1::3] + hazards[2::3]:  # these have come since the teaching
            live = _with_hazard(live, rng, pose, chances=(0.68, 0.25, 0.07))
        for _ in range(RIGS_PER_WORLD):
            rigs, paint = random_rigs(rng), repainted(taught, rng, 0.4 * (rng.random() < 0.06))
            for _ in range(DRIVES_PER_RIG):
                at_hazard = bool(hazards) and rng.random() < 0.5
                point = rng.choice(spots)
                start = (
                    _facing(rng, hazards[rng.integers(len(hazards))]) if at_hazard else _setting_off(rng, live, point)
                )
                # Homing has no taught view to go by, and must not learn to fear every rug for that.
                with_taught = rng.random() < (0.8 if at_hazard else 0.5)
                yield from _drive(rng, matcher, rigs, (live, paint if with_taught else None), start)


def _hazard_poses(rng: np.random.Generator, scene: Scene) -> list[np.ndarray]:
    """A few metres apart, each with a free run up to it."""
    poses: list[np.ndarray] = []
    for point in rng.choice(scene.plan.open_points, 30):
        start = _setting_off(rng, scene, point)
        pose = compose(start, (2.2, 0, 0))
        free = scene.plan.ranges(point, start[2:], 4.0)[0] > 2.7
        if free and len(poses) < 7 and all(math.dist(pose[:2], other[:2]) > 3.5 for other in poses):
            poses.append(pose)
    return poses


def _with_hazard(scene: Scene, rng: np.random.Generator, pose: np.ndarray, chances: tuple[float, ...]) -> Scene:
    """With those chances a drop, a barrier, or a mat that only looks like one."""
    kind, length_m, width_m = rng.choice(3, p=chances), rng.uniform(0.7, 2.5), rng.uniform(1, 4.5)
    pose = pose + (0, 0, rng.normal(0, 0.3))
    if kind == 0:
        return with_drop(scene, rng, pose, length_m, width_m, plain=rng.random() < 0.15)
    if kind == 1:  # a box, a kerb or a barrier, which may span the whole view
        return with_box(scene, rng, pose, (rng.uniform(0.1, 0.6), 0.25 * 25 ** rng.random(), 0.1 * 10 ** rng.random()))
    return with_mat(scene, rng, pose, length_m, width_m)


def _facing(rng: np.random.Generator, hazard: np.ndarray) -> np.ndarray:
    return compose(hazard, (-rng.uniform(0.7, 2.4), rng.normal(0, 0.15), rng.normal(0, 0.3)))


def _setting_off(rng: np.random.Generator, scene: Scene, point: np.ndarray) -> np.ndarray:
    """Facing the longest of a few ways, which often leads through a door."""
    headings = rng.uniform(0, math.tau, rng.choice([1, 3, 8]))
    return np.array([*point, headings[scene.plan.ranges(point, headings, 8.0).argmax()]])


def _drive(
    rng: np.random.Generator, matcher: Matcher, rigs: list[Rig], worlds: tuple[Scene, Scene | None], pose: np.ndarray
) -> Iterator[FloorSample]:
    (live, taught), rig, light, sensor = worlds, rigs[0], random_light(rng), Sensor(rng)
    if min(world.plan.clearance_at(pose[:2]) for world in worlds if world) < 0.25:
        return
    stride_m, veer = (
        rng.choice([0.0, 0.1, 0.2, 0.3], p=(0.08, 0.27, 0.4, 0.25)),
        rng.normal(0, rng.choice([0.02, 0.15])),
    )
    guides: list[tuple[Sighting, np.ndarray]] = []
    if taught:
        spread = np.array([0.2, 0.1, 0.1]) * rng.choice([0.5, 1.0, 2.0])
        near = moved(rng, taught, pose, np.array([stride_m, 0, veer]), spread)
        shot = shoot(rng, taught, taught, rigs[1], near, random_light(rng), Sensor(rng))
        guides.append((matcher.see(rigs[1].viewer, shot.image), near))
    for step in range(VIEWS_PER_DRIVE):
        shot = shoot(rng, live, live, rig, pose, light, sensor)
        seen = matcher.see(rig.viewer, shot.image)
        pairings = [Pairing(other, between(at, pose)) for other, at in guides]
        if step:
            pairings[-1] = replace(
                pairings[-1], same_mount=True, finest=IN_THE_SAME_LIGHT if rng.random() < 0.6 else None
            )
        if step or rng.random() < 0.15:
            relations = matcher.relate(seen, pairings)
            inputs = floor_inputs(seen, relations[0] if taught else None, relations[-1] if step else None)
            truth = {"sunken": _sunken(shot)} | {name: shot.labels[name] for name in ("ranges", "range_weights")}
            yield inputs, {name: values[None] for name, values in truth.items()}
        guides[bool(taught) :] = [(seen, pose)]
        pose = moved(rng, live, pose, np.array([stride_m, 0, veer]), np.array([0.2 * stride_m + 1e-3, 0.005, 0.01]))


def _sunken(shot: Shot) -> np.ndarray:
    """The share of each row, along each bearing, that shows something below the floor."""
    heights = shot.position[2] + shot.distances * (shot.viewer.pixel_rays @ shot.axes[2])
    sunken = (heights < -0.03) & (shot.distances < 12) & shot.viewer.seen
    return cv2.resize(sunken.astype(np.float32), (RANGES, ROWS), interpolation=cv2.INTER_AREA)
