"""Lane models for tests."""

import json

import onnx


def relabelled(model, path, **changes):
    network = onnx.load(model)
    network.metadata_props[0].value = json.dumps(json.loads(network.metadata_props[0].value) | changes)
    onnx.save(network, path)
    return path
