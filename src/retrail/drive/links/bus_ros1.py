"""ROS 1, through a relay that runs under ROS's own Python."""

import json
import os
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress

from retrail.drive.link import LinkError
from retrail.drive.links import relay
from retrail.drive.links.bus import Bus, Delivery, Graph, Receiver
from retrail.drive.links.newest import Newest
from retrail.recordings.ros_messages import ros1

ANSWER_S = 20.0
# rospy copies each picture several times, and glibc would fetch fresh pages from the kernel for every copy.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**25)}


class Ros1Bus(Bus):
    discovery_s = 0.0

    def __init__(self, master: str, python: str, name: str) -> None:
        self.messages = ros1()
        self.description = f"the ROS 1 master at {master}"
        self._python = python
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        ours, theirs = socket.socketpair()
        try:
            self.relay = subprocess.Popen(
                [python, relay.__file__, str(theirs.fileno()), name],
                env={**_KEEP_FREED_MEMORY, **os.environ, "ROS_MASTER_URI": master},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._errors,
                stderr=self._errors,
            )
        except OSError as error:
            raise LinkError(f"Cannot run {python}: {error.strerror}. Name ROS's Python: ros1:?python=PATH") from error
        finally:
            theirs.close()
        self._channel = relay.Channel(ours)
        self._receivers: dict[str, Receiver] = {}
        self._graphs: Newest[bytes] = Newest()
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def graph(self) -> Graph:
        self._send(relay.GRAPH)
        if not (answer := self._graphs.take(ANSWER_S)):
            raise self._failure()
        written, read = ({name: {kind.replace("/", "/msg/")} for name, kind in side} for side in json.loads(answer))
        return Graph(written, read)

    def subscribe(self, topic: str, type_name: str, receive: Receiver, delivery: Delivery) -> None:
        self._receivers[topic] = receive
        self._send(relay.SUBSCRIBE, topic, type_name.replace("/msg/", "/").encode())

    def advertise(self, topic: str, type_name: str) -> None:
        self._send(relay.ADVERTISE, topic, type_name.replace("/msg/", "/").encode())

    def publish(self, topic: str, data: bytes) -> None:
        self._send(relay.MESSAGE, topic, data)

    def close(self) -> None:
        with suppress(OSError):
            self._channel.connection.shutdown(socket.SHUT_WR)
        try:
            self.relay.wait(3)
        except subprocess.TimeoutExpired:
            self.relay.kill()
            self.relay.wait()
        self._thread.join()
        self._channel.connection.close()
        self._errors.close()

    def _send(self, kind: int, topic: str = "", payload: bytes = b"") -> None:
        try:
            self._channel.send(kind, topic, payload)
        except OSError as error:
            raise self._failure() from error

    def _deliver(self) -> None:
        with suppress(OSError):
            while True:
                kind, topic, payload = self._channel.receive()
                (self._graphs.put if kind == relay.GRAPH else self._receivers[topic])(payload)
        self._graphs.put(b"")

    def _failure(self) -> LinkError:
        with suppress(subprocess.TimeoutExpired):
            self.relay.wait(1)
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2] or "no answer"
        if "ModuleNotFoundError" in last_words:
            return LinkError(
                f"{self._python} cannot import ROS 1 ({last_words}). Run `source /opt/ros/noetic/setup.bash` first, "
                "or name ROS's Python: ros1:?python=PATH"
            )
        return LinkError(f"The relay to {self.description} failed ({last_words}). Start roscore, if it is not up.")
