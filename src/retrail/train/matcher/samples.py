"""Rendered training samples, with the truth for each view and each pair.

A sample is two places in one world. Each has four views: a live one, the live one a short move later, a taught one
from nearby under other light, furniture and perhaps another camera, and the taught one a short move later.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.core.geometry import attitude, compose
from retrail.route.view import CELL, COLUMNS, HEIGHT, ROWS, WIDTH, Viewer, natural_span, shared_span
from retrail.sim.buildings import SEEDS_PER_ATLAS, TRAINING_SEEDS, building, corridor_loop
from retrail.sim.changes import refurnished, repainted, with_box, with_drop
from retrail.sim.parks import park
from retrail.sim.render import Eye, Light, render
from retrail.sim.robot import with_noise
from retrail.sim.scene import Scene

VIEWS = 8
PAIRS = ((1, 0), (2, 3), (0, 2), (3, 1), (1, 6), (5, 4), (4, 0), (4, 6), (7, 5), (5, 2))
LIVE_VIEWS, TAUGHT_VIEWS = (0, 4), (2, 6)
SKY_M, FARTHEST_RANGE_M = 100.0, 8.0
RIGS_PER_WORLD, SAMPLES_PER_RIG = 7, 3
Sample = dict[str, np.ndarray]


@dataclass(frozen=True)
class Rig:
    """A camera as its owner states it, and how the truth differs."""

    viewer: Viewer
    size: tuple[int, int]
    height_m: float
    tilt: np.ndarray  # unstated pitch and roll
    sway: float


@dataclass(frozen=True)
class Shot:
    labels: Sample
    image: np.ndarray
    viewer: Viewer
    position: np.ndarray
    axes: np.ndarray
    distances: np.ndarray  # (HEIGHT, WIDTH), horizontal


def samples(rng: np.random.Generator) -> Iterator[Sample]:
    """An endless stream, from training worlds only."""
    for seed in world_seeds(rng):
        yield from _world_samples(rng, seed)


def world_seeds(rng: np.random.Generator) -> Iterator[int]:
    """In runs that share their textures, which are slow to make."""
    while True:
        first_seed = int(rng.integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop - SEEDS_PER_ATLAS))
        yield from range(first_seed, first_seed + SEEDS_PER_ATLAS // 4)


@dataclass(frozen=True)
class World:
    live: Scene
    taught: Scene
    spots: np.ndarray  # free in both
    hazards: list[np.ndarray]  # the pose of each drop and barrier
    far_share: float  # of pairs that are metres apart
    repaint_share: float  # of rigs for which the taught world has other paint


def _world(rng: np.random.Generator, seed: int) -> World:
    kind, hazards = rng.random(), list[np.ndarray]()
    if kind > 0.89:
        summer = park(seed)
        seasons = [summer, summer.showing(summer.furniture, False) if rng.random() < 0.7 else summer]
        live, taught = seasons[:: rng.choice([-1, 1])]
        return World(live, taught, summer.plan.open_points, hazards, 0.2, 0.8)
    live = corridor_loop(seed, 50)[0] if kind < 0.08 else building(seed, open_air=kind > 0.72)
    spots = live.plan.open_points
    for _ in range(rng.integers(3, 7) * (rng.random() < 0.6)):
        hazards.append(np.array([*rng.choice(spots), rng.uniform(0, math.tau)]))
        if rng.random() < 0.5:
            live = with_drop(live, rng, hazards[-1], rng.uniform(0.7, 2.5), rng.uniform(1, 4))
        else:  # a kerb, a step or a barrier, which may span the whole view
            size = rng.uniform(0.1, 0.6), rng.uniform(0.4, 7), 0.1 * 10 ** rng.random()
            live = with_box(live, rng, hazards[-1], size)
    taught = refurnished(live, rng, rng.uniform(0, 0.5))
    spots = spots[(live.plan.clearance_at(spots) > 0.3) & (taught.plan.clearance_at(spots) > 0.3)]
    return World(live, taught, spots, hazards, 0.5 * (kind > 0.72), 0.25)


def _world_samples(rng: np.random.Generator, seed: int) -> Iterator[Sample]:
    world = _world(rng, seed)
    live, taught = world.live, world.taught
    for _ in range(RIGS_PER_WORLD if len(world.spots) else 0):
        rigs = random_rigs(rng)
        # Other paint stands for seasons and redecoration, which leave the shapes alone.
        paint = repainted(taught, rng, rng.uniform(0, 0.6) * (rng.random() < world.repaint_share))
        for _ in range(SAMPLES_PER_RIG):
            shots = []
            for _ in range(2):
                poses = _poses(rng, world)
                shots += _two_shots(rng, live, live, rigs[0], poses[0])
                shots += _two_shots(rng, paint, taught, rigs[1], poses[1])
            truths = [_correspondence(shots[a], shots[b]) for a, b in PAIRS]
            sample = {name: np.stack([shot.labels[name] for shot in shots]) for name in shots[0].labels}
            yield sample | {name: np.stack([truth[name] for truth in truths]) for name in truths[0]}


def random_rigs(rng: np.random.Generator) -> list[Rig]:
    cameras = [_camera(rng, rng.random() < 0.15), _camera(rng, rng.random() < 0.8)]
    if rng.random() < 0.4:
        cameras[1] = cameras[0]
    span = shared_span(*(natural_span(camera, *size) for camera, size, _ in cameras))
    rigs = []
    for camera, size, by_hand in cameras:
        assert camera.height_m is not None
        tilt = rng.normal((0.1, 0), (0.11, 0.025)) if by_hand else rng.normal(0, (0.03, 0.012)) * (rng.random() < 0.25)
        misjudged = math.exp(rng.normal(0, 0.3 if rng.random() < 0.15 else 0.0))
        stated = replace(camera, height_m=camera.height_m * misjudged)
        sway = 0.025 if by_hand else 0.005 * (rng.random() < 0.3)
        rigs.append(Rig(Viewer(stated, *size, span), size, camera.height_m, tilt, sway))
    return rigs


def _camera(rng: np.random.Generator, by_hand: bool) -> tuple[Camera, tuple[int, int], bool]:
    width, shape = int(rng.choice([128, 160, 160, 160, 200])), rng.choice([0.75, 0.75, 0.75, 0.5625, 0.5625, 1.0, 0.4])
    if by_hand and rng.random() < 0.15:
        return Camera(rng.uniform(38, 55), rng.uniform(1.1, 1.7)), (100, int(rng.choice([133, 178]))), True
    if by_hand:
        return (
            Camera(rng.uniform(55, 80), rng.uniform(1.1, 1.7)),
            (width, round(width * rng.choice([0.75, 0.5625]))),
            True,
        )
    height_m = math.exp(rng.uniform(-2.3, 0.45)) if rng.random() < 0.35 else rng.uniform(0.25, 0.9)
    pitch_deg = rng.uniform(-8, 25) * (rng.random() < 0.3)
    return Camera(rng.triangular(50, 75, 125), height_m, pitch_deg), (width, round(width * shape)), False


def _poses(rng: np.random.Generator, world: World) -> list[np.ndarray]:
    point, headings = world.spots[rng.integers(len(world.spots))], rng.uniform(0, math.tau, rng.choice([1, 2, 4]))
    pose = np.array([*point, headings[world.live.plan.ranges(point, headings, FARTHEST_RANGE_M).argmax()]])
    if world.hazards and rng.random() < 0.5:
        before = compose(world.hazards[rng.integers(len(world.hazards))], rng.normal((-1.5, 0, 0), (0.5, 0.3, 0.3)))
        if world.live.plan.clearance_at(before[:2]) > 0.3:
            pose = before
    near = np.array([0.6, 0.4, 0.4]) * rng.choice([0.3, 0.6, 1.0, 1.3])
    spread = np.array([2.5, 1.3, 0.2]) if rng.random() < world.far_share else near
    return [pose, moved(rng, world.taught, pose, np.zeros(3), spread)]


def moved(rng: np.random.Generator, scene: Scene, pose: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """A random move that passes through nothing."""
    move = rng.normal(mean, spread)
    room = scene.plan.ranges(pose[:2], np.array([pose[2] + math.atan2(move[1], move[0])]), 10.0)[0] - 0.25
    move[:2] *= np.clip(room / np.hypot(*move[:2]), 0, 1)
    return compose(pose, move)


def random_light(rng: np.random.Generator) -> Light:
    return replace(Light.random(rng), gloss=rng.uniform(0.05, 0.35) * (rng.random() < 0.2))


def _two_shots(rng: np.random.Generator, scene: Scene, floor: Scene, rig: Rig, pose: np.ndarray) -> list[Shot]:
    light = random_light(rng)
    stride = rng.choice([0.01, 0.15, 0.25, 0.4])
    later = moved(
        rng, floor, pose, np.array([stride, 0, 0]), np.array([stride / 2, stride / 5, rng.choice([0.03, 0.15, 0.3])])
    )
    sensor = Sensor(rng)
    return [shoot(rng, scene, floor, rig, at, light, sensor) for at in (pose, later)]


class Sensor:
    """One camera's faults: tone, colour, darkness, vignetting, blur and noise."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, dark = rng, rng.random() < 0.15
        exposure = rng.uniform(0.06, 0.35) if dark else math.exp(rng.normal(0, 0.25))
        levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, 3))
        self.tone = (255 * exposure * levels + rng.uniform(0, 25) * exposure).clip(0, 255).astype(np.uint8)[None]
        saturation = 0.0 if rng.random() < 0.06 else rng.uniform(0.4, 1.2)
        self.colours = saturation * np.eye(3) + (1 - saturation) / 3
        self.shading = (1 + rng.uniform(0, 0.2) * rng.normal(size=(3, 4, 1)).repeat(3, 2)).clip(0.3, 1.9)
        self.noise = rng.uniform(0.5, 3) if dark else rng.uniform(0, 2.2) ** 2
        self.blur = rng.uniform(0.3, (1.8, 1.0)) if rng.random() < 0.35 else None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        image = cv2.LUT(cv2.transform(image, self.colours), self.tone)
        image = cv2.multiply(image, cv2.resize((128 * self.shading).astype(np.uint8), (width, height)), scale=1 / 128)
        if self.blur is not None:
            image = cv2.GaussianBlur(image, (7, 5), self.blur[0], sigmaY=self.blur[1])
        return with_noise(image, self.noise, self.rng)


def shoot(
    rng: np.random.Generator, scene: Scene, floor: Scene, rig: Rig, pose: np.ndarray, light: Light, sensor: Sensor
) -> Shot:
    viewer, camera = rig.viewer, rig.viewer.camera
    assert camera.fov_deg is not None
    (pitch, roll), stated_pitch = rig.tilt + rng.normal(0, rig.sway, 2), math.radians(camera.pitch_deg)
    eye = Eye(
        pose[0], pose[1], rig.height_m + rng.normal(0, rig.sway), pose[2], stated_pitch + pitch, roll, camera.fov_deg
    )
    picture = render(scene, eye, rig.size, light)
    mount = attitude(0, stated_pitch, 0)
    source = np.nan_to_num(viewer.source_pixels).clip(-1, 2000).astype(np.float32)
    nearness = cv2.remap(
        picture.nearness, source[..., 0], source[..., 1], cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
    distances = 1 / np.maximum(nearness * (viewer.pixel_rays @ mount[:, 0]), 1 / SKY_M)
    ranges = floor.plan.ranges(pose[:2], pose[2] + viewer.range_bearings, FARTHEST_RANGE_M)
    image = sensor(picture.colour)
    labels = {
        "pixels": viewer.view(image).pixels,
        "geometry": viewer.geometry,
        "depths": np.log(_at_cells(distances) / rig.height_m).astype(np.float32),
        "ranges": np.log(ranges / rig.height_m).astype(np.float32),
        "range_weights": (viewer.range_seen * np.clip(2.5 / ranges, 0.4, 1.5)).astype(np.float32),
        "tilts": np.array([pitch, roll], np.float32),
    }
    return Shot(labels, image, viewer, eye.position, attitude(eye.yaw, eye.pitch, eye.roll) @ mount.T, distances)


def _at_cells(distances: np.ndarray) -> np.ndarray:
    """The distance at each cell's centre, which lies between four pixels: their mean, unless an edge parts them."""
    middle = distances.reshape(ROWS, CELL, COLUMNS, CELL)[:, 3:5, :, 3:5]
    nearest, smooth = middle.min(axis=(1, 3)), 1 / (1 / middle).mean(axis=(1, 3))
    return np.where(smooth > 1.15 * nearest, nearest, smooth).ravel()


def _correspondence(first: Shot, second: Shot) -> Sample:
    """Where each cell of the first view lies in the second, whether it is seen there, and how a pose moves it."""
    world = first.viewer.cell_rays * _at_cells(first.distances)[:, None] @ first.axes.T + first.position
    points = (world - second.position) @ second.axes
    places = second.viewer.cells(points)
    column, row = np.floor((places + 0.5) * CELL).astype(int).T
    inside = (column >= 0) & (column < WIDTH) & (row >= 0) & (row < HEIGHT)
    column, row = column * inside, row * inside
    unhidden = np.abs(np.log(np.hypot(points[:, 0], points[:, 1]) / second.distances[row, column])) < 0.2
    seen = first.viewer.geometry[0].ravel() > 0.4
    return {
        "places": places.astype(np.float32),
        "visible": inside & unhidden & seen & second.viewer.seen[row, column],
        "levers": _levers(points, second.viewer),
    }


def _levers(points: np.ndarray, viewer: Viewer) -> np.ndarray:
    """The derivative (cells, 2, 6) of each place by a shift and a rotation of the points."""
    x, y, z = points.T
    squared = np.maximum(x * x + y * y, 0.1)
    across = np.stack([y, -x, 0 * x], axis=1) / (squared * viewer.cell_bearing)[:, None]
    down = np.stack([x * z, y * z, -squared], axis=1) / (squared**1.5 * viewer.cell_slope)[:, None]
    by_shift = np.stack([across, down], axis=1)
    return np.concatenate([by_shift, np.cross(points[:, None], by_shift)], axis=2).astype(np.float32)
