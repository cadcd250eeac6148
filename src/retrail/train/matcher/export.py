"""The matcher as one ONNX file. Its input `task` chooses among the encoder, the pair head and the floor head."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, nn

from retrail.route.matcher import ENCODE, KIND, LAYOUT, OUTPUTS, Matcher
from retrail.train.export import quantised, save_model, to_onnx
from retrail.train.matcher.floor_clues import floor_clues
from retrail.train.matcher.floor_head import FloorHead
from retrail.train.matcher.floor_samples import floor_samples
from retrail.train.matcher.network import MatcherNetwork
from retrail.train.matcher.samples import PAIRS, VIEWS, Sample, samples

CALIBRATION_SAMPLES = 24


class _Encode(nn.Module):
    def __init__(self, network: MatcherNetwork) -> None:
        super().__init__()
        self.stem, self.encoder = network.stem, network.encoder

    def forward(self, pixels: Tensor, geometry: Tensor) -> tuple[Tensor, ...]:
        encoding = self.encoder(*self.stem(pixels), geometry)
        estimates = torch.cat([encoding.depths, encoding.ranges, encoding.tilts], dim=1)
        return encoding.cells, estimates, encoding.signature


class _Pair(nn.Module):
    def __init__(self, network: MatcherNetwork) -> None:
        super().__init__()
        self.head = network.pair_head

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, ...]:
        matches = self.head(first, second)
        where = torch.cat([matches.places, matches.precisions], dim=2).transpose(1, 2)
        return where, matches.found.sigmoid()[:, None], matches.overlap[:, None, None]


class _Floor(nn.Module):
    def __init__(self, head: FloorHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, cells: Tensor, geometry: Tensor, estimates: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        endings = self.head(floor_clues(cells, geometry, estimates, *others), geometry, estimates)
        return (
            endings.log_chances.exp(),
            torch.cat([endings.log_ranges, endings.log_errors]).exp(),
            endings.sunken.sigmoid(),
        )


# Outputs stay in floating point: 8 bits are too coarse for depths and sub-cell places.
_IN_FLOAT = ["to_depths.1", "to_feet.1", "to_tilts", "to_ranges", "whole", "to_matches", "to_overlap"]


@torch.no_grad()
def matching_graphs(network: MatcherNetwork, quantise: bool = True) -> list[onnx.ModelProto]:
    """The encoder and the pair head."""
    encode, views, pairs = _Encode(network).eval(), [], []
    for index, sample in enumerate(islice(samples(np.random.default_rng(0)), 0, CALIBRATION_SAMPLES * 5, 5)):
        cells = encode(torch.from_numpy(sample["pixels"]), torch.from_numpy(sample["geometry"]))[0].numpy()
        views.append({name: sample[name][index % VIEWS][None] for name in ("pixels", "geometry")})
        pairs.append(dict(zip(("firsts", "seconds"), cells[np.array(PAIRS).T], strict=True)))
    return [_graph(encode, views, quantise), _graph(_Pair(network), pairs, quantise, batched=True)]


def floor_graph(head: FloorHead, matcher: Matcher) -> onnx.ModelProto:
    """In floating point: its clues are small differences, which 8 bits lose."""
    inputs, _ = next(floor_samples(np.random.default_rng(0), matcher))
    return _graph(_Floor(head), [inputs], quantise=False)


def save_matcher(graphs: list[onnx.ModelProto], path: Path, about: dict[str, Any]) -> None:
    """Without the floor head's graph, the matcher can only see and relate."""
    save_model(_one_of(graphs), path, KIND, {"layout": LAYOUT, **about})


@torch.no_grad()
def _graph(module: nn.Module, examples: list[Sample], quantise: bool, batched: bool = False) -> onnx.ModelProto:
    model = to_onnx(module, {name: torch.from_numpy(x) for name, x in examples[0].items()}, OUTPUTS, batched)
    return quantised(model, examples, _IN_FLOAT) if quantise else model


def _one_of(models: list[onnx.ModelProto]) -> onnx.ModelProto:
    inputs = {given.name: given for model in models for given in model.graph.input}
    branches = [
        onnx.compose.add_prefix_graph(m.graph, f"{task}/", rename_inputs=False) for task, m in enumerate(models)
    ]
    for branch in branches:
        del branch.input[:]
    chosen = branches[-1]
    for task in reversed(range(len(branches) - 1)):
        names = [name if task == ENCODE else f"{name}{task}" for name in OUTPUTS]
        nodes = [
            helper.make_node("Constant", [], [f"task{task}"], value_int=task),
            helper.make_node("Equal", ["task", f"task{task}"], [f"is{task}"]),
            helper.make_node("If", [f"is{task}"], names, then_branch=branches[task], else_branch=chosen),
        ]
        outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3) for name in names]
        chosen = helper.make_graph(nodes, "matcher", [], outputs)
    chosen.input.extend([helper.make_tensor_value_info("task", onnx.TensorProto.INT64, []), *inputs.values()])
    return helper.make_model(chosen, opset_imports=models[0].opset_import)
