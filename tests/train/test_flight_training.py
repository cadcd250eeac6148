import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from flights import flown, hall, launch
from footage import run_cli
from PIL import Image

from retrail.flight import models
from retrail.flight.view import HEIGHT, WIDTH
from retrail.train.flight import encoders, shelf, training
from retrail.train.flight.policy import clone, evolve
from retrail.train.flight.vae import LATENT
from retrail.train.resnet import ResNet18


@pytest.fixture(autouse=True)
def few_shards(monkeypatch):
    for name in ("SHARDS_ANYWHERE", "SHARDS_REACHED", "SHARDS_CLUTTERED", "SHARDS_BARE", "ADAPTING_SHARDS"):
        monkeypatch.setattr(training, name, 1)


def ignore(*_):
    pass


@pytest.mark.parametrize(("teach", "steps"), [(clone, 60), (evolve, 120)])
def test_cloning_and_evolution_both_learn_an_experts_commands(teach, steps):
    torch.manual_seed(0)
    latents = torch.randn(2000, LATENT)
    commands = 0.5 * latents[:, :2].tanh()
    answers = teach(latents, commands, steps, ignore)(latents[:, None][:200])[:, 0]
    assert (answers - commands[:200]).abs().mean() < 0.6 * commands.abs().mean()


def test_adapting_to_a_scene_changes_stage_3_and_leaves_the_controller_untouched(tmp_path, capsys):
    triangles = hall(3).scene.corners[:, :, :3].reshape(-1, 3)
    trimesh.Trimesh(triangles, np.arange(len(triangles)).reshape(-1, 3)).export(scene := tmp_path / "hall.obj")
    frozen = {name: models.file_of(name).read_bytes() for name in (models.GATE_ENCODER, models.CONTROLLER)}
    command = "train", "flight", "--scene", scene, "--up", "z", "--effort", "0.004", "-o", tmp_path / "own", "--json"
    code, out, _ = run_cli(capsys, *command)
    assert code == 0
    assert [Path(path).name for path in json.loads(out)["models"]] == ["flight-colour.onnx", "flight-depth.onnx"]
    assert frozen == {name: models.file_of(name, tmp_path / "own").read_bytes() for name in frozen}

    view = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH, 4), dtype=np.uint8)
    shipped, adapted = (
        models.read_view(models.opened(models.file_of("colour", folder), "encoder"), view, 1.0)[0]
        for folder in (None, tmp_path / "own")
    )
    assert not np.allclose(shipped, adapted, rtol=0.02)
    drone, pilot = launch(hall(3), pilot={"weights": tmp_path / "own"})
    flown(drone, pilot, 3)
    assert drone.travelled_m > 1 and not drone.touched


@pytest.mark.parametrize("sense", models.SENSES)
def test_the_weights_kept_for_adapting_are_those_of_the_shipped_encoder(sense):
    view = np.random.default_rng(0).integers(100, 156, size=(HEIGHT, WIDTH, 4), dtype=np.uint8)
    network = encoders.kept_network(models.file_of(sense).with_suffix(".safetensors")).eval()
    kept = network(torch.from_numpy(view)[None], torch.ones(1))[0][0].detach().numpy()
    shipped, _ = models.read_view(models.opened(models.file_of(sense), "encoder"), view, 1.0)
    assert np.median(np.abs(kept / shipped - 1)) < 0.01


def test_all_three_stages_and_the_baseline_are_made_and_a_second_run_only_resumes(tmp_path, capsys):
    folder = tmp_path / "new"
    command = "train", "flight", "--effort", "0.0004", "-o", folder
    assert run_cli(capsys, *command, "--part", "gates")[0] == 0
    gates = {path: path.read_bytes() for path in folder.glob("*.onnx")}
    assert len(gates) == 4
    assert run_cli(capsys, *command, "--part", "gates", "--part", "depth", "--part", "regression")[0] == 0
    assert gates == {path: path.read_bytes() for path in gates}
    assert {"flight-depth.onnx", "flight-regression-colour.onnx"} < {path.name for path in folder.iterdir()}

    code, _, err = run_cli(capsys, *command, "--seed", "1")
    assert code == 2 and "other settings" in err
    shutil.rmtree(folder / "work")
    assert run_cli(capsys, *command)[0] == 2 and gates == {path: path.read_bytes() for path in gates}


def test_table_1_is_trained_and_then_flown_by_the_command_that_it_names(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ResNet18, "load_pretrained", ignore)
    monkeypatch.setattr(training, "SHARDS_FOR_TABLE_1", 1)
    monkeypatch.setattr(encoders, "BATCH", 4)
    monkeypatch.chdir(tmp_path)
    code, out, _ = run_cli(capsys, "train", "flight", "--part", "table1", "--effort", "0.0004", "-o", "own")
    assert code == 0
    code, out, _ = run_cli(capsys, *out.split("Next: retrail")[1].split(), "--trials", "1", "--cap", "1", "--json")
    assert code == 0 and json.loads(out)["over_regression"]["table1-cheating"] > 0


def test_a_mirrored_picture_gets_mirrored_distances_and_its_own_label():
    view = np.zeros((1, HEIGHT, WIDTH, 4), np.uint8)
    view[:, :, 0] = (1, 2, 3, 4)
    pictures = {"views": view, "ranges_m": np.arange(6.0).reshape(1, 3, 2), "labels": np.array([[[7], [9]]])}
    batch = shelf.batch_of(pictures, "depth", 2, np.random.default_rng(0))
    assert batch["views"][0, 0, 0].tolist() == batch["views"][1, 0, -1].tolist() == [1, 2, 3, 4]
    assert batch["ranges_m"][:, 0].tolist() == [[0, 1], [1, 0]] and batch["labels"].tolist() == [[7], [9]]


def test_cheating_teaches_a_new_encoder_the_latents_of_any_frozen_one():
    torch.manual_seed(0)
    places = np.arange(10, 90, 5)
    views = np.full((len(places), HEIGHT, WIDTH, 4), (60, 60, 60, 255), np.uint8)
    for view, place in zip(views, places, strict=True):
        view[:, place - 4 : place + 4] = 255

    def imagine(index, mirrored):
        return np.array([WIDTH - places[index] if mirrored else places[index]])

    def encode(picture):
        return (picture / (WIDTH / 2) - 1).astype(np.float32)

    losses, pictures = [], {"views": views, "height_m": np.ones(len(views), np.float32)}
    encoders.cheat(encode, imagine, pictures, 30, lambda _, means: losses.append(means["labels"]))
    last_losses = (np.array(losses[-5:]) - 0.98 * np.array(losses[-6:-1])) / 0.02  # undo the running mean
    assert last_losses.mean() < 0.5 * np.abs(encode(places)).mean()


def test_the_lane_example_writes_its_animation(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "belief.gif"), "--effort", "0.005", "--laps", "1"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "lane_by_cheating.py"), run_name="__main__")
    assert "of 1 unseen tracks" in capsys.readouterr().out
    assert Image.open(tmp_path / "belief.gif").width == 3 * 192
