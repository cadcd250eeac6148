"""A controller as one ONNX file.

One graph both remembers a demonstration and takes a step, so that φ's weights are stored once. The caller gives the
half that it does not need inputs of length one.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from retrail.train.export import save_model, to_onnx
from retrail.train.rpf.features import CHANNELS, COLUMNS, CONTROLLER_KIND, PIXEL_SIZE
from retrail.train.rpf.networks import Controller, PixelPhi

_OUTPUTS = ["first_memory", "first_state", "logits", "next_state"]


class _Whole(nn.Module):
    def __init__(self, network: Controller) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        shown: Tensor,
        poses: Tensor,
        path: Tensor,
        actions: Tensor,
        memory: Tensor,
        state: Tensor,
        views: Tensor,
        previous: Tensor,
    ) -> tuple[Tensor, ...]:
        network = self.network
        first_memory, first_state = network.remember(network.see(shown[None]), poses[None], path[None], actions[None])
        seen = network.observe(views[None], previous.expand(1, views.shape[0]))[:, -1]
        logits, next_state = network.step(memory[None], state[None], seen, previous)
        return first_memory[0], first_state[0], logits[0], next_state[0]


@torch.no_grad()
def export_controller(network: Controller, path: Path, training: dict[str, Any]) -> None:
    pixels = isinstance(network.phi, PixelPhi)
    views = torch.zeros(3, *PIXEL_SIZE, 3, dtype=torch.uint8) if pixels else torch.zeros(3, CHANNELS, COLUMNS)
    shown = {"shown": views, "poses": torch.zeros(3, 3), "path": torch.zeros(3, 3), "actions": torch.zeros(3).long()}
    memory, state = network.remember(network.see(views[None]), *(values[None] for values in [*shown.values()][1:]))
    now = {"memory": memory[0], "state": state[0], "views": views[:2], "previous": torch.zeros(1).long()}
    inputs = {name: values.clone() for name, values in (shown | now).items()}
    model = to_onnx(_Whole(network), inputs, _OUTPUTS, batched=True)
    for put in [*model.graph.input, *model.graph.output]:  # each has a length of its own
        put.type.tensor_type.shape.dim[0].dim_param = f"{put.name}_length"
    _store_in_half_precision(model.graph)
    about = {"design": asdict(network.design), "pixels": pixels, "training": training}
    save_model(model, path, CONTROLLER_KIND, about | {"memory_width": memory.shape[2], "state_width": state.shape[1]})


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and np.prod(weight.dims) > 1000:
            name, values = weight.name, onnx.numpy_helper.to_array(weight)
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
