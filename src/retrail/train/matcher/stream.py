"""Samples rendered by other processes, and replayed a few times because they cost more than an update."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from retrail.core.ranks import own_cores, rank
from retrail.train.trainer import CLOCK

Batch = dict[str, Tensor]
Source = Callable[[np.random.Generator], Iterator[Mapping[str, Any]]]


class _Stream(IterableDataset):
    def __init__(self, source: Source, entropy: list[int]) -> None:
        self.source, self.entropy = source, entropy

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        cv2.setNumThreads(1)
        worker = get_worker_info()
        return self.source(np.random.default_rng([*self.entropy, rank(), worker.id if worker else 0]))


def rendered(source: Source, count: int, entropy: list[int], device: torch.device, costly: bool) -> Iterator[Batch]:
    """`count` samples at a time, stacked. The workers start at once, and share the cores with training.

    Of a few cores, they get one to themselves only if their samples are `costly`: about as much work as an update.
    """
    cores = own_cores()
    workers = max(1, cores - 2 if device.type == "cuda" else cores // 4)
    torch.set_num_threads(max(1, cores - (workers if costly or cores >= 4 else 0)))
    # A forked worker deadlocks on OpenCV's threads, which it does not inherit.
    loader = DataLoader(
        _Stream(source, entropy), count, num_workers=workers, prefetch_factor=32, multiprocessing_context="spawn"
    )
    return ({name: values.to(device) for name, values in stacked.items()} for stacked in CLOCK.awaited(iter(loader)))


def replayed(fresh: Iterable[Batch], count: int, kept: int, entropy: list[int]) -> Iterator[Batch]:
    """For each arrival, `count` of the last `kept` samples, joined along their own first axis."""
    buffer, rng = list[Batch](), np.random.default_rng(entropy)
    for arrived in fresh:
        buffer += [
            dict(zip(arrived, map(torch.clone, row), strict=True)) for row in zip(*arrived.values(), strict=True)
        ]
        del buffer[:-kept]
        if len(buffer) >= 3 * count:
            chosen = [buffer[index] for index in rng.choice(len(buffer), count, replace=False)]
            yield {name: torch.cat([sample[name] for sample in chosen]) for name in arrived}
