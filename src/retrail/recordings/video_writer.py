"""Writing an MP4 that browsers and phones play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import numpy as np

from retrail.core.errors import BadInput
from retrail.core.files import atomic_path


@contextmanager
def write_video(path: str | Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that takes RGB pictures; the first sets the size. The file appears only on success."""
    rate = Fraction(fps).limit_denominator(1001)
    with atomic_path(path) as draft, draft.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "23"})
        codec, numbers = stream.codec_context, count()

        def add(image: np.ndarray) -> None:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts, frame.time_base = next(numbers), 1 / rate
            if frame.pts == 0:  # 4:2:0 colour needs even sides
                codec.width, codec.height = frame.width + frame.width % 2, frame.height + frame.height % 2
            container.mux(stream.encode(frame))

        yield add
        if next(numbers) == 0:
            raise BadInput(f"There is no picture to write to {path}. Check the source.")
        container.mux(stream.encode(None))
