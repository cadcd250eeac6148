"""Running rows of the route benchmark, and the figures that span them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from retrail.bench import sweep
from retrail.bench.route.driving import MISHAPS, DrivingRow
from retrail.bench.route.paper import PaperRow
from retrail.bench.route.rows import ROWS
from retrail.bench.statistics import Figure, rate
from retrail.bench.sweep import REPORTED_SEEDS, Record
from retrail.route.matcher import default_matcher
from retrail.sim.buildings import TEST_SEEDS, TUNING_SEEDS

QUICK_DRIVEN_M = 60
DRIVING_SEEDS = TEST_SEEDS[8010:]  # failures of driving have been studied on earlier ones


def trial_count(name: str, quick: bool) -> int:
    row = ROWS[name]
    if not quick:
        return row.trials
    return 20 if isinstance(row, PaperRow) else min(int(QUICK_DRIVEN_M // row.scenario.length_m), 4)


def needs_data(name: str) -> bool:
    row = ROWS[name]
    return bool({*((row.world,) if isinstance(row, PaperRow) else row.scenario.worlds)} - {"generated", "outside"})


def run_row(
    name: str, trials: int, tuning: bool, data: Path | None, folder: Path, workers: int | None
) -> Iterator[Record]:
    """Records go to a journal under `folder`, beside a picture of each failure."""
    place = folder / fingerprint()
    trial = partial(ROWS[name].trial, data, place / f"{name}-failures")
    reported = REPORTED_SEEDS if isinstance(ROWS[name], PaperRow) else DRIVING_SEEDS
    return sweep.sweep(trial, (TUNING_SEEDS if tuning else reported)[:trials], place / f"{name}.jsonl", workers)


def fingerprint() -> str:
    folders = "core", "route", "drive", "sim", "bench/route"
    return sweep.fingerprint([f"{folder}/*.py" for folder in folders], [default_matcher().path])


def across_rows(records: dict[str, list[Record]]) -> dict[str, Figure]:
    events = {name: row.scenario.event for name in records if isinstance(row := ROWS[name], DrivingRow)}
    driving = [record for name in events for record in records[name]]
    calm = [record for name, event in events.items() if event not in (*MISHAPS, "drop") for record in records[name]]
    if not calm:
        return {"false_arrivals": rate([record["false_arrival"] for record in driving])} if driving else {}
    metres, stops = round(sum(record["driven_m"] for record in calm)), sum(record["stops"] for record in calm)
    per_m = rate([True] * stops + [False] * max(metres - stops, 0))
    per_km = Figure(value=1e3 * per_m["value"], low=1e3 * per_m["low"], high=1e3 * per_m["high"], n=metres)
    return {"false_arrivals": rate([record["false_arrival"] for record in driving]), "needless_stops_per_km": per_km}
