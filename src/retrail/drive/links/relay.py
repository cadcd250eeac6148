"""Carries ROS 1 messages to and from retrail over a socket.

It runs as a script under ROS's own Python, which is 3.8 on Noetic, so it imports nothing of retrail's. It outlives a
retrail that hangs or is killed, and then sends the zero that retrail could not.
"""

from __future__ import annotations

import json
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from importlib import import_module
from typing import Any

SUBSCRIBE, ADVERTISE, MESSAGE, GRAPH = range(4)
SILENCE_S = 0.3  # retrail repeats a command twenty times a second
FLUSH_S = 0.1
_HEAD = struct.Struct("<BHI")


class Channel:
    """Packets of (kind, topic, payload). Any thread may send."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)  # a whole picture in one go
        self._sending = threading.Lock()

    def send(self, kind: int, topic: str = "", payload: bytes = b"") -> None:
        name = topic.encode()
        with self._sending:
            self.connection.sendall(_HEAD.pack(kind, len(name), len(payload)) + name + payload)

    def receive(self) -> tuple[int, str, bytes]:
        kind, name_size, payload_size = _HEAD.unpack(self._exactly(_HEAD.size))
        return kind, self._exactly(name_size).decode(), self._exactly(payload_size)

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self.connection.recv(size - len(data), socket.MSG_WAITALL)
            if not more:
                raise ConnectionError("the other side has gone")
            data += more
        return data


class Relay:
    def __init__(self, channel: Channel, name: str) -> None:
        import rosgraph
        import rospy

        socket.setdefaulttimeout(3)
        rosgraph.Master(f"/{name}").getPid()  # fails at once with no master, where init_node would wait for ever
        socket.setdefaulttimeout(None)
        rospy.init_node(name, argv=[], anonymous=True, disable_signals=True, disable_rostime=True)
        self._channel, self._rospy, self._master = channel, rospy, rosgraph.Master(rospy.get_name())
        self._publishers: dict[str, Any] = {}
        self._moving_since: dict[str, float] = {}

    def run(self) -> None:
        try:
            while True:
                if select.select([self._channel.connection], [], [], 0.02 if self._moving_since else None)[0]:
                    self._obey(*self._channel.receive())
                self._halt(time.monotonic() - SILENCE_S)
        except ConnectionError:
            pass
        finally:
            self._halt(time.monotonic())
            time.sleep(FLUSH_S)
            self._rospy.signal_shutdown("retrail has left")

    def _obey(self, kind: int, topic: str, payload: bytes) -> None:
        rospy = self._rospy
        if kind == MESSAGE:
            message = self._publishers[topic].data_class().deserialize(payload)
            self._publishers[topic].publish(message)
            if message._type.startswith("geometry_msgs/Twist"):
                twist = getattr(message, "twist", message)
                self._moving_since[topic] = time.monotonic()
                if twist == type(twist)():
                    del self._moving_since[topic]
        elif kind == SUBSCRIBE:
            undecoded = type("Undecoded", (rospy.AnyMsg,), {"_type": payload.decode()})
            # With its usual small buffer, rospy reads a picture in many pieces and falls behind the camera.
            rospy.Subscriber(topic, undecoded, self._pass_on, topic, queue_size=1, buff_size=2**20, tcp_nodelay=True)
        elif kind == ADVERTISE:
            package, name = payload.decode().split("/")
            message_class = getattr(import_module(f"{package}.msg"), name)
            self._publishers[topic] = rospy.Publisher(topic, message_class, queue_size=1, tcp_nodelay=True)
        elif kind == GRAPH:
            threading.Thread(target=self._tell_graph, daemon=True).start()

    def _pass_on(self, message: Any, topic: str) -> None:
        if message._connection_header["callerid"] != self._rospy.get_name():
            try:
                self._channel.send(MESSAGE, topic, message._buff)
            except ConnectionError:  # `run` sees it too
                return

    def _tell_graph(self) -> None:
        types, own = dict(self._master.getTopicTypes()), [self._rospy.get_name()]
        sides = [
            [(topic, types.get(topic, "*")) for topic, nodes in side if nodes != own]
            for side in self._master.getSystemState()[:2]
        ]
        self._channel.send(GRAPH, payload=json.dumps(sides).encode())

    def _halt(self, silent_since: float) -> None:
        for topic, since in list(self._moving_since.items()):
            if since <= silent_since:
                self._publishers[topic].publish(self._publishers[topic].data_class())
                del self._moving_since[topic]


if __name__ == "__main__":
    os.setpgid(0, 0)  # or Ctrl-C would end it before the last zero had gone through
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals both at once; it leaves when retrail has
    Relay(Channel(socket.socket(fileno=int(sys.argv[1]))), sys.argv[2]).run()
