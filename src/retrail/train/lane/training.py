"""From driving logs to a lane model and its report."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.lane.model import INPUT, KIND, OUTPUT, LaneModel, prepared
from retrail.recordings import Recording
from retrail.train.export import save_model, to_onnx
from retrail.train.lane.examples import Examples, Watch, common_unit
from retrail.train.lane.recipes import Check, Paper, Recipe, Recovering

_CHECKS, _MATURE_FROM = 10, 0.65
_CHECKED_FRAMES, _CHUNK = 600, 100


@dataclass(frozen=True)
class Settings:
    """With None, `camera` is whatever the first log states, and `steps` is chosen from the logs' length."""

    paper: bool = False
    grey: bool = False
    camera: Camera | None = None
    start_from: Path | None = None
    steps: int | None = None
    seed: int = 0


def _unwatched(items: Iterable[Any], description: str, total: int | None) -> Iterable[Any]:
    return items


def train_lane(
    logs: Sequence[Recording],
    output: Path,
    settings: Settings | None = None,
    report: Path | None = None,
    watch: Watch = _unwatched,
    before_training: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Write the model, and return what it says of itself. `before_training` is called once the logs have been read."""
    settings, started_s = settings or Settings(), time.monotonic()
    earlier = _earlier_model(settings, logs)
    rng = np.random.default_rng(settings.seed)
    torch.manual_seed(settings.seed)
    with closing(Examples(logs, (Paper if settings.paper else Recovering).SIZES[0], watch)) as examples:
        before_training()
        camera = settings.camera or logs[0].camera
        recipe = Paper(examples, settings.grey, rng) if settings.paper else Recovering(examples, camera, rng)
        if earlier and settings.start_from:
            _take_weights(recipe, settings.start_from)
            recipe.about["turn_scale"] = earlier.about["turn_scale"]
        steps = settings.steps or recipe.usual_steps
        finishing, ticks = int(recipe.FINISHING_SHARE * steps), iter(watch(range(steps), "Training", steps))
        checks = _fit(recipe, examples, steps - finishing, ticks)
        answers, turns = _turns_at(recipe, examples, examples.held_out), examples.rows["turn"]
        recipe.finish(finishing, lambda _: next(ticks))
        next(ticks, None)
        about = {
            **recipe.about,
            "turn_unit": str(examples.unit),
            "sizes": recipe.SIZES,
            "colour_order": "RGB",
            "logs": [log.path.resolve().name for log in logs],
            "continued_from": settings.start_from and settings.start_from.name,
            "samples": len(np.unique(examples.training)),
            "held_out_samples": len(examples.held_out),
            "steps": steps,
            "held_out_error": _error(answers, turns[examples.held_out]),
            "constant_error": _error(turns[examples.training].mean(), turns[examples.held_out]),
            "training_s": round(time.monotonic() - started_s, 1),
        }
        example = torch.zeros((1, *recipe.SIZES[-1][::-1], 3), dtype=torch.uint8)
        save_model(to_onnx(recipe.network, {INPUT: example}, [OUTPUT]), output, KIND, about)
        if report:
            from retrail.train.lane.report import write_report

            write_report(report, output.name, about, recipe, examples, checks, answers)
    return about


def _earlier_model(settings: Settings, logs: Sequence[Recording]) -> LaneModel | None:
    if settings.grey and not settings.paper:
        raise BadInput("--grey belongs to the paper's recipe. Add --recipe paper, or leave it out.")
    if settings.start_from is None:
        return None
    earlier = LaneModel(settings.start_from)
    if earlier.unit is not (unit := common_unit(logs)):
        raise BadInput(f"{settings.start_from} has turns in {earlier.unit}, but the logs in {unit}. Leave out --from.")
    if (earlier.about.get("recipe") == "paper", earlier.about.get("grey", False)) != (settings.paper, settings.grey):
        raise BadInput(f"{settings.start_from} was made by another recipe. Use the same --recipe and --grey as then.")
    return earlier


def _take_weights(recipe: Recipe, path: Path) -> None:
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    for name, weight in recipe.network.named_parameters():
        if name not in stored or stored[name].shape != weight.shape:
            raise BadInput(f"{path} holds another network than this retrail trains. Leave out --from.")
        weight.data.copy_(torch.tensor(stored[name]))


def _fit(recipe: Recipe, examples: Examples, steps: int, ticks: Iterator[Any]) -> list[Check]:
    """Train, and leave the network as it was at its best check."""
    checks: list[Check] = []
    best: dict[str, torch.Tensor] = {}
    parts = [places[:: 1 + len(places) // _CHECKED_FRAMES] for places in (examples.training, examples.held_out)]

    def after_step(step: int) -> None:
        next(ticks)
        if step * _CHECKS // steps > (step - 1) * _CHECKS // steps:
            errors = [_error(_turns_at(recipe, examples, part), examples.rows["turn"][part]) for part in parts]
            checks.append(Check(step, errors[0], errors[1], recipe.recovery_error()))
            # An early checkpoint that scores well on a few stretches has yet to learn to recover, or to be lost.
            mature = [check for check in checks if check.step > _MATURE_FROM * steps]
            if mature and checks[-1] is min(mature, key=lambda check: check.score):
                best.update(copy.deepcopy(recipe.network.state_dict()))

    recipe.fit(steps, after_step)
    recipe.network.load_state_dict(best)
    return checks


def _turns_at(recipe: Recipe, examples: Examples, places: np.ndarray) -> np.ndarray:
    """The network's turns for the logged pictures, in the log's unit."""
    turns = np.empty(len(places))  # keeping each chunk's small tensor would pin the large ones' memory around it
    for start in range(0, len(places), _CHUNK):
        pictures = [prepared(picture, recipe.SIZES) for picture in examples.pictures(places[start : start + _CHUNK])]
        with torch.no_grad():
            turns[start : start + _CHUNK] = recipe.network(torch.from_numpy(np.array(pictures)))[:, 0].numpy()
    return np.clip(turns * recipe.about["turn_scale"], -recipe.about["largest_turn"], recipe.about["largest_turn"])


def _error(turns: np.ndarray | float, taught: np.ndarray) -> float:
    return float(np.sqrt(np.mean((turns - taught) ** 2)))
