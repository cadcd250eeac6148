"""Making the flight networks: each part is written to a folder, and skipped if it is already there."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import torch

from retrail.core.errors import BadInput
from retrail.flight import models
from retrail.flight.gate import Gate
from retrail.flight.pilot import FlightPilot
from retrail.flight.view import bearings_seen
from retrail.sim.flight.courses import expert_shares
from retrail.sim.flight.experts import gate_for_view
from retrail.sim.flight.sites import Site
from retrail.sim.flight.trials import fly, launched
from retrail.train.flight import encoders, shelf
from retrail.train.flight.gates import About, Watch, train_gate_networks
from retrail.train.flight.networks import RangeNetwork
from retrail.train.flight.pictures import Pictures, anywhere, bare_sites, before_furniture, pictures_of, training_sites

SHARDS_ANYWHERE, SHARDS_REACHED, SHARDS_CLUTTERED, SHARDS_BARE = 33, 5, 17, 8
STEPS = {"colour": 17_400, "depth": 3000}
SHARDS_FOR_DEPTH, SHARDS_FOR_TABLE_1 = 8, 3  # of those taken anywhere
FIRST_ROUND = 0.4  # of the steps; then the pilot flies, and what it reaches joins the pictures, as does clutter
TABLE_1_STEPS = 600
ADAPTING_SHARDS, ADAPTING_STEPS = 3, {"colour": 1500, "depth": 300}
KINDS = ["anywhere", "reached", "cluttered", "own", "bare"]  # of shard
PLAN_VERSION = 1


@dataclass(frozen=True)
class Workshop:
    """`effort` scales every number of pictures and steps. `plan` names the run, so that only it is resumed."""

    folder: Path
    watch: Watch
    effort: float = 1.0
    stem: str = "small"
    seed: int = 0

    def begin(self, **plan: object) -> None:
        plan |= {"format_version": PLAN_VERSION, "effort": self.effort, "backbone": self.stem, "seed": self.seed}
        path, text = self.folder / "work" / "plan.json", json.dumps(plan, sort_keys=True)
        try:
            if self.folder.exists() and any(self.folder.iterdir()) and not (path.exists() and path.read_text() == text):
                raise BadInput(f"{self.folder} holds other files, or a run with other settings. Choose a new folder.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        except OSError as error:
            raise BadInput(f"Cannot work in {self.folder}: {error.strerror}. Choose another folder.") from error
        torch.manual_seed(self.seed)

    def gates(self) -> None:
        if self._lacks(models.EVOLVED):
            train_gate_networks(self.folder, self.effort, self.seed, self.watch)

    def encoder(self, sense: str) -> None:
        if not self._lacks(sense):
            return
        network, steps = RangeNetwork(self.stem if sense == "colour" else "small"), self._scaled(STEPS[sense])

        @cache
        def pictures(flown: bool) -> Pictures:
            pictures.cache_clear()
            if flown:
                encoders.export(network, self.folder / "work", sense, {})
            return shelf.load(self._shards_of(sense, flown), sense)

        trainer = encoders.trainer_of(network, steps, self._checkpoint(sense))
        report = self.watch(f"Stage 3, {sense}", steps)
        encoders.fit_ranges(network, trainer, sense, lambda step: pictures(step >= FIRST_ROUND * steps), report)
        self._finish(network, sense, self._about(steps, self._shards_of(sense)))

    def regression(self, sense: str) -> None:
        """The paper's baseline, on the same pictures as the encoder of that sense, for as many steps."""
        if self._lacks(name := f"regression-{sense}"):
            shards, steps = self._shards_of(sense), self._scaled(STEPS[sense])
            pictures = shelf.load(shards, sense)
            pictures["labels"] = self._expert_shares(self._expert_gates(pictures))
            stem, report = self.stem if sense == "colour" else "small", self.watch(f"Regression, {sense}", steps)
            network = encoders.regress(pictures, sense, stem, steps, report, self._checkpoint(name))
            encoders.export(network, self.folder, name, self._about(steps, shards))

    def table_1(self) -> None:
        """The paper's own experiment: ResNet-18 gives either the latent of the expert's gate, or its steering."""
        if not self._lacks("table1-regression"):
            return
        shards, steps = self._anywhere(SHARDS_FOR_TABLE_1), self._scaled(TABLE_1_STEPS)
        pictures, about = shelf.load(shards, "colour"), self._about(steps, shards)
        gates = self._expert_gates(pictures)
        encode = models.GateVae(self.folder if not self._lacks(models.GATE_ENCODER) else None).encode
        report, checkpoint = self.watch("Table 1, cheating", steps), self._checkpoint("table1-cheating")
        network = encoders.cheat(
            encode,
            lambda index, mirrored: gates[index][mirrored].picture(),
            pictures,
            steps,
            report,
            "resnet18",
            checkpoint,
        )
        encoders.export(network, self.folder, "table1-cheating", about)
        pictures["labels"] = self._expert_shares(gates)[..., 3:]
        report, checkpoint = self.watch("Table 1, regression", steps), self._checkpoint("table1-regression")
        network = encoders.regress(pictures, "colour", "resnet18", steps, report, checkpoint)
        encoders.export(network, self.folder, "table1-regression", about)

    def adapt(self, site: Site, name: str) -> None:
        """Train the shipped encoders on, half on `site` and half on generated buildings so that they forget nothing."""
        own = self._shelved("own", ADAPTING_SHARDS, lambda rng: _pictures(repeat(site), anywhere, rng))
        shards = own + self._anywhere(ADAPTING_SHARDS)
        for sense in filter(self._lacks, models.SENSES):
            network = encoders.kept_network(models.file_of(sense).with_suffix(".safetensors"))
            steps, pictures = self._scaled(ADAPTING_STEPS[sense]), shelf.load(shards, sense)
            trainer = encoders.trainer_of(network, steps, self._checkpoint(sense), encoders.RATE / 4)
            report = self.watch(f"Adapting to {name}, {sense}", steps)
            encoders.fit_ranges(network, trainer, sense, lambda _, same=pictures: same, report)  # type: ignore[misc]
            self._finish(network, sense, self._about(steps, shards) | {"trained_on": f"generated buildings and {name}"})

    def _finish(self, network: RangeNetwork, sense: str, about: About) -> None:
        encoders.keep_for_adapting(network, self.folder / f"flight-{sense}.safetensors")
        encoders.export(network, self.folder, sense, about)

    def _shards_of(self, sense: str, flown: bool = True) -> list[Path]:
        shards = self._anywhere(SHARDS_FOR_DEPTH if sense == "depth" else SHARDS_ANYWHERE)
        if sense == "colour":
            shards += self._shelved("bare", SHARDS_BARE, lambda rng: _pictures(bare_sites(rng), anywhere, rng))
        if not flown:
            return shards
        work = self.folder / "work"
        reach = partial(_reached, work if any(work.glob("flight-*.onnx")) else None)
        shards += self._shelved("reached", SHARDS_REACHED, lambda rng: _pictures(training_sites(rng), reach, rng))
        return shards + self._shelved(
            "cluttered", SHARDS_CLUTTERED, lambda rng: _pictures(training_sites(rng, True), before_furniture, rng)
        )

    def _anywhere(self, count: int) -> list[Path]:
        return self._shelved("anywhere", count, lambda rng: _pictures(training_sites(rng), anywhere, rng))

    def _shelved(
        self, name: str, count: int, source: Callable[[np.random.Generator], Iterator[Pictures]]
    ) -> list[Path]:
        size = min(self._scaled(shelf.SHARD), shelf.SHARD)
        paths = [
            self.folder / "work" / f"{name}-{n:03}.safetensors" for n in range(math.ceil(count * max(self.effort, 1)))
        ]
        if missing := [(number, path) for number, path in enumerate(paths) if not path.exists()]:
            report = self.watch(f"Rendering pictures, {name}", len(missing))
            for done, (number, path) in enumerate(missing):
                rng = np.random.default_rng([self.seed, 41 + KINDS.index(name), number])
                shelf.shelve(path, islice(source(rng), size))
                report(done + 1, {})
        return paths

    def _expert_gates(self, pictures: Pictures) -> list[list[Gate]]:
        """For each picture, and for its mirror image."""
        gates, report = [], self.watch("Asking the expert", len(pictures["views"]))
        for view, ranges_m in zip(pictures["views"], pictures["ranges_m"], strict=True):
            seen = bearings_seen(view)
            gates.append([gate_for_view(ranges_m[:, ::way], seen[::way]) for way in (1, -1)])
            report(len(gates), {})
        return gates

    @staticmethod
    def _expert_shares(gates: list[list[Gate]]) -> np.ndarray:
        return np.array([[expert_shares(gate) for gate in pair] for pair in gates], np.float32)

    def _about(self, steps: int, shards: list[Path]) -> About:
        return {"trained_on": "generated buildings", "steps": steps, "shards": len(shards), "seed": self.seed}

    def _lacks(self, name: str) -> bool:
        return not (self.folder / models.file_of(name).name).exists()

    def _checkpoint(self, name: str) -> Path:
        return self.folder / "work" / f"{name}.checkpoint"

    def _scaled(self, count: int) -> int:
        return max(round(self.effort * count), 5)


Poses = Callable[[Site, np.random.Generator], np.ndarray]


def _pictures(sites: Iterator[Site], poses_in: Poses, rng: np.random.Generator) -> Iterator[Pictures]:
    return (picture for site in sites for picture in pictures_of(site, poses_in(site, rng), rng))


def _reached(weights: Path | None, site: Site, rng: np.random.Generator) -> np.ndarray:
    """Poses that the pilot gets into, with those close to something, and those before a crash, the likeliest."""
    drone = launched(site, int(rng.integers(1 << 30)))
    flight = fly(drone, FlightPilot(drone.camera, drone.vehicle, weights=weights), 50, rate_hz=5)
    chances = np.array([0.9 if site.airspace.touches(pose[:3], 0.6, 0.2) else 0.35 for pose in flight.trail])
    poses = flight.trail[rng.random(len(chances)) < chances]
    poses = np.vstack([poses, *[flight.trail[-10:-1]] * (5 * flight.crashed)])
    return rng.permutation(poses + rng.normal(0, (0.03, 0.03, 0.04, 0.1), poses.shape))
