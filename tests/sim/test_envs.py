import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import retrail.sim.envs  # noqa: F401
from retrail import BadInput

NAMES = ["retrail/Route-v0", "retrail/Lane-v0", "retrail/Gates-v0"]
SMALL = {"size": (32, 24), "worlds": 2}


def play(env, choose, seed=0):
    _, info = env.reset(seed=seed)
    total, ended, cut_off = 0.0, False, False
    while not (ended or cut_off):
        _, reward, ended, cut_off, info = env.step(choose(info))
        total += reward
    return total, ended, info


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", NAMES)
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(name, **SMALL).unwrapped)


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_is_its_members_side_by_side(name):
    batch, single = gymnasium.make_vec(name, 2, **SMALL), gymnasium.make(name, **SMALL)
    batch.reset(seed=5), single.reset(seed=6), batch.action_space.seed(0)
    actions = batch.action_space.sample()
    (pictures, rewards, *_), (picture, reward, *_) = batch.step(actions), single.step(actions[1])
    if isinstance(picture, dict):
        pictures, picture = pictures["image"], picture["image"]
    assert np.array_equal(pictures[1], picture) and not np.array_equal(pictures[0], picture)
    assert rewards[1] == pytest.approx(reward)


def test_a_batch_runs_in_spawned_processes():
    settings = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    batch = gymnasium.make_vec("retrail.sim.envs:retrail/Gates-v0", 1, **settings, **SMALL)
    try:
        assert batch.reset(seed=0)[0].std() > 10
    finally:
        batch.close()


@pytest.mark.parametrize("home", [False, True])
def test_good_actions_finish_a_route_and_turning_runs_out_of_time(home):
    env = gymnasium.make(NAMES[0], home=home, **SMALL)
    total, ended, info = play(env, lambda info: info["good_actions"].argmax())
    assert ended and info["success"] and total > 11
    assert play(env, lambda _: 2)[:2] == (0, False)


def test_steering_to_the_centre_line_laps_and_a_held_stick_leaves_to_its_side():
    env, offsets = gymnasium.make(NAMES[1], **SMALL), []

    def steer(info):
        offsets.append(info.get("offset"))
        now, before = offsets[-1] or 0, offsets[-2] if len(offsets) > 2 else offsets[-1] or 0
        return [-1.2 * now - 12 * (now - before)]

    assert play(env, steer)[2]["success"]
    _, ended, info = play(env, lambda _: [0.6])
    assert ended and not info["success"] and info["offset"] > 1


def test_the_expert_passes_every_gate_and_a_dive_crashes():
    env = gymnasium.make(NAMES[2], **SMALL)
    assert play(env, lambda info: info["expert"])[2]["gates"] == 12
    _, ended, info = play(env, lambda _: [0, 0, -1, 0])
    assert ended and info["gates"] == 0


def test_bad_settings_and_actions_are_refused():
    with pytest.raises(BadInput, match="train, tuning, test"):
        gymnasium.make(NAMES[1], split="validation")
    for odd in ({"size": 64}, {"size": (64.0, 48.0)}, {"worlds": 1.5}, {"steps": 30.0}):
        with pytest.raises(BadInput, match="whole number"):
            gymnasium.make(NAMES[0], **odd)
    for name, action in zip(NAMES, (4, [np.nan], [0, 0]), strict=True):
        (env := gymnasium.make(name, **SMALL).unwrapped).reset(seed=0)
        with pytest.raises(BadInput, match="The action is"):
            env.step(action)


def test_the_example_trains_an_outside_agent():
    pytest.importorskip("stable_baselines3")
    example = Path(__file__).parents[2] / "examples" / "train_ppo_on_lane.py"
    run = subprocess.run([sys.executable, example, "--steps", "1"], capture_output=True, text=True, timeout=280)
    assert re.fullmatch(r"Before training: \d+ .*\nAfter training: \d+ .*\n", run.stdout), run.stderr
