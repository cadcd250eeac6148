"""Robots to test the links against, all on loopback.

Each films a blue picture whose top left quarter is red, twenty times a second, and stands at (1, 2, 0.5). The ROS ones
are programs: they take the lines `camera 0|1`, `stop 0|1` and `range METRES`, and print what they receive as JSON.
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from retrail import Command, Status, Step
from retrail.bench.link_network import missing_for, private_link
from retrail.cli.links import connect
from retrail.core.pictures import encode_jpeg
from retrail.drive import Robot, wait_for_camera
from retrail.sim.serve_mavlink import PX4, MjpegServer, StandInAutopilot

PEERS = Path(__file__).parent / "peers"
EXAMPLES = Path(__file__).parents[2] / "examples"
POSE = (1.0, 2.0, 0.5)


def eventually(condition, meanwhile=lambda: time.sleep(0.02), timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        meanwhile()
    return answer


class Steady:
    """A pilot that drives ahead until `until()`, which may also raise."""

    def __init__(self, until=lambda: False):
        self.until = until

    def step(self, frame, applied=None):
        return Step(Command(0.3, yaw_rate=0.2), Status.ARRIVED if self.until() else Status.DRIVING, 0.5)


class Rig:
    """`commands` and `statuses` are what the robot has received."""

    def __init__(self):
        self.url, self.commands, self.statuses, self.filming = "", [], [], True

    def order(self, line):
        self.filming = line != "camera 0"

    def send(self, command):
        self.commands.append(command)

    def report(self, status):
        self.statuses.append(status)

    @contextmanager
    def link(self, options=""):
        self.commands.clear()
        self.statuses.clear()
        with connect(Robot().at(f"{self.url}{'&' if '?' in self.url else '?'}{options}"), realtime=True) as link:
            wait_for_camera(link, 20)
            yield link

    def hears(self, link, command):
        """Send `command` until the robot has it."""

        def repeat():
            link.observe(0.05)
            link.send(command)

        def arrived():
            return self.commands and np.allclose(self.commands[-1].vx, command.vx, atol=1e-4) and self.commands[-1]

        return eventually(arrived, repeat)


@contextmanager
def filming(rig, on_frame=lambda: None):
    done, picture = threading.Event(), np.zeros((48, 64, 3), np.uint8)
    picture[..., 2], picture[:24, :32] = 255, (255, 0, 0)

    def film():
        while not done.wait(0.05):
            picture[..., 1] = (picture[0, 0, 1] + 7) % 100
            on_frame()
            if rig.filming:
                server.show(encode_jpeg(picture))

    with closing(MjpegServer()) as server:
        (thread := threading.Thread(target=film)).start()
        try:
            yield server.url
        finally:
            done.set()
            thread.join()


@contextmanager
def ros_rig(url, program):
    rig = Rig()

    def listen():
        for heard in map(json.loads, peer.stdout):
            rig.send(Command(*heard["command"])) if "status" not in heard else rig.report(heard)

    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        rig.url, rig.order = url, lambda line: print(line, file=peer.stdin, flush=True)
        (listener := threading.Thread(target=listen)).start()
        try:
            yield rig
        finally:
            peer.kill()
            listener.join()


@contextmanager
def drone_rig(firmware=PX4):
    rig = Rig()
    with private_link("mavlink") as url:
        address = url.replace("mavlink:udpin", "udpout")
        with closing(StandInAutopilot(address, rig, firmware)) as pilot, filming(rig, pilot.tell_pose) as camera:
            pilot.pose, rig.autopilot, rig.url = POSE, pilot, f"{url}?camera={camera}"
            yield rig


def fastdds_robot(cache):
    """Compiled once, and kept in pytest's cache."""
    source = PEERS / "fastdds_robot.cpp"
    program = cache.mkdir("fastdds") / f"robot-{source.stat().st_mtime_ns}"
    if not Path("/usr/include/fastdds").is_dir():
        pytest.skip("needs g++ and libfastrtps-dev")
    if not program.exists():
        draft = f"{program}.{os.getpid()}"
        subprocess.run(["g++", "-std=c++17", "-w", source, "-o", draft, "-lfastrtps", "-lfastcdr"], check=True)
        Path(draft).replace(program)
    return program


@contextmanager
def open_rig(name, cache):
    if missing := missing_for(name) or (name == "rclpy" and not find_spec("rclpy") and "rclpy"):
        pytest.skip(f"needs {missing}")
    with ExitStack() as stack:
        if name == "ros1":
            url = stack.enter_context(private_link("ros1"))
            rig = stack.enter_context(ros_rig(url, ["/usr/bin/python3", PEERS / "ros1_robot.py"]))
        elif name in ("cyclonedds", "rclpy"):
            program, url = fastdds_robot(cache), stack.enter_context(private_link("ros2"))
            arguments = [program, os.environ["ROS_DOMAIN_ID"], url.partition("=")[2]]
            rig = stack.enter_context(ros_rig(f"{url}&transport={name}", arguments))
        elif name == "mavlink":
            rig = stack.enter_context(drone_rig())
        elif name == "python":
            rig = Rig()
            rig.url = f"python:{EXAMPLES / 'two_motor_robot.py'}?camera={stack.enter_context(filming(rig))}"

            def set_motors(left, right):
                rig.send(Command(0.6 * (left + right) / 2, yaw_rate=0.6 * (right - left) / 0.11))

            jetbot = SimpleNamespace(Robot=lambda: SimpleNamespace(set_motors=set_motors))
            sys.modules["jetbot"] = jetbot
            stack.callback(sys.modules.pop, "jetbot")
        else:
            from retrail.sim.link import SimLink

            rig, send = Rig(), SimLink.send
            rig.url = "sim:?width=64&rate=20"
            stack.enter_context(patch.object(SimLink, "send", lambda *given: (send(*given), rig.send(given[1]))))
        yield rig
