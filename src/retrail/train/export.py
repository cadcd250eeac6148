"""From torch to a retrail model file."""

import io
import json
import logging
import tempfile
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from retrail.core.files import atomic_path
from retrail.core.models import FORMAT_VERSION, IR_VERSION, METADATA_KEY, OPSET


def to_onnx(
    module: nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], batched: bool = False
) -> onnx.ModelProto:
    """Trace `module` on the example `inputs`. With `batched`, every first axis may have any length."""
    file, axes = io.BytesIO(), {name: {0: "batch"} for name in [*inputs, *outputs]} if batched else None
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # the tracing exporter is deprecated, but the other cannot write so low an opset
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def quantised(
    model: onnx.ModelProto, examples: Iterable[dict[str, np.ndarray]], keep_float: list[str]
) -> onnx.ModelProto:
    """Run convolutions, and the sums between them, in 8 bits, except in nodes whose names hold one of `keep_float`."""
    from onnxruntime import quantization

    class Examples(quantization.CalibrationDataReader):
        remaining = iter(examples)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.remaining, None)

    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, source := Path(folder, "float.onnx"))
            quantization.quantize_static(
                source,
                target := Path(folder, "quantised.onnx"),
                Examples(),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
                nodes_to_exclude=_float_nodes(model, keep_float),
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot overflow on processors without VNNI
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True, "ForceQuantizeNoInputCheck": True},
            )
            return onnx.load(target)
    finally:
        logging.disable(logging.NOTSET)


def _float_nodes(model: onnx.ModelProto, keep_float: list[str]) -> list[str]:
    """Those named, and sums of anything but feature maps."""
    feature_maps, names = set[str](), []
    for node in model.graph.node:
        other_sum = node.op_type == "Add" and not feature_maps.intersection(node.input)
        if other_sum or any(part in node.name for part in keep_float):
            names.append(node.name)
        elif node.op_type in ("Conv", "Relu", "Add", "MaxPool"):
            feature_maps.update(node.output)
    return names


def save_model(model: onnx.ModelProto, path: str | Path, kind: str, about: dict[str, Any]) -> None:
    """`about` holds the model's preprocessing, units and provenance."""
    about = {"kind": kind, "format_version": FORMAT_VERSION, "made_by": f"retrail {version('retrail')}", **about}
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(about)})
    model.ir_version = IR_VERSION
    with atomic_path(path) as draft:
        draft.write_bytes(model.SerializeToString())
