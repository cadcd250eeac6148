"""The equations against cases worked by hand, and the way from training to a model that drives."""

import json
import math

import numpy as np
import pytest
import torch
from footage import run_cli

from retrail.bench.paper.learned import LearnedPolicy, picture_size_of
from retrail.core.geometry import between
from retrail.route.matcher import SHIPPED as MATCHER
from retrail.sim.buildings import building
from retrail.sim.four_actions import FORWARD, LEFT, STAY
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import PICTURE_SIZE, Conditions, draw_trial
from retrail.train.rpf import networks
from retrail.train.rpf.designs import DESIGNS, Budget
from retrail.train.rpf.episodes import batch_of, driven_route
from retrail.train.rpf.export import export_controller
from retrail.train.rpf.features import ENCODER_FILE, RANGES, SHIPPED, Encoder
from retrail.train.rpf.freezing import freeze_encoder
from retrail.train.rpf.odometry import reckoned
from retrail.train.rpf.training import Course, train
from retrail.train.trainer import Trainer

E = math.e


@pytest.fixture(scope="module")
def trial():
    scene = building(1_000_002)
    return draw_trial(scene, Roadmap(scene.plan), Conditions(), seed=1, screened=False)


@pytest.fixture(scope="module")
def route(trial):
    return driven_route(trial, PICTURE_SIZE, Encoder(SHIPPED / ENCODER_FILE), [None] * 4, np.random.default_rng(0))


def test_attention_is_not_normalised_and_counts_from_one():
    memory = torch.tensor([[[1.0], [10.0], [100.0]]] * 2)
    read = networks.attend(memory, torch.tensor([[1.0], [2.5]]))
    assert read[:, 0].tolist() == pytest.approx([1 + 10 / E + 100 / E**2, E**-1.5 + 110 * E**-0.5])


def test_the_loss_sums_the_good_actions_probabilities_and_skips_padding():
    logits = torch.tensor([[0.1, 0.2, 0.3, 0.4]] * 3).log() + 7
    good = torch.tensor([[0, 0, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0]]).bool()
    assert networks.imitation_loss(logits, good).item() == pytest.approx(-(math.log(0.7) + math.log(0.2)) / 2, 1e-5)


@pytest.mark.parametrize(
    ("name", "increment"),
    [("rpf", 1.6), ("rpf-constant-increment", 1), ("rpf-wide-increment", 4), ("rpf-unbounded-increment", 2)],
)
@torch.no_grad()
def test_the_pointer_starts_at_one_and_moves_by_the_increment(name, increment):
    network, poses = networks.controller(DESIGNS[name]), torch.zeros(1, 3, 3)
    network.to_increment.bias.fill_(math.log(2))  # its tanh is 0.6
    memory, state = network.remember(torch.ones(1, 3, networks.FEATURES), poses, poses, torch.ones(1, 3).long())
    assert state[0, : networks.HIDDEN + 1].tolist() == [0] * networks.HIDDEN + [1]
    for _ in range(2):
        _, state = network.step(memory, state, torch.ones(1, networks.FEATURES), torch.tensor([FORWARD]))
    assert state[0, networks.HIDDEN].item() == pytest.approx(1 + 2 * increment)


def test_a_relative_pose():
    facing_north, picture = torch.tensor([[[1, 1, math.pi / 2]]]), torch.tensor([[[-2, 5, math.pi]]])
    assert networks.relative_poses(picture, facing_north).ravel().tolist() == pytest.approx([4, 3, 5, 0, 1], abs=1e-6)


@torch.no_grad()
def test_synthesis_is_a_weighted_sum_of_each_pictures_contribution():
    torch.manual_seed(0)
    omega, features, poses, path = (
        networks.Synthesis(),
        torch.randn(3, networks.FEATURES),
        torch.randn(3, 3),
        torch.randn(2, 3),
    )
    for place, synthesised in zip(path, omega(features[None], poses[None], path[None])[0], strict=True):
        total, weights = 0, 0
        for feature, (x, y, yaw) in zip(features, between(place, poses).tolist(), strict=True):
            delta = torch.tensor([x, y, math.hypot(x, y), math.cos(yaw), math.sin(yaw)])
            hidden = (omega.from_features(feature) + omega.from_pose(delta)).relu()
            weight = math.exp(omega.to_weight(hidden).item() - math.hypot(x, y))
            total, weights = total + weight * omega.to_contribution(hidden), weights + weight
        torch.testing.assert_close(synthesised, total / weights, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("name", "minds"), [("rpf", True), ("rpf-no-memory", False)])
def test_only_visual_memory_minds_the_pictures(name, minds):
    network, rest = networks.controller(DESIGNS[name]), (*torch.zeros(2, 1, 3, 3), torch.ones(1, 3).long())
    first, second = (network.remember(torch.randn(1, 3, networks.FEATURES), *rest)[0] for _ in range(2))
    assert torch.equal(first, second) != minds


def test_reckoning_veers_before_it_steps():
    poses = reckoned(torch.tensor([[1.0, 2, 0]] * 3), torch.tensor([STAY, FORWARD, LEFT]), torch.tensor([0.0, 1, -1]))
    expected = [(1, 2, 0), (1 + 0.4 * math.cos(0.1), 2 + 0.4 * math.sin(0.1), 0.1), (1, 2, math.pi / 6 - 0.1)]
    np.testing.assert_allclose(poses, expected, atol=1e-6)


def test_mirrored_episodes_stay_consistent(route):
    batch = batch_of([route], 16, np.random.default_rng(0))
    turns = torch.tensor([0, 0, math.pi / 6, -math.pi / 6])[batch["actions"][:, :-1]]
    torch.testing.assert_close(batch["path"][..., 2].diff().sin(), turns.sin(), atol=1e-4, rtol=0)
    assert len(batch["path"].unique(dim=0)) == 4  # there and back, each with its mirror image
    first_seen, first_shown = batch["views"][:, 0, :RANGES], batch["along"][:, 0, :RANGES]
    assert (first_seen - first_shown).abs().mean() < 0.1 < (first_seen - batch["opposed"][:, 0, :RANGES]).abs().mean()


@pytest.mark.parametrize("name", ["rpf", "rpf-synthesis-odometry", "rpf-no-recurrence", "gru", "nearest-neighbour"])
def test_it_learns_and_its_model_file_acts_as_it_does(name, trial, route, tmp_path):
    torch.manual_seed(0)
    network, batch = networks.controller(DESIGNS[name]), batch_of([route], 2, np.random.default_rng(0))
    before = network.losses(batch)["imitation"].item()
    Trainer(network, 8, rate=0.01).run(lambda: network.losses(batch), lambda *_: None)
    assert network.losses(batch)["imitation"].item() < 0.9 * before

    export_controller(network, tmp_path / "model.onnx", {})
    (tmp_path / ENCODER_FILE).write_bytes((SHIPPED / ENCODER_FILE).read_bytes())
    shown, encoder = trial.demonstration(), Encoder(SHIPPED / ENCODER_FILE)
    policy, views = (
        LearnedPolicy(tmp_path / "model.onnx", shown),
        torch.tensor(np.array([[*map(encoder, shown.pictures)]])),
    )
    path, previous = torch.tensor(shown.path[None]).float(), [STAY]
    memory, state = network.remember(network.see(views), path, path, torch.tensor(shown.actions[None]))
    for step in range(6):
        seen = network.observe(views[:, : step + 1], torch.tensor([previous]))[:, -1]
        logits, state = network.step(memory, state, seen, torch.tensor(previous[-1:]))
        np.testing.assert_allclose(policy.logits(shown.pictures[step]), logits[0].detach(), atol=0.03)
        policy.previous = step % 3 + 1
        previous.append(policy.previous)


def test_the_pixel_phi_is_the_papers_and_learns_and_reaches_the_model_file(tmp_path):
    torch.manual_seed(0)
    network = networks.controller(DESIGNS["rpf"], pixels=True)
    layers = [layer for layer in network.phi.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert [layer.out_channels for layer in layers] == [32, 64, 128, 256, 512]
    pictures, actions = torch.randint(256, (1, 2, 224, 224, 3), dtype=torch.uint8), torch.ones(1, 1).long()
    pictures[0, 0, :, :112] = pictures[0, 1, :, 112:] = 0  # only the dark side tells these two episodes apart
    batch = {"along": pictures[:, :1], "actions": actions, "previous": actions, "path": torch.zeros(1, 1, 3)}
    batch = {name: torch.cat([values] * 2) for name, values in batch.items()}
    batch |= {"views": pictures.transpose(0, 1), "good": torch.eye(4).bool()[2:, None]}
    Trainer(network, 24, rate=3e-3).run(lambda: network.losses(batch), lambda *_: None)
    assert network.losses(batch)["imitation"].item() < 0.6  # blind, the best is log 2
    assert all(layer.weight.grad.abs().sum() > 0 for layer in layers)
    export_controller(network, tmp_path / "rpf.onnx", {})
    assert picture_size_of(tmp_path / "rpf.onnx") == (224, 224)


def test_an_encoder_frozen_from_the_matcher_sees_the_floors_ranges(trial, tmp_path):
    freeze_encoder(MATCHER, tmp_path / "encoder.onnx")
    bearings = np.radians(40 - (np.arange(48) + 0.5) * 80 / 48)
    true_m = [trial.shown_in.plan.ranges(pose[:2], pose[2] + bearings, 10) for pose in trial.path]
    for encoder in (Encoder(tmp_path / "encoder.onnx"), Encoder(SHIPPED / ENCODER_FILE)):
        seen = [encoder(picture)[:RANGES].T.ravel() for picture in trial.demonstration().pictures]
        assert np.corrcoef(np.ravel(seen), np.log(true_m).ravel())[0, 1] > 0.7


def test_training_resumes_and_its_models_are_scored(tmp_path, capsys):
    def interrupt(step, figures):
        if figures.get("routes") == 1:
            raise KeyboardInterrupt

    course, progress = Course(("rpf",), Budget(2, 3, 2), None, 0, SHIPPED / ENCODER_FILE), tmp_path / "progress" / "rpf"
    with pytest.raises(KeyboardInterrupt):
        train(course, progress, interrupt)
    first = (progress / "route-00000000.npz").stat().st_ino
    command = ["train", "rpf", "-o", tmp_path, "--method", "rpf", "--routes", 2, "--batch", 2, "--json", "--updates"]
    code, _, said = run_cli(capsys, *command, 4)
    assert code == 2 and "other settings" in said
    code, printed, _ = run_cli(capsys, *command, 3)
    assert code == 0 and json.loads(printed)["methods"] == ["rpf"]
    assert (progress / "route-00000000.npz").stat().st_ino == first
    assert "--force" in run_cli(capsys, *command, 3)[2]
    _, printed, _ = run_cli(capsys, "bench", "paper", "--method", "rpf", "--trials", 1, "--models", tmp_path, "--json")
    assert json.loads(printed)["model"] == str(tmp_path / "rpf.onnx")
