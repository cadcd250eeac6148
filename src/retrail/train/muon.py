"""Muon, by Keller Jordan and others. Torch's own always works in bfloat16, which many processors only emulate."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, ROUNDS = 0.95, 5
QUINTIC = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised Nesterov momentum of each matrix, scaled so that AdamW's rates suit it."""

    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            if not (state := self.state[matrix]):
                state["momentum_buffer"] = torch.zeros_like(matrix)
            momentum = state["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM)
            update = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM).to(self._dtype))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(update, alpha=-0.2 * math.sqrt(max(matrix.shape)) * group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration, which takes each singular value to about 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    (a, b, c), matrix = QUINTIC, matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
