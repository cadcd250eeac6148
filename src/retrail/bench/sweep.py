"""Running many independent trials over the cores, so that an interrupted run goes on where it stopped."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2

import retrail
from retrail.core.ranks import own_cores, rank, rank_count
from retrail.sim.buildings import TEST_SEEDS

Record = dict[str, Any]
REPORTED_SEEDS = TEST_SEEDS[1000:]  # the first ones are the demo's and the sim: link's, and have been looked at


def fingerprint(code: Iterable[str], files: Iterable[Path] = (), facts: Iterable[object] = ()) -> str:
    """A name for a journal's folder, so that only trials of the very same code, models and settings are resumed.

    `code` holds patterns of the package's own files, such as "route/*.py".
    """
    package, digest = Path(retrail.__file__).parent, hashlib.sha256(repr(list(facts)).encode())
    for file in [*(source for pattern in code for source in sorted(package.glob(pattern))), *files]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:10]


def sweep(
    trial: Callable[[int], Record], seeds: Sequence[int], journal: Path | None = None, workers: int | None = None
) -> Iterator[Record]:
    """Yield each seed's record. `trial` must be importable by other processes, and its records fit for JSON.

    Records are appended to `journal` as they come, and those already there are not run again. Under `torchrun` the
    seeds are dealt out among the processes, each of which yields every record; the first keeps the journal.
    """
    journal = journal if rank() == 0 else None
    done, board = _read(journal) if journal else {}, _Board() if rank_count() > 1 else None
    if board:
        done = {record["seed"]: record for record in board.share("done", list(done.values()), author=0)}
    yield from (done[seed] for seed in seeds if seed in done)
    wanted = [seed for seed in seeds if seed not in done]
    results = _run(partial(_quietly, trial), wanted[rank() :: rank_count()], workers or own_cores())
    for seed, result in zip(wanted, board.gather(results, len(wanted)) if board else results, strict=True):
        record = {"seed": seed, **result}
        if journal:
            journal.parent.mkdir(parents=True, exist_ok=True)
            with journal.open("a") as file:
                file.write(json.dumps(record) + "\n")
        yield record


class _Board:
    """Where the processes of one sweep leave their records for each other."""

    _sweeps = count()

    def __init__(self) -> None:
        from retrail.train.distributed import noticeboard

        self._store, self._name = noticeboard(), f"sweep {next(self._sweeps)}"

    def share(self, key: str, value: Any, author: int) -> Any:
        if rank() == author:
            self._store.set(f"{self._name}/{key}", json.dumps(value))
        return json.loads(self._store.get(f"{self._name}/{key}"))

    def gather(self, own: Iterator[Record], total: int) -> Iterator[Record]:
        """Everyone's records in order. No process waits for another until its own trials are done."""
        keys, given = [f"{self._name}/{index}" for index in range(total)], 0
        for key, record in zip(keys[rank() :: rank_count()], own, strict=True):
            self._store.set(key, json.dumps(record))
            while given < total and self._store.check([keys[given]]):
                yield json.loads(self._store.get(keys[given]))
                given += 1
        yield from (json.loads(self._store.get(key)) for key in keys[given:])


def _read(journal: Path) -> dict[int, Record]:
    written = journal.read_text() if journal.exists() else ""
    whole = written[: written.rfind("\n") + 1]
    if whole != written:  # an interrupted write
        os.truncate(journal, len(whole))
    return {record["seed"]: record for record in map(json.loads, whole.splitlines())}


def _quietly(trial: Callable[[int], Record], seed: int) -> Record:
    with redirect_stdout(sys.stderr):  # a user's own policy may print, and standard output is for the result
        return trial(seed)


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
