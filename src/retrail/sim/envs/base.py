"""What the environments share: a camera, and worlds from the seeds that are meant for their purpose."""

from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from retrail.core.errors import BadInput, require_within
from retrail.sim.buildings import SEEDS_PER_ATLAS, TEST_SEEDS, TRAINING_SEEDS, TUNING_SEEDS

SPLITS = {"train": TRAINING_SEEDS, "tuning": TUNING_SEEDS, "test": TEST_SEEDS}

Info = dict[str, Any]


class CameraEnv(gymnasium.Env):
    """`size` is (width, height). Episodes take place in the first `worlds` worlds of `split`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 (as Gymnasium declares it)

    def __init__(
        self,
        size: tuple[int, int] = (64, 48),
        split: str = "train",
        worlds: int = 1000,
        render_mode: str | None = None,
    ) -> None:
        if split not in SPLITS:
            raise BadInput(f"There is no split {split!r}. Choose from: {', '.join(SPLITS)}.")
        if render_mode not in (None, "rgb_array"):
            raise BadInput(f"There is no render mode {render_mode!r}. Choose rgb_array, or none.")
        if np.shape(size) != (2,) or not all(isinstance(number, Integral) for number in (*size, worlds)):
            raise BadInput(
                f"size is {size!r} and worlds is {worlds!r}. Give whole numbers, with size as (width, height)."
            )
        for side in size:
            require_within("A side of the picture", side, 16, 2048, "Give size as (width, height) in pixels.")
        require_within("worlds", worlds, 1, len(SPLITS[split]), "Give how many different worlds to meet.")
        self.size, self.render_mode, self._seeds = (size[0], size[1]), render_mode, SPLITS[split][:worlds]
        self.picture_space = spaces.Box(0, 255, (size[1], size[0], 3), np.uint8)
        self._picture = np.zeros(self.picture_space.shape, np.uint8)
        self._neighbours: list[int] = []

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        if (
            seed is not None or not self._neighbours
        ):  # worlds that share textures come in turn, as those are slow to make
            first = self.np_random.integers(len(self._seeds)) // SEEDS_PER_ATLAS * SEEDS_PER_ATLAS
            self._neighbours = self.np_random.permutation(self._seeds[first : first + SEEDS_PER_ATLAS]).tolist()
        return self._begin(self._neighbours.pop(), int(self.np_random.integers(1 << 30)))

    def _begin(self, world: int, seed: int) -> tuple[Any, Info]:
        raise NotImplementedError

    def _show(self, picture: np.ndarray) -> np.ndarray:
        self._picture = picture
        return picture.copy()

    def render(self) -> Any:
        return self._picture.copy() if self.render_mode else None


def sticks(action: Any, count: int) -> list[float]:
    """An action as `count` numbers, held between -1 and 1."""
    values = np.asarray(action, float).ravel()
    if len(values) != count or not np.isfinite(values).all():
        raise BadInput(f"The action is {action!r}. Give {count} finite numbers from -1 to 1.")
    return values.clip(-1, 1).tolist()
