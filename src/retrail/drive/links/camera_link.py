"""The base of links whose pictures come straight from a camera."""

import threading
from collections.abc import Callable
from contextlib import closing

import numpy as np

from retrail.core.frame import Frame
from retrail.drive.link import Link
from retrail.drive.links.cameras import Pictures, camera_source, without_passwords
from retrail.drive.links.newest import Newest

RETRY_S = 1.0


class CameraLink(Link):
    """Subclass it and write `send`. A thread drains the camera, and opens it again whenever it fails.

    `source` is a USB camera's number or device, a stream's URL, `gst:PIPELINE`, `picamera2`, or a generator function
    that yields (RGB or RGBA picture, time.monotonic() at capture).
    """

    def __init__(self, source: str | int | Callable[[], Pictures]) -> None:
        self._open = source if callable(source) else camera_source(source)
        self._name = getattr(source, "__name__", source)
        self._newest: Newest[tuple[np.ndarray, float]] = Newest()
        self._failure = "it has sent nothing"
        self._closed = threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def observe(self, timeout_s: float) -> Frame | None:
        if (taken := self._newest.take(timeout_s)) is None:
            return None
        image, time_s = taken
        has_alpha = np.shape(image)[2:] == (4,)
        return Frame(np.ascontiguousarray(image[..., :3]) if has_alpha else image, time_s)

    def why_no_frames(self) -> str:
        return without_passwords(f"Camera {self._name} cannot be read: {self._failure}. Check its name and cable.")

    def close(self) -> None:
        self._closed.set()
        self._reader.join(1.0)

    def _read(self) -> None:
        while not self._closed.is_set():
            try:
                with closing(self._open()) as pictures:
                    for taken in pictures:
                        self._newest.put(taken)
                        self._failure = "it has stopped sending"
                        if self._closed.is_set():
                            return
            except Exception as error:  # every camera library has errors of its own
                self._failure = getattr(error, "strerror", None) or str(error)
            self._closed.wait(RETRY_S)
