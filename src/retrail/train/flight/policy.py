"""Stage 2: an LSTM and a three-layer MLP on [z, h], taught an expert's commands by cloning or by evolution."""

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from retrail.train.flight.vae import LATENT
from retrail.train.trainer import Report, Trainer

MEMORY = 8
POPULATION, PARENTS = 128, 32


class Policy(nn.Module):
    def __init__(self, width: int, outputs: int = 4) -> None:
        super().__init__()
        self.lstm = nn.Linear(LATENT + MEMORY, 4 * MEMORY)  # written out, since torch's own cannot be vmapped
        self.mlp = nn.Sequential(
            nn.Linear(LATENT + MEMORY, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
        )

    def remember(self, latents: Tensor, state: Tensor) -> Tensor:
        """One step of the LSTM. A state is its output h and then its cell."""
        gates = self.lstm(torch.cat([latents, state[..., :MEMORY]], dim=-1))
        admit, keep, show = gates[..., MEMORY:].sigmoid().split(MEMORY, dim=-1)
        cell = keep * state[..., MEMORY:] + admit * gates[..., :MEMORY].tanh()
        return torch.cat([show * cell.tanh(), cell], dim=-1)

    def act(self, latents: Tensor, states: Tensor) -> Tensor:
        return self.mlp(torch.cat([latents, states[..., :MEMORY]], dim=-1))

    def step(self, latents: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The command, and the next state."""
        state = self.remember(latents, state)
        return self.act(latents, state), state

    def forward(self, latents: Tensor) -> Tensor:
        """Commands (time, N, outputs) for sequences of latents, from a blank memory."""
        states = [torch.zeros(latents.shape[1], 2 * MEMORY)]
        for now in latents:
            states.append(self.remember(now, states[-1]))
        return self.act(latents, torch.stack(states[1:]))


def _stretches(latents: Tensor, commands: Tensor, length: int, count: int) -> tuple[Tensor, Tensor]:
    moments = torch.arange(length)[:, None] + torch.randint(len(latents) - length, (count,))
    return latents[moments], commands[moments]


def clone(latents: Tensor, commands: Tensor, steps: int, report: Report) -> Policy:
    """Behaviour cloning, on an expert's flights laid end to end. Returns the policy frozen."""
    policy = Policy(96, commands.shape[1])

    def losses() -> dict[str, Tensor]:
        seen, wanted = _stretches(latents, commands, 10, 64)
        return {"command": (policy(seen) - wanted).abs().mean()}

    Trainer(policy, steps).run(losses, report)
    return policy.requires_grad_(False).eval()


@torch.no_grad()
def evolve(latents: Tensor, commands: Tensor, generations: int, report: Report) -> Policy:
    """Genetic evolution, with no gradients. The fittest are those whose commands are closest to the expert's.

    Each generation's PARENTS are crossed by a mean that favours the fitter, and the result is mutated into the next
    POPULATION, in opposite pairs. The whole population is scored in one batch.
    """
    policy = Policy(32, commands.shape[1]).requires_grad_(False).eval()
    shapes = {name: weight.shape for name, weight in policy.named_parameters()}
    genome = nn.utils.parameters_to_vector(policy.parameters())
    shares = (PARENTS + 0.5) / torch.arange(1, PARENTS + 1)
    shares = shares.log() / shares.log().sum()
    for generation in range(generations):
        mutations = 0.03 * 0.15 ** (generation / generations) * torch.randn(POPULATION // 2, len(genome))
        population = genome + torch.cat([mutations, -mutations])
        genes = population.split([shape.numel() for shape in shapes.values()], dim=1)
        weights = {name: gene.unflatten(1, shape) for (name, shape), gene in zip(shapes.items(), genes, strict=True)}
        seen, wanted = _stretches(latents, commands, 4, 48)
        answers = vmap(lambda own, inputs: functional_call(policy, own, inputs), (0, None))(weights, seen)
        errors = (answers - wanted).abs().mean(dim=(1, 2, 3))
        genome = shares @ population[errors.argsort()[:PARENTS]]
        report(generation + 1, {"command": errors.median().item()})
    nn.utils.vector_to_parameters(genome, policy.parameters())
    return policy
