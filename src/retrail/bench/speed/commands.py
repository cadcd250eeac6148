"""How long commands and entry points take, each in a new process. A command's time includes start-up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from retrail.bench.speed import entry_points
from retrail.bench.speed.inputs import DRONE, LANE_S, PHONE, SIZES, TRACK, VIDEO_HZ, WALK_M, Inputs
from retrail.bench.speed.processes import RETRAIL, Run, run
from retrail.bench.statistics import Figure, bootstrapped
from retrail.recordings import open_recording

REPEATS = 3
DECODE = "import av, sys\nfor _ in av.open(sys.argv[1]).decode(video=0): pass"
FIRST_COMMAND = """
import sys
from retrail import Frame, Route, RoutePilot, Vehicle
route = Route.load(sys.argv[1])
pilot = RoutePilot(route, route.camera, Vehicle())
assert any(pilot.step(Frame(route.key_frames[0].image, tick / 10)).command.vx for tick in range(50))
"""
Words = tuple[object, ...]


def start_figures(inputs: Inputs) -> dict[str, Figure]:
    """`retrail --help`, and from nothing to a pilot's first command."""
    figures = _taken("help", [run(*RETRAIL, "--help") for _ in range(REPEATS)])
    for name, route in (("100m", inputs.kilometres(0.1)), ("1km", inputs.kilometres(1))):
        figures |= _taken(f"first_command_{name}", [run("-c", FIRST_COMMAND, route) for _ in range(REPEATS)])
    return figures


def video_figures(inputs: Inputs, from_phone: bool) -> dict[str, Figure]:
    figures = dict[str, Figure]()
    for size, times in SIZES.items():
        figures |= _on_video(inputs, size, WALK_M * times, from_phone, max(REPEATS // times, 1))
    return figures


def brief_figures(inputs: Inputs, walk_m: float) -> dict[str, Figure]:
    """Start-up and one compact video, under the names that `retrail bench commands` has always given them."""
    start, video = start_figures(inputs), _on_video(inputs, "walk", walk_m, False, 1)
    figures = {"help_s": start["help_s"], "1km_first_command_s": start["first_command_1km_s"]}
    figures |= {name: video[f"teach_walk_{name}"] for name in ("frames", "mbit_per_s", "decode_s")}
    for command, measure in product(("teach", "locate"), ("s", "over_decode")):
        figures[f"{command}_{measure}"] = video[f"{command}_walk_{measure}"]
    return figures


def _on_video(inputs: Inputs, size: str, walk_m: float, from_phone: bool, repeats: int) -> dict[str, Figure]:
    """`teach` on one walk and `locate` on another, each in turn with decoding its video and nothing more."""
    figures, route = {}, inputs.scratch / "walk.route"
    first, second = (inputs.walk(walk_m, again, from_phone) for again in (False, True))
    for video, words in (
        (first, ("teach", first, "-o", route, "--fov", PHONE.fov_deg, "--height", PHONE.height_m, "--force")),
        (second, ("locate", route, second, "--json")),
    ):
        name, frames = f"{words[0]}_{size}", open_recording(video).count or 0
        turns = [(run("-c", DECODE, video), run(*RETRAIL, *words)) for _ in range(repeats)]
        decodes, ours = zip(*turns, strict=True)
        figures[f"{name}_frames"] = bootstrapped([frames])
        figures[f"{name}_mbit_per_s"] = bootstrapped([video.stat().st_size * 8e-6 * VIDEO_HZ / frames])
        figures |= _taken(f"{name}_decode", decodes) | _taken(name, ours)
        figures[f"{name}_over_decode"] = bootstrapped([own.cpu_s / peer.cpu_s for peer, own in turns], np.median)
    return figures


def command_figures(inputs: Inputs) -> dict[str, Figure]:
    def commands(times: int) -> dict[str, Words]:
        link, drive, route = ("--link", inputs.link(times)), inputs.drive(times), inputs.route(times)
        return {
            "record": ("record", *link, "--until-still", 1, "-o", inputs.scratch / f"{times}.mcap"),
            "info": ("info", drive),
            "export": ("export", drive, "-o", inputs.scratch / f"exported-{times}"),
            "teach": ("teach", drive, "-o", inputs.scratch / f"{times}.route"),
            "mark": ("mark", inputs.scratch / f"{times}.route", "door=1s"),
            "locate": ("locate", route, drive, "--json"),
            "repeat": ("repeat", route, *link),
            "home": ("home", route, *link),
            "fly": ("fly", "--link", DRONE, "--timeout", LANE_S * times),
        }

    run(*RETRAIL, "fly", "--link", DRONE, "--timeout", 1)  # Numba compiles on the first run after an install
    return _each(commands) | _taken("demo", [run(*RETRAIL, "demo", "-o", inputs.scratch / "demo.gif")])


def lane_figures(inputs: Inputs) -> dict[str, Figure]:
    """Training takes a fixed number of steps, so that its growth is that of reading the log and fitting the camera."""

    def commands(times: int) -> dict[str, Words]:
        log, model = inputs.lane_log(times), inputs.lane_model()
        return {
            "train": ("lane", "train", log, "--steps", 200, "-o", inputs.scratch / f"lane-{times}.onnx"),
            "predict": ("lane", "predict", model, log, "--json"),
            "drive": ("lane", "drive", model, "--link", TRACK, "--timeout", LANE_S * times),
        }

    figures = _each(commands)
    for size, times in SIZES.items():
        figures |= _called("LanePilot.step", size, inputs.lane_log(times), inputs.lane_model())
    return figures


def entry_point_figures(inputs: Inputs) -> dict[str, Figure]:
    figures = {
        f"{size}_frames": bootstrapped([open_recording(inputs.drive(n)).count or 0]) for size, n in SIZES.items()
    }
    for name, (size, times) in product(entry_points.ON_A_DRIVE, SIZES.items()):
        figures |= _called(name, size, inputs.drive(times), inputs.route(times))
    return figures


def _called(name: str, size: str, log: Path, file: Path) -> dict[str, Figure]:
    done = run("-m", entry_points.__name__, name, log, file)
    return _taken(f"{name}_{size}", [replace(done, cpu_s=done.json)])


def _each(commands: Callable[[int], Mapping[str, Words]]) -> dict[str, Figure]:
    """A run that ends at its timeout has not arrived, so `NAME_SIZE_exit` says how each ended."""
    sized, figures = {size: commands(times) for size, times in SIZES.items()}, dict[str, Figure]()
    for name in sized["small"]:
        for size in SIZES:
            done = run(*RETRAIL, *sized[size][name], codes=(0, 1))
            figures |= _taken(f"{name}_{size}", [done])
            if done.code:
                figures[f"{name}_{size}_exit"] = bootstrapped([done.code])
    return figures


def _taken(name: str, runs: Sequence[Run]) -> dict[str, Figure]:
    return {
        f"{name}_s": bootstrapped([done.cpu_s for done in runs], np.median),
        f"{name}_mb": bootstrapped([done.peak_mb for done in runs], np.median),
    }
