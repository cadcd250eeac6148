"""The driving example of "Learning by Cheating": a policy that has only seen lanes from above drives by its camera.

    python examples/lane_by_cheating.py belief.gif

It needs the `train` extra, and about two minutes. The three stages are the ones that flight uses, with lanes for gates.
"""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np
import torch

from retrail import Command, Frame, Status, Step
from retrail.cli.animation import save_animation
from retrail.cli.route_pictures import captioned
from retrail.core.geometry import to_body
from retrail.drive import Tick
from retrail.flight.view import Viewer, normalised
from retrail.sim.buildings import TRAINING_SEEDS
from retrail.sim.lane.demonstration import ROBOT
from retrail.sim.lane.tracks import Track
from retrail.sim.lane.trials import Conditions, run_trial
from retrail.sim.render import Eye, Light, render
from retrail.sim.robot import SimRobot
from retrail.train.flight.encoders import cheat
from retrail.train.flight.networks import Regressor
from retrail.train.flight.policy import MEMORY, Policy, clone
from retrail.train.flight.vae import Vae, in_chunks, train_vae

SIDE, PIXELS_PER_M, LOOKAHEAD_M = 32, 26, 0.35
SIZE, PANEL = (160, 120), (192, 192)
VIEWER = Viewer(ROBOT.camera, *SIZE)


def from_above(track: Track, pose: np.ndarray) -> np.ndarray:
    """The simple world: the lane in white, with the robot near the bottom, facing up."""
    ahead, left = to_body(pose, track.centre[::8, :2]).T
    points = 4 * np.column_stack([SIDE / 2 - left * PIXELS_PER_M, SIDE - 3 - ahead * PIXELS_PER_M])
    large = np.zeros((4 * SIDE, 4 * SIDE), np.uint8)
    cv2.polylines(large, [points.astype(np.int32)], True, 255, round(8 * track.half_width_m * PIXELS_PER_M))
    return cv2.resize(large, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def expert_turn(track: Track, pose: np.ndarray) -> float:
    x, y = to_body(pose, track.pose_at(track.locate(pose)[0] + LOOKAHEAD_M)[:2])
    return 2 * ROBOT.speed * y / (x * x + y * y)


def weaving(track: Track, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Poses along a lap that swerves from edge to edge."""
    phases = rng.uniform(0, math.tau, 2) + np.arange(count)[:, None] * rng.uniform(0.2, 0.6, 2)
    swerves = np.sin(phases) * (0.9 * track.half_width_m, 0.5) * rng.uniform(0.3, 1)
    return [track.pose_at(n * track.length_m / count, *swerve) for n, swerve in enumerate(swerves)]


def train(effort: float) -> tuple[Vae, Policy, Regressor]:
    rng, tops, turns, views = np.random.default_rng(0), [], [], []
    for track in map(ROBOT.track, TRAINING_SEEDS[: math.ceil(120 * effort)]):
        for pose in weaving(track, 80, rng):
            tops.append(from_above(track, pose))
            turns.append([expert_turn(track, pose)])
            views.append(VIEWER.colour(render(track.scene, Eye.on(pose, ROBOT.camera), SIZE, Light.random(rng)).colour))
    steps, pictures = math.ceil(1200 * effort), torch.from_numpy(np.array(tops))[:, None]

    def report(step: int, losses: dict[str, float]) -> None:
        if step == steps:
            print("  " + ", ".join(f"{name} loss {loss:.3f}" for name, loss in losses.items()))

    print("Stage 1: a VAE on lanes from above")
    vae = train_vae(pictures, steps, report)
    print("Stage 2: a policy on its latents")
    policy = clone(in_chunks(vae.encode, pictures), torch.tensor(turns, dtype=torch.float32), steps, report)
    print("Stage 3: with both frozen, an encoder from the camera to those latents")
    encoder = cheat(
        encode=lambda top: vae.encode(torch.from_numpy(top.copy())[None, None])[0].numpy(),
        imagine=lambda index, mirrored: tops[index][:, ::-1] if mirrored else tops[index],
        pictures={"views": np.array(views), "height_m": np.full(len(views), ROBOT.camera.height_m, np.float32)},
        steps=steps,
        report=report,
    )
    return vae, policy, encoder


class CheatedDriver:
    def __init__(self, vae: Vae, policy: Policy, encoder: Regressor) -> None:
        self._vae, self._policy, self._encoder, self._state = vae, policy, encoder, torch.zeros(1, 2 * MEMORY)

    @torch.no_grad()
    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        view = torch.from_numpy(normalised(VIEWER.colour(frame.image)).pixels)
        self._latent = self._encoder(view[None], torch.tensor([ROBOT.camera.height_m]))
        turn, self._state = self._policy.step(self._latent, self._state)
        return Step(Command(ROBOT.speed, yaw_rate=turn.item()), Status.DRIVING)

    def mind_picture(self) -> np.ndarray:
        return as_rgb(self._vae(self._latent)[0, 0].numpy())


def as_rgb(top: np.ndarray) -> np.ndarray:
    return cv2.cvtColor((255 * top).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def lap(networks: tuple[Vae, Policy, Regressor], seed: int, film: list[np.ndarray]) -> bool:
    driver, track = CheatedDriver(*networks), ROBOT.track(seed)

    def watch(robot: SimRobot, tick: Tick) -> None:
        if seed < 2 and (not film or round(robot.time_s * 6) % 3 == 0):
            truth = as_rgb(from_above(track, robot.pose))
            panels = (tick.frame.image, "its camera"), (driver.mind_picture(), "what it believes"), (truth, "the truth")
            film.append(np.hstack([captioned(image, caption, PANEL) for image, caption in panels]))

    return run_trial(driver, ROBOT, track, Conditions(rate_hz=6), np.random.default_rng(seed), watch).completed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the GIF to write")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the training")
    parser.add_argument("--laps", type=int, default=10, help="how many unseen tracks to drive")
    arguments = parser.parse_args()
    if arguments.output.exists() or not arguments.output.parent.is_dir():
        parser.error("the output must be a new file in a folder that exists")
    if not (0 < arguments.effort <= 20 and arguments.laps > 0):
        parser.error("--effort must be over 0 and at most 20, and --laps at least 1")
    torch.manual_seed(0)
    networks, film = train(arguments.effort), []
    laps = sum(lap(networks, seed, film) for seed in range(arguments.laps))
    save_animation(arguments.output, film, [100] * len(film))
    print(f"Lapped {laps} of {arguments.laps} unseen tracks within the lane. Wrote {arguments.output}.")


if __name__ == "__main__":
    main()
