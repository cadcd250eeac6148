"""Stage 3's training pictures: views of buildings through all kinds of camera, with the true distances in each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from retrail.core.camera import Camera
from retrail.flight.view import BEARINGS, FARTHEST_M, HEIGHT, LEVEL, WIDTH, Viewer, depth_view, log_scale
from retrail.sim.buildings import SEEDS_PER_ATLAS, TRAINING_SEEDS, corridor_loop
from retrail.sim.changes import refurnished, repainted
from retrail.sim.flight.drone import sensed_depth
from retrail.sim.flight.halls import bare_hall
from retrail.sim.flight.sites import Site, flight_building
from retrail.sim.render import Eye, Light, render
from retrail.train.matcher.samples import Sensor

CELL = 4  # pixels of a view to each cell of its coarse depth map
PICTURES_PER_SITE, PICTURES_PER_CAMERA = 192, 12
Pictures = dict[str, np.ndarray]


def training_sites(rng: np.random.Generator, cluttered: bool = False) -> Iterator[Site]:
    """An endless stream of generated worlds, none of which is tuned or tested on."""
    while True:
        first_seed = int(rng.integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop)) // SEEDS_PER_ATLAS * SEEDS_PER_ATLAS
        for seed in range(first_seed, first_seed + SEEDS_PER_ATLAS // 2):
            kind = rng.random()
            site = Site(corridor_loop(seed, 40)[0]) if kind < 0.04 else flight_building(seed, kind > 0.88, cluttered)
            yield replace(site, scene=refurnished(site.scene, rng, 0.5)) if rng.random() < 0.1 else site


def bare_sites(rng: np.random.Generator) -> Iterator[Site]:
    while True:
        first_seed = int(rng.integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop - SEEDS_PER_ATLAS))
        yield from map(bare_hall, range(first_seed, first_seed + SEEDS_PER_ATLAS // 2))


def anywhere(site: Site, rng: np.random.Generator) -> np.ndarray:
    """Poses (N, 4) all over a site: in the open, over furniture, close to walls and in dead ends."""
    spots, poses = site.scene.plan.open_points, []
    for x, y in spots[rng.integers(len(spots), size=3 * PICTURES_PER_SITE)]:
        z = rng.uniform(0.6, 1.4) if rng.random() < 0.7 else rng.uniform(0.25, 2.1)
        ways = rng.uniform(0, math.tau) + 0.02 * np.arange(2)
        room_m = min(site.airspace.ranges((x, y, z), ways)[LEVEL, 0], 2) - 0.2
        away_m = rng.random() * room_m * (rng.random() < 0.3)
        position = x + away_m * math.cos(ways[0]), y + away_m * math.sin(ways[0]), z
        headings = rng.uniform(0, math.tau, rng.choice([1, 2, 3]))  # a drone looks where there is room, more than not
        if not site.airspace.touches(position, 0.22, 0.18):
            poses.append((*position, headings[site.scene.plan.ranges((x, y), headings, FARTHEST_M).argmax()]))
        if len(poses) == PICTURES_PER_SITE:
            break
    return np.reshape(poses, (-1, 4))


def before_furniture(site: Site, rng: np.random.Generator) -> np.ndarray:
    """Poses (N, 4) close before chairs, lamps and signs. They are rare in views, and cause most crashes."""
    scene, poses = site.scene, []
    pieces = scene.furniture[scene.present[scene.furniture]]
    for piece in rng.choice(pieces, 4 * PICTURES_PER_SITE * bool(len(pieces))):
        centre, back, away_m = scene.footprint(piece).mean(axis=0), rng.uniform(0, math.tau), rng.uniform(0.6, 2.4)
        position = *(centre + away_m * np.array([math.cos(back), math.sin(back)])), rng.uniform(0.6, 1.5)
        if scene.plan.clearance_at(position[:2]) > 0.22 and not site.airspace.touches(position, 0.22, 0.18):
            ahead_m = site.airspace.ranges(position, back + math.pi + np.linspace(-0.08, 0.08, 3))[LEVEL].min()
            if abs(ahead_m - away_m) < 0.4 or rng.random() < 0.1:
                poses.append((*position, back + math.pi + rng.normal(0, 0.3)))
    return np.reshape(poses, (-1, 4))


def pictures_of(site: Site, poses: np.ndarray, rng: np.random.Generator) -> Iterator[Pictures]:
    for first in range(0, len(poses), PICTURES_PER_CAMERA):
        fov_deg = rng.triangular(50, 85, 120)
        camera = Camera(fov_deg, pitch_deg=rng.uniform(-5, 20) * (rng.random() < 0.15))
        width = round(rng.uniform(0.8, 1.25) * min(150 * math.tan(math.radians(fov_deg / 2)), 150))
        size = width, round(width * rng.choice([0.75, 0.75, 0.75, 0.5625, 1.0]))
        viewer, sensor = Viewer(camera, *size), Sensor(rng)
        scene = repainted(site.scene, rng, rng.random() * (rng.random() < 0.3))
        for x, y, z, yaw in poses[first : first + PICTURES_PER_CAMERA].tolist():
            light = replace(Light.random(rng), gloss=rng.uniform(0.05, 0.3) * (rng.random() < 0.1))
            if rng.random() < 0.15:  # the flat light of simple renderers
                light = replace(light, unevenness=0.0, sun=tuple(np.multiply(light.sun, rng.random())))
            known = rng.normal(0, 0.08, 2) * (rng.random() < 0.5)
            pitch, roll = known + rng.normal(0, 0.07 if rng.random() < 0.2 else 0.01, 2)  # not every drone tells
            picture = render(
                scene, Eye(x, y, z, yaw, pitch + math.radians(camera.pitch_deg), roll, fov_deg), size, light
            )
            ranges_m = viewer.ranges(sensed_depth(picture.nearness, rng), tuple(known))
            yield {
                "colour": viewer.colour(sensor(picture.colour), tuple(known)),
                "depth": depth_view(ranges_m),
                "height_m": np.array(z * math.exp(rng.normal(0, 0.15 if rng.random() < 0.1 else 0.02)), np.float32),
                "ranges_m": site.airspace.ranges((x, y, z), yaw + BEARINGS).astype(np.float32),
                "cells": _nearest_in_cells(ranges_m),
            }


def _nearest_in_cells(ranges_m: np.ndarray) -> np.ndarray:
    """On the log scale, and NaN where nothing is known."""
    nearest_m = cv2.erode(np.where(ranges_m > 0, ranges_m, np.inf), np.ones((CELL, CELL), np.uint8))
    nearest_m = nearest_m[CELL // 2 :: CELL, CELL // 2 :: CELL]
    return np.where(nearest_m < 1e6, log_scale(nearest_m), np.nan).astype(np.float16)


def stacked(pictures: Iterable[Pictures]) -> Pictures:
    listed = list(pictures)
    return {name: np.stack([picture[name] for picture in listed]) for name in listed[0]}


def strange(view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A view that no camera in a building would give: static, blotches, or a picture torn into pieces."""
    kind, result = rng.random(), view.copy()
    if kind < 0.65:
        columns = round(WIDTH * rng.choice([1, 1, 1, 0.5, 0.25, rng.uniform(0.1, 1)]))
        noise = rng.normal(size=(columns // 2, columns, rng.choice([1, 3, 3]))).astype(np.float32)
        grown = cv2.resize(noise, (WIDTH, HEIGHT), interpolation=int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR])))
        levels = rng.uniform(80, 170) + np.atleast_3d(grown) * math.exp(rng.uniform(1.6, 4.5))
        result[..., :3] = levels.clip(0, 255)
    elif kind < 0.85:
        side = int(rng.choice([4, 8, 12]))
        blocks = view[..., :3].reshape(HEIGHT // side, side, WIDTH // side, side, 3).swapaxes(1, 2)
        torn = rng.permutation(blocks.reshape(-1, side, side, 3)).reshape(blocks.shape)
        result[..., :3] = torn.swapaxes(1, 2).reshape(HEIGHT, WIDTH, 3)
    else:
        result[..., :3] = view[rng.permutation(HEIGHT), :, :3]
    result[..., :3] *= view[..., 3:] > 127
    return result
