"""The rows that need no driving: errors on logs, noticing strange views, and the cost of training and of a step."""

import json
import os
import tempfile
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from retrail.bench.lane.contenders import DONKEY, OURS, REAL_LOGS, DonkeyModel, Workshop, full_sticks, train_ours
from retrail.lane.model import LaneModel
from retrail.lane.pilot import LanePilot
from retrail.lane.replay import replay
from retrail.recordings import open_recording
from retrail.recordings.export import TABLE
from retrail.sim.buildings import building
from retrail.sim.lane.demonstration import ROBOT
from retrail.sim.render import Eye, Light, render

Figures = dict[str, Any]
_VIEWS = 200


def steering_errors(shop: Workshop, log: str) -> Figures:
    """Root mean square errors on the test part, in the log's unit. The constant is the training part's mean."""
    test = open_recording(shop.log(log, "test"))
    lines = list(replay(LaneModel(shop.model(log, OURS)), test))
    turns: dict[str, Any] = {
        OURS: [line.turn for line in lines],
        "constant": np.mean([sample.turn for sample in open_recording(shop.log(log)).samples(32)]),
    }
    if shop.can_have(log, DONKEY):
        donkey = DonkeyModel(shop.model(log, DONKEY))
        turns[DONKEY] = [donkey.stick(frame.image) * full_sticks(log)[0] for frame in test]
    taught = np.array([line.driver for line in lines])
    errors = {name: float(np.sqrt(np.mean((taught - guess) ** 2))) for name, guess in turns.items()}
    return {**errors, "frames": len(lines), "lost_share": np.mean([line.status == "lost" for line in lines])}


def real_logs(shop: Workshop) -> Figures:
    return {log: steering_errors(shop, log) | _donkey_training(shop, log) for log in REAL_LOGS}


def _donkey_training(shop: Workshop, log: str) -> Figures:
    if not shop.can_have(log, DONKEY):
        return {}
    run = shop.training(log, DONKEY)
    return {
        "donkey_epochs": len(run["epochs_s"]),
        "donkey_best_s": run["epochs_s"][int(np.argmin(run["history"]["val_loss"]))],
    }


def training(shop: Workshop) -> Figures:
    """Our whole command against Donkey Car's epochs up to its best, on one thread. Errors are on another drive."""
    return {
        "errors": steering_errors(shop, "robot"),
        "cost": shop.training("robot", OURS) | _donkey_training(shop, "robot"),
    }


def memory(shop: Workshop) -> Figures:
    """The peak while reading the robot's log, repeated under new names, and making some updates."""
    source, frames = shop.log("robot"), 10_000 if shop.quick else 100_000
    pictures = sorted((source / "images").iterdir())
    turns = [row.split(",")[3] for row in (source / TABLE).read_text().splitlines()[1:]]
    with tempfile.TemporaryDirectory(dir=shop.folder) as scratch:
        folder, rows = Path(scratch), ["image,time,linear,angular"]
        for index in range(frames):
            os.link(pictures[index % len(pictures)], folder / f"{index}.jpg")
            rows.append(f"{index}.jpg,{index / ROBOT.rate_hz},{ROBOT.speed},{turns[index % len(turns)]}")
        (folder / TABLE).write_text("\n".join(rows))
        return {f"{frames} frames": train_ours(folder, folder / TABLE, "--steps", 30)}


def step_time(shop: Workshop) -> Figures:
    """Medians of processor time over the same 160x120 frames, on one thread."""
    test = shop.log("robot", "test")
    frames, pilot = list(islice(open_recording(test), 500)), LanePilot(shop.model("robot", OURS), ROBOT.vehicle)
    figures, times_ms = {}, []
    if shop.donkey_python:
        folder = shop.model("robot", DONKEY).parent
        shop.run_donkey("time", folder, test / TABLE)
        timing, converted = json.loads((folder / "timing.json").read_text()), DonkeyModel(folder / "linear.onnx")
        gap = np.abs([converted.stick(frame.image) for frame in frames] + np.clip(timing["angles"], -1, 1)).max()
        figures["donkey tflite"] = {"step_ms": timing["step_ms"], "largest_gap_to_its_onnx": gap}
    for frame in frames:
        start = time.process_time()
        pilot.step(frame)
        times_ms.append(1000 * (time.process_time() - start))
    return {OURS: {"step_ms": np.median(times_ms)}, **figures}


def strange_views(shop: Workshop) -> Figures:
    """For each model, the share of single views in which it would not set off."""
    rng = np.random.default_rng(0)

    def seen(scene: Any, pose: Any) -> np.ndarray:
        return render(scene, Eye.on(pose, ROBOT.camera), light=Light.random(rng)).colour

    house, tracks = building(shop.seeds[0]), [ROBOT.track(seed) for seed in shop.seeds]
    places = rng.choice(house.plan.open_points, _VIEWS)
    views = {
        "noise": list(rng.integers(0, 256, (_VIEWS, 120, 160, 3), np.uint8)),
        "covered lens": [
            rng.normal(level, 2, (120, 160, 3)).astype(np.uint8) for level in rng.uniform(10, 245, _VIEWS)
        ],
        "a house": [seen(house, (*place, rng.uniform(0, 7))) for place in places],
    }
    names = ["robot"]
    if shop.data.is_dir():
        names += REAL_LOGS
        for place in ("gardens_point/day_left", "redkitchen"):
            views[place] = [frame.image for frame in open_recording(shop.data / "routes" / place)]
    figures = {name: _strange_shares(shop, name, views.items()) for name in names}
    away = []
    for track in tracks * (_VIEWS // len(tracks)):  # just off the lane, facing away from it and from the hall's middle
        along_m = rng.uniform(0, track.length_m)
        poses = [track.pose_at(along_m, side * 2 * track.half_width_m, side * np.pi / 2) for side in (-1, 1)]
        away.append(seen(track.scene, max(poses, key=lambda pose: np.hypot(*pose[:2]))))
    figures["robot"] |= _strange_shares(shop, "robot", [("facing away", away)])
    return figures


def _strange_shares(shop: Workshop, log: str, views: Iterable[tuple[str, list[np.ndarray]]]) -> Figures:
    model = LaneModel(shop.model(log, OURS))
    return {name: np.mean([model.answer(image).strangeness > 0 for image in images]) for name, images in views}


ROWS = {"logs": real_logs, "strange": strange_views, "training": training, "memory": memory, "step": step_time}
