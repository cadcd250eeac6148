"""Training pictures kept on disk in shards, so that every network learns from the same ones and a run can resume."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from retrail.core.files import atomic_path
from retrail.flight.view import normalised
from retrail.train.flight.pictures import Pictures, stacked, strange

SHARD = 4000
STRANGE_PER_BATCH = 2


def shelve(path: Path, pictures: Iterator[Pictures]) -> None:
    with atomic_path(path) as draft:
        save_file(stacked(pictures), draft)


def load(paths: list[Path], sense: str) -> Pictures:
    """The labels of shards of one size, and as "views" their pictures of one sense."""
    joined: Pictures = {}
    for number, path in enumerate(paths):
        with safe_open(path, "numpy") as shard:
            for name in (sense, "height_m", "ranges_m", "cells"):
                values = shard.get_tensor(name)
                joined.setdefault(name, np.empty((len(paths), *values.shape), values.dtype))[number] = values
    return {
        "views" if name == sense else name: values.reshape(-1, *values.shape[2:]) for name, values in joined.items()
    }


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
