"""Writing a demo's animation."""

from pathlib import Path

import numpy as np
from PIL import Image

from retrail.core.files import atomic_path


def save_animation(path: Path, pictures: list[np.ndarray], durations_ms: list[int]) -> None:
    """A looping GIF, with one palette throughout so that it does not flicker."""
    palette = Image.fromarray(np.vstack(pictures[::8])).quantize(127, Image.Quantize.FASTOCTREE)
    first, *rest = (Image.fromarray(p).quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    with atomic_path(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=durations_ms, loop=0)
