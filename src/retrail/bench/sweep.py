"""Running many independent trials over the cores, so that an interrupted run goes on where it stopped."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2

Record = dict[str, Any]


def sweep(
    trial: Callable[[int], Record], seeds: Sequence[int], journal: Path | None = None, workers: int | None = None
) -> Iterator[Record]:
    """Yield each seed's record. `trial` must be importable by other processes, and its records fit for JSON.

    Records are appended to `journal` as they come, and those already there are not run again.
    """
    done = _read(journal) if journal else {}
    yield from (done[seed] for seed in seeds if seed in done)
    wanted = [seed for seed in seeds if seed not in done]
    for seed, result in zip(wanted, _run(trial, wanted, workers or os.cpu_count() or 1), strict=True):
        record = {"seed": seed, **result}
        if journal:
            journal.parent.mkdir(parents=True, exist_ok=True)
            with journal.open("a") as file:
                file.write(json.dumps(record) + "\n")
        yield record


def _read(journal: Path) -> dict[int, Record]:
    written = journal.read_text() if journal.exists() else ""
    whole = written[: written.rfind("\n") + 1]
    if whole != written:  # an interrupted write
        os.truncate(journal, len(whole))
    return {record["seed"]: record for record in map(json.loads, whole.splitlines())}


def _run(trial: Callable[[int], Record], seeds: list[int], workers: int) -> Iterator[Record]:
    if workers == 1 or len(seeds) < 2:
        yield from map(trial, seeds)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # inherited by the workers, which each get one core
    pool = ProcessPoolExecutor(workers, get_context("spawn"), cv2.setNumThreads, (1,))
    try:
        yield from pool.map(trial, seeds)
    finally:
        pool.shutdown(cancel_futures=True)
