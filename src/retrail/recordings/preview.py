"""A sheet of pictures, evenly spread over a sequence of unknown length."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from retrail.core.errors import BadInput
from retrail.core.files import atomic_path
from retrail.core.pictures import resize

SUFFIXES = (".png", ".jpg", ".jpeg")
_TILES, _COLUMNS, _TILE_PX, _CAPTION_PX, _MARGIN_PX = 12, 4, 320, 24, 4


class Preview:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise BadInput(f"A preview is a picture, but {path.name} does not end in .png or .jpg. Choose such a name.")
        self.path = path
        self._kept: list[tuple[np.ndarray, str]] = []
        self._last: tuple[np.ndarray, str] | None = None
        self._offered, self._every = 0, 1

    @staticmethod
    def worth_offering(count: int) -> list[int]:
        """Which of `count` pictures a sheet shows."""
        return [round(place) for place in np.linspace(0, count - 1, min(_TILES, count))]

    def offer(self, image: np.ndarray, caption: str) -> None:
        self._last = image, caption
        if self._offered % self._every == 0:
            self._kept.append(self._last)
        self._offered += 1
        if len(self._kept) > 8 * _TILES:
            self._kept, self._every = self._kept[::2], 2 * self._every

    def save(self) -> None:
        if self._last is None:
            raise BadInput("There is no picture to preview. Leave out --preview to see what the file does hold.")
        kept = self._kept if self._kept[-1] is self._last else [*self._kept, self._last]
        chosen = [kept[place] for place in self.worth_offering(len(kept))]
        shape = np.array(chosen[0][0].shape[:2])
        height, width = (shape * _TILE_PX / shape.max()).round().astype(int).tolist()
        tiles = [_tile(resize(image, width, height), caption) for image, caption in chosen]
        columns = min(_COLUMNS, len(tiles))
        tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % columns)
        sheet = np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
        with atomic_path(self.path) as draft:
            Image.fromarray(sheet).save(draft)


def _tile(image: np.ndarray, caption: str) -> np.ndarray:
    tile = np.pad(image, ((_MARGIN_PX, _CAPTION_PX), (_MARGIN_PX, _MARGIN_PX), (0, 0)), constant_values=255)
    cv2.putText(tile, caption, (_MARGIN_PX, len(tile) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    return tile
