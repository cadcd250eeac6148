"""What the processes under `torchrun` share: gradients while training, and text on a noticeboard."""

import atexit
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

import torch
from torch import Tensor, distributed

from retrail.core.ranks import rank, rank_count

PATIENCE = timedelta(hours=6)  # for the slowest process, which may be on a long trial


@cache
def noticeboard() -> distributed.Store:
    """Reading a key waits until some process has set it."""
    store, _, _ = next(distributed.rendezvous("env://", timeout=PATIENCE))
    return store


@cache
def _join() -> None:
    store = distributed.PrefixStore("training", noticeboard())
    distributed.init_process_group(store=store, rank=rank(), world_size=rank_count(), timeout=PATIENCE)
    atexit.register(distributed.destroy_process_group)


def copy_from_first(tensors: Sequence[Tensor]) -> None:
    if rank_count() > 1:
        _join()
        for tensor in tensors:
            distributed.broadcast(shared := tensor.contiguous(), 0)
            tensor.copy_(shared)


def average(tensors: Sequence[Tensor]) -> None:
    """In place, in one message."""
    if rank_count() > 1:
        _join()
        joined = torch.cat([tensor.flatten() for tensor in tensors]) / rank_count()
        distributed.all_reduce(joined)
        for tensor, mean in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))
