"""Train Stable-Baselines3's PPO to keep to a lane: pip install stable-baselines3, then run this."""

import argparse

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import retrail.sim.envs  # noqa: F401 (registers the environments)


def lane() -> gymnasium.Env:
    """One track, under changing light, seen small enough for a plain perceptron."""
    return gymnasium.make("retrail/Lane-v0", size=(24, 16), worlds=1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=40_000)
steps = parser.parse_args().steps

agent = PPO("MlpPolicy", make_vec_env(lane, n_envs=4, seed=0), n_steps=256, batch_size=128, gamma=0.95, seed=0)
for moment in ("Before", "After"):
    reward, _ = evaluate_policy(agent, make_vec_env(lane, seed=100), n_eval_episodes=5)
    print(f"{moment} training: {reward:.0f} a run. A lap along the centre line earns about 350.")
    if moment == "Before":
        agent.learn(steps)
