"""Stages 1 and 2 on gate courses, from the expert's flights to the frozen model files."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from retrail.core.pilot import Command
from retrail.flight import models
from retrail.flight.gate import Gate
from retrail.sim.buildings import TRAINING_SEEDS
from retrail.sim.flight.courses import RACER, expert_command, expert_shares, fly_course
from retrail.sim.flight.drone import SimDrone
from retrail.train.export import save_model, to_onnx
from retrail.train.flight.policy import MEMORY, clone, evolve
from retrail.train.flight.vae import in_chunks, train_vae
from retrail.train.trainer import Report

Watch = Callable[[str, int], Report]  # given a task's name and its number of steps
About = dict[str, Any]
PICTURES, VAE_STEPS, CLONING_STEPS, GENERATIONS = 60_000, 4000, 5000, 9000


def demonstrations(count: int, rng: np.random.Generator, wander: bool) -> tuple[Tensor, Tensor]:
    """Segmented pictures and the expert's answers, in order.

    The expert is jostled, so that it shows how to recover. With `wander`, each flight is followed by as long a time
    in which the gate wanders and jumps, as an imagined one will.
    """
    shown: list[tuple[Gate, tuple[float, float]]] = []
    shove = np.zeros(4)

    def jostled(gate: Gate, drone: SimDrone) -> Command:
        shown.append((gate, drone.tilt))
        if rng.random() < 0.15:
            shove[:] = rng.normal(0, (0.2, 0.2, 0.15, 0.4)) * min(math.hypot(gate.x, gate.y), 3) * (rng.random() < 0.4)
        meant = expert_command(gate, drone.vehicle.max_speed, drone.vehicle.max_yaw_rate)
        return Command(*(shove + (meant.vx, meant.vy, meant.vz, meant.yaw_rate)))

    while (before := len(shown)) < count:
        vehicle = replace(RACER, max_speed=rng.uniform(1.5, 3))
        fly_course(int(rng.choice(1_000_000)) + TRAINING_SEEDS.start, jostled, rng.uniform(4, 12), vehicle)
        shown += [(gate, (0.0, 0.0)) for gate in _wandering((len(shown) - before) * wander, rng)]
    pictures = np.stack([gate.picture(*tilt) for gate, tilt in shown[:count]])
    return torch.from_numpy(pictures)[:, None], torch.tensor([expert_shares(gate) for gate, _ in shown[:count]])


def _wandering(count: int, rng: np.random.Generator) -> list[Gate]:
    gates, (bearing, share, rise_m) = [], (0.0, 0.0, 0.0)
    for index in range(count):
        if index == 0 or rng.random() < 0.3:
            bearing = rng.uniform(-1, 1) * rng.choice([0.3, 0.7, 1.05])
            share, rise_m = rng.uniform(0.05, 1.2), rng.normal(0, rng.choice([0.05, 0.3]))
        bearing, share, rise_m = rng.normal((0.95 * bearing, share, rise_m), (0.03, 0.04, 0.01)).tolist()
        gates.append(Gate.towards(bearing, share, rise_m))
    return gates


class _Method(nn.Module):
    """Exports one method of a network."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self._name = network, name

    def forward(self, *inputs: Tensor) -> Any:
        return getattr(self.network, self._name)(*inputs)


def save_flight_model(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], folder: Path, name: str, kind: str, about: About
) -> None:
    path = folder / models.file_of(name).name
    save_model(to_onnx(module, inputs, outputs), path, f"flight {kind}", {"layout": models.LAYOUT, **about})


def train_gate_networks(folder: Path, effort: float, seed: int, watch: Watch) -> None:
    """Write the VAE's two halves, the cloned controller and the evolved one. `effort` scales every budget."""
    torch.manual_seed(seed)
    count, *steps = (max(round(effort * n), 30) for n in (PICTURES, VAE_STEPS, CLONING_STEPS, GENERATIONS))
    pictures, commands = demonstrations(count, np.random.default_rng([seed, 44]), wander=True)
    flown, flown_commands = demonstrations(count // 2, np.random.default_rng([seed, 53]), wander=False)
    vae = train_vae(pictures, steps[0], watch("Stage 1, the VAE", steps[0]))
    latents, about = in_chunks(vae.encode, pictures), {"trained_on": "generated gate courses", "seed": seed}
    policies = {
        models.CONTROLLER: clone(latents, commands, steps[1], watch("Stage 2, by cloning", steps[1])),
        models.EVOLVED: evolve(
            in_chunks(vae.encode, flown), flown_commands, steps[2], watch("Stage 2, by evolution", steps[2])
        ),
    }
    picture, latent = {"picture": pictures[:1]}, {"latent": latents[:1]}
    save_flight_model(_Method(vae, "encode"), picture, ["latent"], folder, models.GATE_ENCODER, "gate encoder", about)
    save_flight_model(vae, latent, ["picture"], folder, models.GATE_DECODER, "gate decoder", about)
    inputs, outputs = latent | {"state": torch.zeros(1, 2 * MEMORY)}, ["command", "next_state"]
    about["units"] = "(vx, vy, vz, yaw rate) as shares of the top speed and turn rate"
    for name, policy in policies.items():
        save_flight_model(_Method(policy, "step"), inputs, outputs, folder, name, "controller", about)
