"""Recording a drive as MCAP with standard ROS 2 messages, so that a crash loses only the last moment."""

import json
import os
import queue
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap.writer import CompressionType, Writer

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.files import require_free
from retrail.core.frame import Frame
from retrail.core.pilot import Command
from retrail.recordings.ros_messages import BOOL, STRING, ros2

FORMAT_VERSION = 1
ABOUT_TOPIC = "/retrail/about"
TAKEOVER_TOPIC = "/retrail/takeover"
STATUS_TOPIC = "/retrail/status"
COMMAND_TOPIC = "/retrail/cmd_vel"  # not /cmd_vel, or playing the recording back would drive the robot
FLUSH_EVERY_S = 0.5
_BACKLOG_FRAMES = 300

_Moment = tuple[int, dict[str, Any]]  # nanoseconds, and a message for each topic


class RecordingFailed(BadInput):
    """The file cannot be written any further."""


class Recorder:
    """Use as a context manager. A thread of its own does the writing, so a slow memory card never stalls the robot.

    Once the disk is full, `add` and `close` raise BadInput; what was written until then stays readable.
    """

    def __init__(self, path: str | Path, camera: Camera, overwrite: bool = False) -> None:
        self.path, self.camera = Path(path), camera
        self.frames = 0
        require_free(self.path, overwrite)
        self._overwrite = overwrite
        self._moments: queue.Queue[_Moment | None] = queue.Queue(_BACKLOG_FRAMES)
        self._failure: Exception | None = None
        self._channels: dict[str, int] = {}
        self._origin_s = 0.0
        self._messages = ros2()
        if not os.access(self.path.parent, os.W_OK):
            raise BadInput(f"Cannot write in {self.path.parent}. Choose another place.")
        self._thread = threading.Thread(target=self._write_until_closed, name="recorder", daemon=True)
        self._thread.start()

    def add(self, frame: Frame, command: Command | None = None, takeover: bool = False, status: str = "") -> None:
        """Record a frame with the command that answered it, if any. `takeover` means a person overrode a pilot."""
        self._raise_failure()
        ros, messages = self._messages, {}
        if self.frames == 0:
            self._origin_s = min(frame.time_s, 0.0)  # ROS has no negative times
            about = {"format_version": FORMAT_VERSION, "camera": self.camera.to_dict()}
            messages[ABOUT_TOPIC] = ros.make(STRING, json.dumps(about, default=float))
        time_s = max(frame.time_s - self._origin_s, 0.0)
        if self.camera.fov_deg is not None:
            height, width = frame.image.shape[:2]
            messages["/camera/camera_info"] = ros.camera_info(self.camera.lens(width, height), time_s)
        if frame.odometry is not None:
            messages["/odom"] = ros.odometry(frame.odometry, time_s)
        if command is not None:
            messages[COMMAND_TOPIC] = ros.twist_stamped(command, time_s)
            messages[TAKEOVER_TOPIC] = ros.make(BOOL, bool(takeover))
        if status:
            messages[STATUS_TOPIC] = ros.make(STRING, str(status))
        messages["/camera/image/compressed"] = ros.compressed_image(frame.image, time_s)
        self._moments.put((round(time_s * 1e9), messages))
        self.frames += 1

    def close(self) -> None:
        """Finish the file; if no frame came, there is none. Safe to call twice."""
        if self._thread.is_alive():
            self._moments.put(None)
            self._thread.join()
        self._raise_failure()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _raise_failure(self) -> None:
        if isinstance(self._failure, OSError):
            raise RecordingFailed(
                f"Recording to {self.path} stopped: {self._failure.strerror}. What came before is kept. "
                "Free some space, or record to another disk."
            ) from self._failure
        if self._failure is not None:
            raise self._failure

    def _write_until_closed(self) -> None:
        moment = self._moments.get()
        if moment is None:  # opening only now means that a camera which never wakes replaces no earlier recording
            return
        try:
            with self.path.open("wb" if self._overwrite else "xb") as file:
                writer = Writer(file, compression=CompressionType.NONE)  # JPEG does not compress further
                writer.start(profile="ros2", library="retrail")
                flush_at = 0.0
                while moment is not None:
                    self._write(writer, moment)
                    if time.monotonic() >= flush_at:
                        flush_at = time.monotonic() + FLUSH_EVERY_S
                        writer.flush()
                        os.fsync(file.fileno())
                    moment = 0, {}  # lets the last frames be flushed even if the camera stops
                    with suppress(queue.Empty):
                        moment = self._moments.get(timeout=max(flush_at - time.monotonic(), 0))
                writer.finish()
                file.flush()
                os.fsync(file.fileno())
        except Exception as error:  # `add` and `close` raise it
            self._failure = error
            while moment is not None:  # so that `add` never waits on a full queue
                moment = self._moments.get()

    def _write(self, writer: Writer, moment: _Moment) -> None:
        time_ns, messages = moment
        for topic, message in messages.items():
            if topic not in self._channels:
                definition, _ = self._messages.store.generate_msgdef(message.__msgtype__, ros_version=2)
                schema = writer.register_schema(message.__msgtype__, "ros2msg", definition.encode())
                self._channels[topic] = writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
            writer.add_message(self._channels[topic], time_ns, self._messages.encode(message), time_ns)
