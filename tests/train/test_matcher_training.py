from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from footage import run_cli

from retrail import BadInput, Camera
from retrail.route.floor import floor_inputs
from retrail.route.matcher import Matcher, Pairing, default_matcher
from retrail.route.view import Viewer
from retrail.train.matcher import floor_training, training
from retrail.train.matcher.export import floor_graph, matching_graphs, save_matcher
from retrail.train.matcher.floor_clues import floor_clues
from retrail.train.matcher.floor_head import FloorHead
from retrail.train.matcher.network import MatcherNetwork
from retrail.train.matcher.samples import PAIRS, samples
from retrail.train.resnet import ResNet18
from retrail.train.trainer import Clock, Trainer


def test_true_places_show_the_same_colours():
    """Checks the labels against the pictures, by the colour at each cell's centre and at its stated place."""
    right, shifted = [], []
    for sample in islice(samples(np.random.default_rng(0)), 20):
        (first, second), visible = sample["pixels"][list(PAIRS[0])].astype(float), sample["visible"][0]
        column, row = np.rint(sample["places"][0][visible] * 8 + 3.5).astype(int).clip(0, (127, 79)).T
        colours = first[4::8, 4::8].reshape(-1, 3)[visible]
        right.append(np.abs(colours - second[row, column]))
        shifted.append(np.abs(colours - second[row, (column + 6) % 128]))
    assert np.vstack(right).mean() < 0.6 * np.vstack(shifted).mean()


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    class Interrupted(Exception):
        pass

    def fit(checkpoint, stop_at=None):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Conv2d(16, 16, 3), torch.nn.Conv2d(16, 2, 3)).to(
            memory_format=torch.channels_last
        )
        trainer, pictures = Trainer(model, 20, checkpoint=checkpoint), torch.randn(4, 16, 6, 6)

        def report(step, _):
            if step == stop_at:
                trainer._save(checkpoint)
                raise Interrupted

        before = model(pictures).square().mean()
        trainer.run(lambda: {"loss": model(pictures).square().mean()}, report)
        return before, model(pictures).square().mean()

    with pytest.raises(Interrupted):
        fit(tmp_path / "a", stop_at=8)
    (_, resumed), (start, unbroken) = fit(tmp_path / "a"), fit(None)
    assert resumed.item() == pytest.approx(unbroken.item(), rel=1e-4) and unbroken < start / 2
    (tmp_path / "b").write_text("not a checkpoint")
    with pytest.raises(BadInput, match="not a checkpoint"):
        fit(tmp_path / "b")


def test_onnx_runtime_agrees_with_torch(tmp_path):
    torch.manual_seed(0)
    network, viewer = MatcherNetwork().eval(), Viewer(Camera(80, 0.5), 160, 120, 1.4)
    head = FloorHead().eval()
    torch.nn.init.normal_(head.to_endings.weight, std=0.1)
    graphs = [*matching_graphs(network, quantise=False), floor_graph(head, default_matcher())]
    save_matcher(graphs, tmp_path / "m.onnx", {})
    matcher, picture = (
        Matcher(tmp_path / "m.onnx"),
        np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8),
    )
    live = matcher.see(viewer, picture)
    with torch.no_grad():
        encoding = network.encoder(
            *network.stem(torch.from_numpy(live.view.pixels)[None]), torch.from_numpy(viewer.geometry)[None]
        )
    np.testing.assert_allclose(live.cells, encoding.cells[0], atol=1e-3)
    np.testing.assert_allclose(live.depths_m, 0.5 * encoding.depths[0, :, 0].exp(), rtol=1e-3)
    np.testing.assert_allclose(live.ranges_m, 0.5 * encoding.ranges[0, :, 0].exp(), rtol=1e-3)
    np.testing.assert_allclose(live.tilt, encoding.tilts[0, :, 0], atol=1e-4)

    itself = replace(matcher.relate(live, [Pairing(live)])[0], overlap=20, support=100)
    inputs = {name: torch.from_numpy(values) for name, values in floor_inputs(live, itself, itself).items()}
    with torch.no_grad():
        endings = head(floor_clues(*inputs.values()), inputs["geometry"], inputs["estimates"])
    floor = matcher.free_floor(live, itself, itself)
    np.testing.assert_allclose(floor.chances, endings.log_chances[0].exp(), atol=1e-3)
    np.testing.assert_allclose(floor.chances.sum(axis=0), 1, atol=1e-3)
    np.testing.assert_allclose(floor.ranges_m, 0.5 * endings.log_ranges[0].exp(), rtol=1e-2)


def test_the_command_trains_a_matcher_that_loads(tmp_path, capsys, monkeypatch):
    def make_up_weights(resnet):  # so that the test needs no download
        for weight in resnet.parameters():
            weight.add_(0.01 * torch.randn_like(weight))

    monkeypatch.setattr(ResNet18, "load_pretrained", make_up_weights)
    monkeypatch.setattr(training, "REPLAY_SAMPLES", 30)
    monkeypatch.setattr(floor_training, "SAMPLES_PER_STEP", 4)
    code, _, _ = run_cli(capsys, "train", "matcher", "-o", tmp_path / "m.onnx", "--steps", "3")
    matcher, viewer = Matcher(tmp_path / "m.onnx"), Viewer(Camera(80, 0.5), 160, 120, 1.4)
    live = matcher.see(viewer, np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8))
    assert code == 0 and (tmp_path / "m.onnx.checkpoint").exists()
    assert abs(matcher.relate(live, [Pairing(live)])[0].pose[2]) < 0.1


def test_the_clock_counts_waiting_for_data_but_not_using_it(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("retrail.train.trainer.time.monotonic", lambda: now[0])

    def slow():
        for item in range(3):
            now[0] += 1
            yield item

    clock = Clock(training_s=12)
    for _ in clock.awaited(slow()):
        now[0] += 3

    assert clock.share_waited_since(Clock()) == 0.25
