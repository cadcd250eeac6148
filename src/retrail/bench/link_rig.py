"""A link with a stand-in robot at its far end, which times what it receives. Both ends share the monotonic clock."""

import multiprocessing
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

import cv2
import numpy as np

from retrail.bench.link_network import private_link
from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command, Pilot, Status, Step, Vehicle
from retrail.drive import CameraLink, Control, Guards, Link, LinkError, Robot, Tick, drive
from retrail.drive.links.cameras import Pictures
from retrail.drive.links.newest import Newest
from retrail.drive.links.opening import open_link
from retrail.recordings.ros_messages import BOOL

LINKS = ("ros1", "ros2", "mavlink", "python")
CAMERA = Camera(fov_deg=80, height_m=0.6)
# A frame's number is painted on it and comes back in the command's speed, which pairs the two at the far end.
TAG_BITS, TAG_PX, BASE_SPEED, SPEED_PER_TAG = 8, 8, 0.2, 0.0005
UNRAMPED = Guards(max_accel=1000)


class TagPilot:
    """Answers each frame with its tag, after letting `shadowed` take its step as if it were driving."""

    def __init__(self, shadowed: Pilot | None = None) -> None:
        self.shadowed, self.statuses = shadowed, dict.fromkeys(Status, 0)

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        if self.shadowed:
            self.statuses[self.shadowed.step(frame).status] += 1
        bits = frame.image[TAG_PX // 2, TAG_PX // 2 : TAG_BITS * TAG_PX : TAG_PX, 1] > 127
        return Step(Command(BASE_SPEED + SPEED_PER_TAG * int(np.packbits(bits)[0])), Status.DRIVING)

    def mind_picture(self) -> None:
        return None


@dataclass(frozen=True)
class Footage:
    """What the far end films: `frames` in turn, enlarged to `width`. With no frames, a plain wall."""

    width: int
    rate_hz: float
    frames: Sequence[Frame] = ()


class FarEnd:
    """Its public methods are the orders that `Rig.ask` can give."""

    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self._server: Any = None
        self._count = 0
        self._first: int | None = None
        self._sent_at: dict[int, float] = {}
        self._delays_s: list[float] = []
        self._moving_at = self._stopped_at = 0.0
        self._range_m = np.inf

    def begin(self) -> None:
        """Play the footage from its start, and time the answers."""
        self._first, self._delays_s = self._count, []
        self._sent_at.clear()

    def answers(self) -> tuple[int, list[float]]:
        """The frames sent since `begin`, and the delay of each that was answered."""
        return self._count - (self._first or 0), self._delays_s

    def last_stop(self) -> tuple[float, float]:
        """When the last moving command came, and when the first zero after it."""
        return self._moving_at, self._stopped_at if self._stopped_at > self._moving_at else np.inf

    def set_range(self, range_m: float) -> None:
        self._range_m = range_m

    def say_stop(self, stop: bool) -> None:
        self._server.write("stop", self._server.bus.messages.make(BOOL, stop))

    def send(self, command: Command) -> None:
        now = time.monotonic()
        if command == STOP:
            self._stopped_at = now if self._stopped_at <= self._moving_at else self._stopped_at
            return
        self._moving_at, tag = now, round((command.vx - BASE_SPEED) / SPEED_PER_TAG)
        if (sent_at := self._sent_at.pop(tag, None)) and self._first is not None:
            self._delays_s.append(now - sent_at)

    def report(self, status: dict[str, str]) -> None:
        return None

    def run(self, robot: Robot, orders: Connection, server: Any = None) -> None:
        from retrail.sim.serve import SCAN_BEARINGS, open_server

        server = server or open_server(robot, self, lambda _: np.full(len(SCAN_BEARINGS), self._range_m))
        self._server, due = server, time.monotonic()
        with closing(server):
            orders.send(server.url)
            while True:
                due = max(due + 1 / self._footage.rate_hz, time.monotonic())
                while orders.poll(max(due - time.monotonic(), 0)):
                    if not (order := orders.recv()):
                        return
                    orders.send(getattr(self, order[0])(*order[1:]))
                frame = self._next_frame()
                self._sent_at[self._count % 2**TAG_BITS] = time.monotonic()
                self._count += 1
                server.publish(frame, CAMERA, STOP)

    def _next_frame(self) -> Frame:
        from retrail.sim.robot import with_noise

        frames, size = self._footage.frames, (self._footage.width, self._footage.width * 3 // 4)
        if frames:
            frame = frames[0 if self._first is None else min(self._count - self._first, len(frames) - 1)]
            image = with_noise(cv2.resize(frame.image, size), 2.0, np.random.default_rng(self._count))
        else:
            frame = Frame(image := np.full((size[1], size[0], 3), 120, np.uint8), 0.0, (0.0, 0.0, 0.0))
        bits = np.unpackbits(np.uint8(self._count % 2**TAG_BITS))
        image[:TAG_PX, : TAG_BITS * TAG_PX] = 255 * bits.repeat(TAG_PX)[:, None]
        return replace(frame, image=image)


class _DirectLink(CameraLink):
    """A user's own link, which is also its own server."""

    url = "python:"

    def __init__(self, far_end: FarEnd) -> None:
        self._far_end, self._taken = far_end, Newest[np.ndarray]()
        super().__init__(self._pictures)

    def publish(self, frame: Frame, camera: Camera, velocity: Command) -> None:
        self._taken.put(frame.image)

    def send(self, command: Command) -> None:
        self._far_end.send(command)

    def _pictures(self) -> Pictures:
        while (image := self._taken.take(0.5)) is not None:
            yield image, time.monotonic()


@dataclass
class Rig:
    link: Link
    _orders: Connection

    def ask(self, order: str, *arguments: Any) -> Any:
        self._orders.send((order, *arguments))
        return self._orders.recv()

    def get_moving(self) -> None:
        """Drive until commands reach the far end, which takes discovery and, on MAVLink, a change of mode."""
        control, started = Control(), time.monotonic()

        def until_heard(_: Tick) -> None:
            if self.ask("last_stop")[0] > started:
                control.abort()

        result = drive(self.link, TagPilot(), Vehicle(), Guards(run_s=20), control=control, on_step=until_heard)
        if not result.cancelled:
            raise LinkError(f"The stand-in robot never moved. {result.reason}")


@contextmanager
def open_rig(scheme: str, footage: Footage, options: str = "") -> Iterator[Rig]:
    """The far end is another process, except for the Python link, which has no network to cross."""
    far_end, (ours, theirs) = FarEnd(footage), multiprocessing.Pipe()
    with private_link(scheme) as url:
        robot = Robot().at(url).at(f"{url.partition('?')[0]}?{options}")
        direct = _DirectLink(far_end) if scheme == "python" else None
        worker: Any = threading.Thread if direct else multiprocessing.get_context("spawn").Process
        running = worker(target=far_end.run, args=(robot, theirs, direct), daemon=True)
        running.start()
        try:
            if not ours.poll(60):
                raise LinkError(f"The stand-in robot for {scheme} did not start.")
            served_url = ours.recv()
            with direct or open_link(robot.at(served_url)) as link:
                rig = Rig(link, ours)
                rig.get_moving()
                yield rig
        finally:
            ours.send(None)
            running.join(10)
