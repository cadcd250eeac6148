"""Running rows of the flight benchmark, and the figures that span them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from retrail.bench.flight.rows import HOUSE, ROWS, Figures, GoalRow, RoamingRow, Row, Setting
from retrail.bench.policies import is_own_policy, policy_class, policy_fingerprint
from retrail.bench.sweep import REPORTED_SEEDS, Record, fingerprint, sweep
from retrail.flight import models
from retrail.route.matcher import default_matcher
from retrail.sim.buildings import TUNING_SEEDS

_RIVALS = {"colour": "regression-colour", "depth": "regression-depth", "table1-cheating": "table1-regression"}


def own_rows(method: str) -> dict[str, Row]:
    """The shipped pilot's roaming rows, for a user's class."""
    policy_class(method)
    roaming = {name: row for name, row in ROWS.items() if isinstance(row, RoamingRow) and row.who == "pilot"}
    return {name: replace(row, who=method) for name, row in roaming.items()}


def lacking(row: Row, setting: Setting) -> str:
    if not isinstance(row, RoamingRow):
        return ""
    if row.house and not (setting.data / HOUSE).exists():
        return f"there is no {setting.data / HOUSE}; give --data"
    if row.who.startswith("table1-") and not models.file_of(row.who, setting.weights).exists():
        return "ResNet-18 is too large to ship; run `retrail train flight --part table1`, and give --weights"
    return ""


def run_row(
    name: str, row: Row, setting: Setting, trials: int, tuning: bool, folder: Path, workers: int | None
) -> Iterator[Record]:
    journal = folder / f"{name}-{_fingerprint(row, setting)}.jsonl"
    return sweep(partial(row.trial, setting), (TUNING_SEEDS if tuning else REPORTED_SEEDS)[:trials], journal, workers)


def over_regression(figures: dict[str, Figures]) -> dict[str, float]:
    metres = {
        name: row["metres_before_crash"]["value"] for name, row in figures.items() if "metres_before_crash" in row
    }
    return {name: metres[name] / metres[rival] for name, rival in _RIVALS.items() if {name, rival} <= metres.keys()}


def _fingerprint(row: Row, setting: Setting) -> str:
    """Of the code and networks that a trial runs, so that only flights of this very pilot are resumed."""
    who, by_route = getattr(row, "who", "pilot"), isinstance(row, GoalRow)
    folders = ["core", "flight", "drive", "sim", "sim/flight", "bench/flight", *["route"] * by_route]
    names = [models.GATE_ENCODER, models.CONTROLLER, *(models.SENSES if who == "pilot" else [who])]
    files = [path for name in names if (path := models.file_of(name, setting.weights)).exists()]
    files += [default_matcher().path] * by_route
    facts = setting.cap_m, is_own_policy(who) and policy_fingerprint(who)
    return fingerprint([f"{folder}/*.py" for folder in folders], files, facts)
