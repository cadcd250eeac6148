"""The closed-loop rows. Every contender meets the same starts, light and crowds, in the same order."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from retrail.bench.lane.contenders import BODIES, DONKEY, GREY, OURS, PAPER, RECOVERIES, DonkeyPilot, Workshop
from retrail.bench.policies import is_own_policy, make_policy
from retrail.bench.statistics import rate
from retrail.bench.sweep import Record, sweep
from retrail.lane.pilot import LanePilot
from retrail.sim.lane.trials import Conditions, run_trial


@dataclass(frozen=True)
class Row:
    body: str
    conditions: Conditions
    contenders: tuple[str, ...] = (OURS, DONKEY, PAPER)


ROWS = {
    "laps": Row("robot", Conditions(), (OURS, DONKEY, PAPER, GREY)),
    "laps-15hz": Row("robot", Conditions(rate_hz=15, delay_s=0.04 + 1 / 15), (PAPER,)),
    "recovery": Row("robot", Conditions(half_off=True), (OURS, DONKEY, PAPER, GREY, RECOVERIES)),
    "late": Row("robot", Conditions(haste=2, rate_hz=15, delay_s=0.15)),
    "race": Row("car", Conditions(crowd=True)),
}


def run_row(shop: Workshop, name: str, contender: str, trials: int, workers: int | None) -> Iterator[Record]:
    body = ROWS[name].body
    if is_own_policy(contender):  # its weights may have changed unseen, so no trial of it is kept
        taught, journal = shop.log(body), None
    else:
        taught = shop.model(body, contender)
        journal = taught.with_name(f"{name}-{hashlib.sha256(taught.read_bytes()).hexdigest()[:8]}.jsonl")
    return sweep(partial(_trial, name, contender, taught, shop.seeds), range(trials), journal, workers)


def _trial(name: str, contender: str, taught: Path, seeds: Sequence[int], number: int) -> Record:
    """`taught` is the contender's model or, for a user's own pilot, the log that the others were trained on."""
    row, seed = ROWS[name], seeds[number % len(seeds)]
    body = BODIES[row.body]
    speed = body.speed * row.conditions.haste
    if is_own_policy(contender):
        pilot = make_policy(contender, camera=body.camera, vehicle=body.vehicle, speed=speed, log=taught)
    else:
        pilot = DonkeyPilot(taught, body, speed) if contender == DONKEY else LanePilot(taught, body.vehicle, speed)
    return asdict(run_trial(pilot, body, body.track(seed), row.conditions, np.random.default_rng([seed, number, 22])))


def figures(records: list[Record]) -> dict[str, Any]:
    """Times and offsets are of the completed trials. Offsets are in half widths of the lane."""
    done = [record for record in records if record["completed"]]
    means = {name: np.mean([record[name] for record in done]) if done else None for name in ("seconds", "mean_offset")}
    return {
        "completed": rate([record["completed"] for record in records]),
        "departures": sum(record["departed"] for record in records),
        "stops": sum(record["stops"] for record in records),
        **means,
        "worst_offset": max((record["worst_offset"] for record in done), default=None),
    }
