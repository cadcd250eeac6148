"""What `retrail demo lane` does: a demonstration, a model, and laps that start half off the track."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from retrail.cli import options
from retrail.cli.route_pictures import BAD, GOOD, captioned
from retrail.core.errors import BadInput
from retrail.core.pilot import Status
from retrail.drive import Tick
from retrail.lane.pilot import LanePilot
from retrail.recordings.video_writer import write_video
from retrail.sim.lane.demonstration import ROBOT, Demonstration
from retrail.sim.lane.trials import Conditions, Run, run_trial
from retrail.sim.render import Eye, render
from retrail.sim.robot import SimRobot
from retrail.train.lane.training import train_lane
from retrail.train.lane.verdict import findings

_VIEW, _MAP = (320, 240), (240, 240)
_SHOWN_EVERY_S, _PLAYED_FASTER = 2 / 15, 3
_LEGS = [
    ("recovery from half off the track", Conditions(half_off=True)),
    ("recovery from half off the track", Conditions(half_off=True)),
    ("lap under new light", Conditions()),
    ("lap at twice the speed, 150 ms late", Conditions(haste=2, rate_hz=15, delay_s=0.15)),
]


def run_demo(seed: int, folder: Path) -> bool:
    """Whether every leg was completed."""
    try:
        folder.mkdir()
    except OSError as error:
        raise BadInput(f"Cannot make {folder}: {error.strerror}. Run the demo in another folder.") from error
    model, report, video = folder / "lane.onnx", folder / "lane.report.png", folder / "laps.mp4"
    options.tell("Watching two minutes of centre-lane driving, and learning from it. That takes about a minute.")
    about = train_lane([Demonstration(ROBOT, [seed], 120)], model, report=report, watch=options.progress)
    options.show("\n".join(findings(about)))
    film, completed = _Film(seed), True
    for name, run in film.legs(model):
        options.show(f"{name}: {'done' if run.completed else 'FAILED'} in {run.seconds:.0f} s")
        completed &= run.completed
    with write_video(video, _PLAYED_FASTER / _SHOWN_EVERY_S) as add:
        for picture in film.pictures:
            add(picture)
    options.show(f"Wrote {model}, {report} and {video}.")
    options.show(f"Next: retrail lane drive {model} --link 'sim:?track={seed}'")
    return completed


class _Film:
    def __init__(self, seed: int) -> None:
        self._track, self._rng = ROBOT.track(seed), np.random.default_rng([seed, 23])
        self._eye = Eye(0, 0, 2.9, math.pi / 2, math.pi / 2, fov_deg=84)
        self._map = render(self._track.scene, self._eye, _MAP).colour
        self.pictures: list[np.ndarray] = []

    def legs(self, model: Path) -> Iterator[tuple[str, Run]]:
        for self._name, conditions in _LEGS:
            self._trail: list[np.ndarray] = []
            self._shown_s = -math.inf
            pilot = LanePilot(model, ROBOT.vehicle, ROBOT.speed * conditions.haste)
            yield self._name, run_trial(pilot, ROBOT, self._track, conditions, self._rng, self._film)

    def _film(self, robot: SimRobot, tick: Tick) -> None:
        x, y, depth = self._eye.projection(*_MAP) @ (np.array([*robot.pose[:2], 0]) - self._eye.position)
        self._trail.append(np.rint([x / depth, y / depth]).astype(np.int32))
        if tick.step is None or robot.time_s - self._shown_s < _SHOWN_EVERY_S - 0.01:
            return
        self._shown_s, colour = robot.time_s, GOOD if tick.step.status is Status.DRIVING else BAD
        above, view = self._map.copy(), captioned(tick.frame.image, self._name, _VIEW)
        cv2.polylines(above, [np.array(self._trail)], False, (255, 150, 30), 2, cv2.LINE_AA)
        cv2.circle(above, self._trail[-1].tolist(), 5, colour, -1, cv2.LINE_AA)
        foot, lean = np.array([_VIEW[0] // 2, len(view) - 8]), tick.command.yaw_rate
        tip = foot - np.rint(60 * np.array([math.sin(lean), math.cos(lean)])).astype(int)
        cv2.arrowedLine(view, foot.tolist(), tip.tolist(), colour, 3, cv2.LINE_AA, tipLength=0.3)
        self.pictures.append(np.hstack([view, captioned(above, f"{tick.step.status}, {robot.time_s:.0f} s", _MAP)]))
