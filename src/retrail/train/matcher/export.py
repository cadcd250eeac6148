"""The matcher as one ONNX file. Its input `pairing` chooses between the encoder and the pair head."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, nn

from retrail.route.matcher import KIND, LAYOUT, OUTPUTS
from retrail.train.export import quantised, save_model, to_onnx
from retrail.train.matcher.network import MatcherNetwork
from retrail.train.matcher.samples import PAIRS, samples

CALIBRATION_SAMPLES = 24


class _Encode(nn.Module):
    def __init__(self, network: MatcherNetwork) -> None:
        super().__init__()
        self.stem, self.encoder = network.stem, network.encoder

    def forward(self, pixels: Tensor, geometry: Tensor) -> tuple[Tensor, ...]:
        fine, coarse = self.stem(pixels)
        encoding = self.encoder(fine, coarse, geometry)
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


@torch.no_grad()
def export_matcher(network: MatcherNetwork, path: Path, about: dict[str, Any], quantise: bool = True) -> None:
    encode, pair = _Encode(network).eval(), _Pair(network).eval()
    views, pairs = [], []
    for index, sample in enumerate(islice(samples(np.random.default_rng(0)), 0, CALIBRATION_SAMPLES * 5, 5)):
        inputs = {name: sample[name][index % 8][None] for name in ("pixels", "geometry")}
        cells = encode(torch.from_numpy(sample["pixels"]), torch.from_numpy(sample["geometry"]))[0].numpy()
        first, second = np.array(PAIRS).T
        views.append(inputs)
        pairs.append({"first": cells[first], "second": cells[second]})

    graphs = []
    for module, examples, floats in ((encode, views, _FLOAT_IN_ENCODER), (pair, pairs, _FLOAT_IN_PAIR)):
        model = to_onnx(module, {name: torch.from_numpy(x) for name, x in examples[0].items()}, OUTPUTS, module is pair)
        graphs.append(quantised(model, examples, floats) if quantise else model)
    save_model(_either(*graphs), path, KIND, {"layout": LAYOUT, **about})


# Outputs stay in floating point: 8 bits are too coarse for depths and sub-cell places.
_FLOAT_IN_ENCODER = ["to_depths.1", "to_feet.1", "to_tilts", "to_ranges", "whole"]
_FLOAT_IN_PAIR = ["to_matches", "to_overlap"]


def _either(encoder: onnx.ModelProto, pair_head: onnx.ModelProto) -> onnx.ModelProto:
    inputs = [helper.make_tensor_value_info("pairing", onnx.TensorProto.BOOL, [])]
    branches = {}
    for name, model in (("else_branch", encoder), ("then_branch", pair_head)):
        inputs += model.graph.input
        branch = onnx.compose.add_prefix_graph(model.graph, name, rename_inputs=False)
        del branch.input[:]
        branches[name] = branch
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3) for name in OUTPUTS]
    graph = helper.make_graph([helper.make_node("If", ["pairing"], OUTPUTS, **branches)], "matcher", inputs, outputs)
    return helper.make_model(graph, opset_imports=encoder.opset_import)
