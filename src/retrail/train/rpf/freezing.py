"""Making the frozen encoder from a route matcher."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.utils import Extractor
from torch import Tensor, nn

from retrail.core.models import one_thread_session
from retrail.route import view
from retrail.route.matcher import OUTPUTS, Matcher
from retrail.sim.buildings import TRAINING_SEEDS, building
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import CAMERA, PICTURE_SIZE, Conditions, draw_trial
from retrail.train.export import save_model, to_onnx
from retrail.train.rpf.features import COLUMNS, DEPTHS, ENCODER_KIND, LOOKS, RANGES, View

SAMPLED_BUILDINGS = 16


class _Grid(nn.Module):
    """The matcher's ranges, depths and column signatures, made compact and of about unit size."""

    def __init__(self, signatures: Tensor) -> None:
        super().__init__()
        self.mean = signatures.mean(dim=0)
        _, spreads, directions = torch.linalg.svd(signatures - self.mean, full_matrices=False)
        self.projection = directions[:LOOKS].T / spreads[:LOOKS].sqrt()

    def forward(self, estimates: Tensor, signature: Tensor) -> Tensor:
        cells, logs = view.ROWS * COLUMNS, estimates[0, :, 0]
        ranges = logs[cells : cells + RANGES * COLUMNS].reshape(COLUMNS, RANGES).T
        depths = logs[:cells].reshape(DEPTHS, -1, COLUMNS).mean(dim=1)
        looks = nn.functional.normalize((signature[0] - self.mean) @ self.projection, dim=1).T
        return torch.cat([1.5 * (ranges - 1.2), 1.5 * (depths - 1.2), LOOKS**0.5 * looks])


def freeze_encoder(matcher: Path, path: Path) -> None:
    """Write the encoder of `matcher`, fixed to the protocol's camera."""
    Matcher(matcher)  # refuses any other file
    viewer = view.Viewer(CAMERA, *PICTURE_SIZE, view.natural_span(CAMERA, *PICTURE_SIZE))
    bearings, slopes = viewer.angles(*((np.arange(n) + 0.5) / view.CELL - 0.5 for n in (view.WIDTH, view.HEIGHT)))
    angles = {"bearings": bearings.tolist(), "slopes": slopes.tolist()}
    encoder, look = _encoder_of(onnx.load(matcher), viewer.geometry), View(**angles)
    session, outputs = one_thread_session(encoder.SerializeToString()), []
    for seed in TRAINING_SEEDS[:SAMPLED_BUILDINGS]:
        scene = building(seed)
        trial = draw_trial(scene, Roadmap(scene.plan), Conditions(), seed, screened=False)
        outputs += [session.run(None, {"pixels": look(image)[None]}) for image in trial.pictures_at(trial.path[::2])]
    estimates, signatures = (torch.from_numpy(np.concatenate(output)) for output in zip(*outputs, strict=True))
    grid = to_onnx(_Grid(signatures.flatten(0, 1)), {"estimates": estimates[:1], "looks": signatures[:1]}, ["features"])
    grid.ir_version = encoder.ir_version
    joints = [(output.name, put.name) for output, put in zip(encoder.graph.output, grid.graph.input, strict=True)]
    about = {"view": angles, "frozen_from": "the route matcher's encoder", "camera": CAMERA.to_dict()}
    save_model(onnx.compose.merge_models(encoder, grid, joints), path, ENCODER_KIND, about)


def _encoder_of(matcher: onnx.ModelProto, geometry: np.ndarray) -> onnx.ModelProto:
    """The branch that takes `pixels` to the estimates and the signature."""
    branches = [attribute.g for node in matcher.graph.node for attribute in node.attribute]
    branch = next(graph for graph in branches if any("geometry" in node.input for node in graph.node))
    branch.input.extend(put for put in matcher.graph.input if put.name == "pixels")
    branch.initializer.append(onnx.numpy_helper.from_array(geometry[None], "geometry"))
    whole = onnx.helper.make_model(branch, opset_imports=matcher.opset_import, ir_version=matcher.ir_version)
    return Extractor(whole).extract_model(["pixels"], [output.name for output in branch.output[1 : len(OUTPUTS)]])
