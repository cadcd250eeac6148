"""Training pictures kept on disk in shards, so that every network learns from the same ones and a run can resume."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from retrail.core.files import atomic_path
from retrail.flight.view import normalised
from retrail.train.flight.pictures import Pictures, stacked, strange

SHARD = 4000
SENSES = ("colour", "depth")
STRANGE_PER_BATCH = 2


def shelve(path: Path, pictures: Iterator[Pictures]) -> None:
    with atomic_path(path) as draft:
        save_file(stacked(pictures), draft)


def load(paths: list[Path], sense: str) -> Pictures:
    """The shards' labels, and as "views" their pictures of one sense."""
    shards = [{k: v for k, v in load_file(path).items() if k == sense or k not in SENSES} for path in paths]
    joined = {name: np.concatenate([shard.pop(name) for shard in shards]) for name in list(shards[0])}
    joined["views"] = joined.pop(sense)
    return joined


def batch_of(pictures: Pictures, sense: str, size: int, rng: np.random.Generator, odd: bool = False) -> Pictures:
    """Random pictures, half of them mirrored. With `odd`, the first STRANGE_PER_BATCH are made strange."""
    chosen, mirrored = rng.integers(len(pictures["views"]), size=size), np.arange(size) % 2
    batch = {name: values[chosen] for name, values in pictures.items()}
    for name in batch.keys() & {"ranges_m", "cells"}:
        batch[name][1::2] = batch[name][1::2, ..., ::-1]
    whole = batch["views"].view(np.uint32)
    whole[1::2] = whole[1::2, :, ::-1]
    if "labels" in batch:  # each picture has one for itself, and one for its mirror image
        batch["labels"] = batch["labels"][np.arange(size), mirrored]
    for index in range(STRANGE_PER_BATCH * odd):
        batch["views"][index] = strange(batch["views"][index], rng)
    if sense == "colour":
        recoloured = batch["views"][-size // 4 :]
        recoloured[..., :3] = recoloured[..., rng.permutation(3)]
        batch["views"] = np.stack([normalised(view).pixels for view in batch["views"]])
    return batch
