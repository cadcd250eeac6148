import shutil
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import av
import cv2
import numpy as np
import pytest
from drive.rigs import eventually

from retrail import BadInput
from retrail.bench.link_network import free_port
from retrail.drive import CameraLink, wait_for_camera
from retrail.drive.links.cameras import camera_source, without_passwords

RED = np.full((48, 64, 3), (255, 0, 0), np.uint8)
needs_gstreamer = pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="needs GStreamer")


class Watcher(CameraLink):
    def send(self, command):
        raise AssertionError


def test_a_stalled_h264_stream_shows_as_delay_rather_than_as_fresh_pictures():
    stall, done = threading.Event(), threading.Event()

    def broadcast():
        with suppress(OSError), listener.accept()[0] as viewer, av.open(viewer.makefile("wb", 0), "w", "mpegts") as out:
            video = out.add_stream("libx264", 20, {"tune": "zerolatency", "g": "5"}, width=64, height=48)
            while not done.wait(0.05):
                if stall.is_set():
                    time.sleep(1.2)
                    stall.clear()
                out.mux(video.encode(av.VideoFrame.from_ndarray(RED, "rgb24")))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (sender := threading.Thread(target=broadcast)).start()
        with Watcher(f"tcp://127.0.0.1:{listener.getsockname()[1]}") as link:
            try:
                np.testing.assert_allclose(wait_for_camera(link, 20).image, RED, atol=6)
                stall.set()
                eventually(lambda: not stall.is_set(), lambda: link.observe(0.05))
                times = [wait_for_camera(link, 20).time_s for _ in range(5)]
                assert link.now() - times[-1] > 0.9 and times == sorted(times)
            finally:
                done.set()
                sender.join()


def test_a_camera_that_wakes_late_is_opened_again():
    attempts = []

    def sleepy():
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError("not yet")
        while True:
            time.sleep(0.01)
            yield RED, time.monotonic()

    with Watcher(sleepy) as link:
        assert wait_for_camera(link, 20).image is RED
    assert len(attempts) == 2


def test_a_cameras_fourth_channel_is_dropped():
    def with_alpha():
        yield np.dstack([RED, RED[..., 0]]), time.monotonic()

    with Watcher(with_alpha) as link:
        np.testing.assert_array_equal(wait_for_camera(link, 20).image, RED)


@needs_gstreamer
def test_a_camera_of_too_many_pixels_is_refused(monkeypatch):
    monkeypatch.setattr("retrail.recordings.video.MAX_VIDEO_PIXELS", 64 * 47)
    with Watcher("gst:videotestsrc is-live=true ! video/x-raw,width=64,height=48") as link:
        eventually(lambda: "64x48, past the limit" in link.why_no_frames())


def test_a_streams_password_stays_out_of_messages():
    with Watcher(f"rtsp://admin:hun@ter2@127.0.0.1:{free_port()}/live?pwd=hunter3") as link:
        cause = eventually(lambda: "refused" in link.why_no_frames() and link.why_no_frames())
    assert "127.0.0.1" in cause and "ter" not in cause
    assert without_passwords("gst:rtspsrc location=rtsp://cam/1 user-pw=hunter2 ! x").count("hunter") == 0


def test_a_video_file_is_not_a_live_camera():
    with pytest.raises(BadInput, match="not a live camera"):
        camera_source("walk.mp4")


@needs_gstreamer
def test_gstreamer_gives_pictures_or_its_own_complaint():
    with Watcher("gst:videotestsrc is-live=true pattern=red ! video/x-raw,width=64,height=48") as link:
        np.testing.assert_allclose(wait_for_camera(link, 20).image, RED, atol=6)
    with Watcher("gst:nosuchsrc") as link:
        eventually(lambda: 'no element "nosuchsrc"' in link.why_no_frames())


def test_a_usb_cameras_blue_first_pictures_become_rgb(monkeypatch):
    device = MagicMock(**{"retrieve.return_value": (True, RED[..., ::-1].copy())})
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: {2: device}[number])
    with closing(camera_source("2")()) as pictures:
        np.testing.assert_array_equal(next(pictures)[0], RED)
    device.release.assert_called_once()


def test_picamera2_is_asked_for_red_first_and_unqueued_pictures(monkeypatch):
    module = MagicMock(__spec__=ModuleSpec("picamera2", None))
    monkeypatch.setitem(sys.modules, "picamera2", module)
    with closing(camera_source("picamera2")()) as pictures:
        next(pictures)
    asked = module.Picamera2().__enter__().create_video_configuration.call_args.kwargs
    assert (asked["main"]["format"], asked["queue"]) == ("BGR888", False)
