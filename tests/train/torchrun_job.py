"""Run by test_torchrun.py, alone and under torchrun: one sweep and one small training."""

import json
import os
import sys
from pathlib import Path

import torch

from retrail.bench.sweep import sweep
from retrail.core.ranks import rank
from retrail.train.trainer import Trainer

folder = Path(sys.argv[1])
records = list(sweep(lambda seed: {"square": seed**2, "by": rank()}, range(7), folder / "journal", workers=1))

torch.manual_seed(os.getpid())  # the processes must agree on a start all the same
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.BatchNorm1d(32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
drawn = []


def losses():
    drawn.append(inputs := torch.randn(32, 16))
    return {"error": (model(inputs)[:, 0] - inputs[:, :4].sum(dim=1)).square().mean()}


Trainer(model, 300, rate=2e-2, checkpoint=folder / "checkpoint").run(losses, lambda *_: None)
inputs = torch.randn(500, 16, generator=torch.Generator().manual_seed(0))
error = (model.eval()(inputs)[:, 0] - inputs[:, :4].sum(dim=1)).square().mean().item()
(folder / f"{rank()}.json").write_text(json.dumps({"records": records, "error": error, "drew": drawn[0].sum().item()}))
