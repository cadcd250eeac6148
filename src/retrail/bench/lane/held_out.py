"""Splitting a log into a part that every contender trains on and a part on which all are scored."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from retrail.core.frame import Frame
from retrail.recordings import Recording, Sample
from retrail.recordings.export import export

_BLOCKS = 25


class _Part(Recording):
    kind = "part of a log"

    def __init__(self, whole: Recording, chosen: np.ndarray) -> None:
        super().__init__(whole.path, whole.options)
        self._whole, self._chosen, self.turn_unit, self.camera = whole, chosen, whole.turn_unit, whole.camera

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return False

    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        return (sample.frame for sample in self._samples(longest_px))

    def _samples(self, longest_px: int | None) -> Iterator[Sample]:
        gaps = np.cumsum(~self._chosen)
        for place, sample in enumerate(self._whole.samples(longest_px)):
            if self._chosen[place]:
                yield sample._replace(stretch=sample.stretch + int(gaps[place]))


def split_log(log: Recording, folder: Path, whole_runs: bool) -> None:
    """Write `folder`/train and `folder`/test. Held out is every fourth run, or else every fifth of 25 equal blocks."""
    stretches = np.array([sample.stretch for sample in log.samples(32)])
    held = stretches % 4 == 2 if whole_runs else np.arange(len(stretches)) * _BLOCKS // len(stretches) % 5 == 2
    folder.mkdir(parents=True, exist_ok=True)
    for name, chosen in (("test", held), ("train", ~held)):
        if not (folder / name).exists():
            export(_Part(log, chosen), folder / name)
