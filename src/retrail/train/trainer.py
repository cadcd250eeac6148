"""The one training loop: optimiser, schedule, mixed precision and resumable checkpoints."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from retrail.core.errors import BadInput
from retrail.core.files import atomic_path
from retrail.core.ranks import rank, rank_count, rank_on_machine
from retrail.train.distributed import average, copy_from_first
from retrail.train.muon import Muon

Losses = dict[str, torch.Tensor]
Report = Callable[[int, dict[str, float]], None]
CHECKPOINT_EVERY_S = 60
SMALLEST_MATRIX = 16
Item = TypeVar("Item")


@dataclass
class Clock:
    """The seconds that this process's trainers have run, and how many of them they waited for data."""

    training_s: float = 0.0
    waiting_s: float = 0.0

    def awaited(self, items: Iterable[Item]) -> Iterator[Item]:
        asked_at = time.monotonic()
        for item in items:
            self.waiting_s += time.monotonic() - asked_at
            yield item
            asked_at = time.monotonic()

    def share_waited_since(self, earlier: "Clock") -> float:
        return (self.waiting_s - earlier.waiting_s) / max(self.training_s - earlier.training_s, 1e-9)


CLOCK = Clock()


def best_device() -> torch.device:
    return torch.device(f"cuda:{rank_on_machine() % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is many times slower than float32."""
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """The far tails of a softmax otherwise take the CPU's slow path. The caller's own arithmetic is left as it was."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Trainer:
    """Muon for hidden weight matrices and AdamW for the rest.

    The rate warms up, holds, and falls to nothing over the last `decay_share` of the steps, so a run that has not yet
    reached its decay can be resumed with more of them. A `checkpoint` that exists is resumed.

    Under `torchrun`, every process draws its own batch and all make the same update, from the mean gradient.
    """

    def __init__(
        self, model: nn.Module, steps: int, rate: float = 3e-3, checkpoint: Path | None = None, decay_share: float = 0.6
    ) -> None:
        self.model, self.steps, self.rate, self.checkpoint, self.decay_share = (
            model,
            steps,
            rate,
            checkpoint,
            decay_share,
        )
        self.step = 0
        self._trained = [weight for weight in model.parameters() if weight.requires_grad]
        hidden = [w for w in self._trained if w.ndim > 1 and min(w.shape[:2]) >= SMALLEST_MATRIX]
        self._matrices = {weight: _as_matrix(weight.detach()) for weight in hidden}
        rest = [weight for weight in self._trained if weight not in self._matrices]
        self._optimisers = [
            Muon(self._matrices.values(), rate, weight_decay=0.05, dtype=fastest_dtype(self._trained[0].device)),
            torch.optim.AdamW(rest, rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
        ]
        if checkpoint is not None and checkpoint.exists():
            self._resume(checkpoint)
        if rank_count() > 1:
            self._agree_on_start()

    def _agree_on_start(self) -> None:
        steps = torch.tensor([self.step, self.step**2], dtype=torch.float64, device=self._trained[0].device)
        average([steps])
        if steps[1] - steps[0] ** 2 > 1e-3:
            raise BadInput(f"The machines have different checkpoints at {self.checkpoint}. Copy one to all of them.")
        copy_from_first(list(self.model.state_dict().values()))
        torch.manual_seed(int(torch.randint(2**31, ())) + rank())

    @_flushing_denormals()
    def run(self, losses_of_next_batch: Callable[[], Losses], report: Report) -> None:
        """Minimise the sum of the losses. `report` gets the step and their running means after each update."""
        saved_at, means = time.monotonic(), dict[str, float]()
        while self.step < self.steps:
            started = time.monotonic()
            losses = losses_of_next_batch()
            values = torch.stack(list(losses.values()))
            self._update(values.sum())
            self.step += 1
            for name, value in zip(losses, values.tolist(), strict=True):
                means[name] = 0.98 * means.get(name, value) + 0.02 * value
            CLOCK.training_s += time.monotonic() - started
            if self.checkpoint and (self.step == self.steps or self._save_is_due(saved_at)):
                self._save(self.checkpoint)
                saved_at = time.monotonic()
            report(self.step, means)

    def _save_is_due(self, saved_at: float) -> bool:
        due = time.monotonic() - saved_at > CHECKPOINT_EVERY_S
        if rank_count() == 1:
            return due
        vote = torch.tensor([float(due)], device=self._trained[0].device)
        copy_from_first([vote])  # so that every machine's checkpoint is of the same step
        return bool(vote)

    def _update(self, loss: torch.Tensor) -> None:
        self.model.zero_grad()
        loss.backward()
        if rank_count() > 1:
            for weight in self._trained:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            statistics = [values for name, values in self.model.named_buffers() if ".running_" in name]
            average([weight.grad for weight in self._trained if weight.grad is not None] + statistics)
        if not nn.utils.clip_grad_norm_(self._trained, 5.0).isfinite():
            return
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        warming = (self.step + 1) / min(100, self.steps / 10)
        decaying = (self.steps - self.step) / (self.decay_share * self.steps)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * min(warming, 1.0, decaying)
            optimiser.step()

    def _save(self, path: Path) -> None:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for which, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{which}/{index}/{name}": value for name, value in state.items()}
        with atomic_path(path) as draft:
            save_file({name: value.contiguous() for name, value in tensors.items()}, draft, {"step": str(self.step)})

    def _resume(self, path: Path) -> None:
        self.step = load_checkpoint(self.model, path)
        tensors = load_file(path)
        for which, optimiser in enumerate(self._optimisers):
            weights = optimiser.param_groups[0]["params"]
            states: dict[int, dict[str, torch.Tensor]] = {}
            for key, value in tensors.items():
                if key.startswith(f"{which}/"):
                    _, index, name = key.split("/")
                    weight = weights[int(index)]  # fused updates need the state laid out as the weight is
                    laid_out = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
                    states.setdefault(int(index), {})[name] = laid_out
            optimiser.load_state_dict({**optimiser.state_dict(), "state": states})


def load_checkpoint(model: nn.Module, path: Path) -> int:
    """Put a checkpoint's weights into `model`, and return its step."""
    try:
        with safe_open(path, "pt") as file:
            model.load_state_dict({name: file.get_tensor(f"model/{name}") for name in model.state_dict()})
            return int(json.loads(file.metadata()["step"]))
    except (SafetensorError, RuntimeError, KeyError, TypeError) as error:
        raise BadInput(f"{path} is not a checkpoint of this model ({error}). Move it away to start afresh.") from error


def _as_matrix(weight: torch.Tensor) -> torch.Tensor:
    """A 2-D view that shares the weight's memory, whether or not its channels come last."""
    return (weight if weight.is_contiguous() else weight.movedim(1, -1)).view(len(weight), -1)
