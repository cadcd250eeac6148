"""Small recordings for tests, in which each picture shows its own number."""

from fractions import Fraction

import av
import numpy as np

from retrail.cli import main


def numbered(number, width=64, height=48):
    """Red along the top, blue along the bottom left, and a grey that spells `number` (0 to 59) in the middle."""
    image = np.full((height, width, 3), 8 + 4 * number, np.uint8)
    image[: height // 6] = (255, 0, 0)
    image[-height // 6 :, : width // 2] = (0, 0, 255)
    return image


def number_of(image):
    height, width = image.shape[:2]
    return round((image[height * 2 // 5 : height * 3 // 5, width * 2 // 5 : width * 3 // 5].mean() - 8) / 4)


def encode_video(path, images, times_ms=None, codec="libx264", pixels="yuv420p", container=None, **settings):
    """`images` may be RGB arrays or PyAV frames. `settings` are attributes of the codec."""
    frames = [av.VideoFrame.from_ndarray(i, format="rgb24") if isinstance(i, np.ndarray) else i for i in images]
    with av.open(str(path), "w", options=container or {}) as file:
        stream = file.add_stream(codec, 10, options={"crf": "8"} if codec == "libx264" else {"qmax": "2"})
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = frames[0].width, frames[0].height, pixels
        if times_ms:
            coder.time_base = Fraction(1, 1000)
        for name, value in settings.items():
            setattr(coder, name, value)
        for place, frame in enumerate(frames):
            frame.pts, frame.time_base = times_ms[place] if times_ms else 100 * place, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def run_cli(capsys, *arguments):
    """The exit code, standard output and standard error of one `retrail` command."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as end:
        return end.code, *capsys.readouterr()
    raise AssertionError("main did not exit")
