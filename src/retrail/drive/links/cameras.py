"""Live cameras. Each yields RGB pictures with their times of capture on the monotonic clock, until it fails."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np

from retrail.core.errors import BadInput
from retrail.drive.guards import DelayMeter

Pictures = Generator[tuple[np.ndarray, float], None, None]

WIDTH, HEIGHT = 640, 480  # asked of a local camera; the pilots need no more
STREAM_SCHEMES = ("rtsp://", "rtsps://", "http://", "https://", "udp://", "tcp://", "srt://")
STREAM_TIMEOUT_S = 3.0
_TIMED_FORMATS = {"rtsp", "rtp", "mpegts", "flv"}  # for the others, FFmpeg makes times up
_LOW_DELAY = {"rtsp_flags": "prefer_tcp", "flags": "low_delay", "analyzeduration": "100000", "fpsprobesize": "0"}


def camera_source(source: str | int) -> Callable[[], Pictures]:
    """How to open a USB camera's number or device, a stream's URL, `gst:PIPELINE` or `picamera2`."""
    source = str(source)
    if source.isdecimal() or source.startswith("/dev/"):
        return partial(_usb, int(source) if source.isdecimal() else source)
    if source.startswith(STREAM_SCHEMES):
        return partial(_stream, source)
    if source.startswith("gst:"):
        if shutil.which("gst-launch-1.0") is None:
            raise BadInput("GStreamer is missing. Run: sudo apt install gstreamer1.0-{tools,plugins-good}")
        return partial(_gstreamer, source.removeprefix("gst:"))
    if source == "picamera2":
        if find_spec("picamera2") is None:
            raise BadInput(
                "Picamera2 cannot be imported. Run `sudo apt install python3-picamera2`, and make retrail's "
                "environment with --system-site-packages."
            )
        return _picamera2
    raise BadInput(
        f"{without_passwords(source)!r} is not a live camera. Give a USB camera's number (0) or device (/dev/video0), "
        "a stream (rtsp://…, http://…), gst:PIPELINE or picamera2."
    )


def without_passwords(text: str) -> str:
    """A camera's URL often holds its login, and messages go into logs and onto the status topic."""
    return re.sub(r"(://)\S*@|(?i:((?:pass\w*|pwd?|token)=))[^\s&]*", r"\1\2…", text)


def _usb(device: int | str) -> Pictures:
    capture = cv2.VideoCapture(device)
    try:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, WIDTH)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, HEIGHT)
        while capture.grab():
            taken_at, (decoded, image) = time.monotonic(), capture.retrieve()
            if decoded:
                yield cv2.cvtColor(image, cv2.COLOR_BGR2RGB), taken_at
        raise OSError("it is missing, in use, or closed to this user (who must be in the group `video`)")
    finally:
        capture.release()


def _stream(url: str) -> Pictures:
    import av

    from retrail.recordings.video import MAX_VIDEO_PIXELS

    largest = {"max_pixels": str(2 * MAX_VIDEO_PIXELS)}  # for a size that changes midway; FFmpeg counts its padding
    with av.open(url, options=_LOW_DELAY | largest, timeout=STREAM_TIMEOUT_S) as container:
        if container.duration:
            raise OSError("it is a recording, not a live stream")
        meter, timed = DelayMeter(), container.format.name in _TIMED_FORMATS
        scaler = av.video.reformatter.VideoReformatter()
        stream = container.streams.video[0]
        codec = stream.codec_context
        if codec.width * codec.height > MAX_VIDEO_PIXELS:
            raise OverflowError(f"its pictures are {codec.width}x{codec.height}, past the limit of 8K")
        codec.options = dict(largest)
        for picture in container.decode(stream):
            now = time.monotonic()
            delay_s = meter.delay_s(picture.time, now) if timed and picture.time is not None else 0.0
            yield scaler.reformat(picture, format="rgb24").to_ndarray(), now - delay_s


def _gstreamer(pipeline: str) -> Pictures:
    """Through gst-launch, since OpenCV's wheels lack GStreamer. Camera plug-ins chatter on standard output."""
    ours, theirs = os.pipe()
    sink = f"! queue leaky=downstream max-size-buffers=1 ! videoconvert ! y4menc ! fdsink sync=false fd={theirs}"
    command = ["gst-launch-1.0", "-q", *shlex.split(pipeline), *sink.split()]
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(command, stdout=said, stderr=said, pass_fds=[theirs], start_new_session=True)
        os.close(theirs)
        try:
            with suppress(OSError, ValueError, EOFError):  # GStreamer's own words say more
                yield from _stream(f"pipe:{ours}")
            said.seek(0)
            raise OSError(" ".join(said.read(300).decode(errors="replace").split()) or "the pipeline ended")
        finally:
            process.kill()
            process.wait()
            os.close(ours)


def _picamera2() -> Pictures:
    from picamera2 import Picamera2

    with Picamera2() as camera:
        # libcamera names formats by word order, so BGR888 has red in the first byte.
        main = {"size": (WIDTH, HEIGHT), "format": "BGR888"}
        camera.configure(camera.create_video_configuration(main=main, queue=False))
        camera.start()
        while True:
            yield camera.capture_array(), time.monotonic()
