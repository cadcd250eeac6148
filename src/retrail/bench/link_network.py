"""Private networks on loopback, so that measuring a link can never move a real robot."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

from retrail.core.errors import install_command
from retrail.drive import LinkError

LOOPBACK = "127.0.0.1"
_NEEDS = {"ros1": "rosmaster", "ros2": install_command("ros2"), "mavlink": install_command("mavlink")}


def missing_for(scheme: str) -> str:
    """What this link needs and this computer lacks, or ""."""
    present = {
        "ros1": shutil.which("rosmaster"),
        "ros2": find_spec("cyclonedds") or find_spec("rclpy"),
        "mavlink": find_spec("pymavlink"),
    }
    return "" if present.get(scheme, True) else _NEEDS[scheme]


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


@contextmanager
def private_link(scheme: str) -> Iterator[str]:
    """Yield a link's URL. Meanwhile the environment keeps this process and its children on loopback."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ):
        for name in ("ROS_HOSTNAME", "ROS_NAMESPACE", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI"):
            os.environ.pop(name, None)
        os.environ.update(ROS_HOME=home, ROS_IP=LOOPBACK, ROS_DOMAIN_ID=str(random.SystemRandom().randrange(50, 100)))
        os.environ.update(ROS_LOCALHOST_ONLY="1", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
        if scheme == "ros1":
            with _ros1_master():
                yield "ros1:"
        elif scheme == "ros2":
            yield f"ros2:?namespace=trial_{free_port()}"
        else:
            yield f"mavlink:udpin:{LOOPBACK}:{free_port(socket.SOCK_DGRAM)}" if scheme == "mavlink" else f"{scheme}:"


@contextmanager
def _ros1_master() -> Iterator[None]:
    port = free_port()
    os.environ["ROS_MASTER_URI"] = f"http://{LOOPBACK}:{port}"
    quiet = subprocess.DEVNULL
    with subprocess.Popen(["rosmaster", "--core", "-p", str(port)], stdout=quiet, stderr=quiet) as master:
        try:
            while not _listening(port):
                if master.poll() is not None:
                    raise LinkError("rosmaster did not start. Run it by hand to see why.")
                time.sleep(0.05)
            yield
        finally:
            master.kill()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
