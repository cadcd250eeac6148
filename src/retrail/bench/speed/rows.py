"""The rows of `retrail bench speed`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from retrail.bench.route.speed import step_figures
from retrail.bench.speed import commands, rendering, training
from retrail.bench.speed.inputs import Inputs
from retrail.bench.statistics import Figure


@dataclass(frozen=True)
class Row:
    figures: Callable[[Inputs], dict[str, Figure]]
    extra: str | None = None

    @property
    def modules(self) -> tuple[str, ...]:
        return {"train": ("torch", "onnx"), "peers": ("mujoco", "pybullet"), None: ()}[self.extra]


ROWS = {
    "start": Row(commands.start_figures),
    "video": Row(partial(commands.video_figures, from_phone=True)),
    "video-compact": Row(partial(commands.video_figures, from_phone=False)),
    "commands": Row(commands.command_figures),
    "lane": Row(commands.lane_figures, "train"),
    "python": Row(commands.entry_point_figures),
    "step": Row(lambda _: step_figures(seed=0), "train"),
    "render": Row(rendering.generated_figures, "peers"),
    "render-house": Row(rendering.house_figures, "peers"),
    "training": Row(training.training_figures, "train"),
    "scale": Row(training.scale_figures, "train"),
}
NEED_THE_HOUSE = {"render-house"}
