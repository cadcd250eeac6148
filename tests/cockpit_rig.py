"""A cockpit on loopback, with a stand-in robot and a pilot that drives straight on."""

import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from footage import numbered

from retrail import Camera, Command, Frame, Status, Step
from retrail.core.pilot import STOP
from retrail.drive import Guards, Link, Robot
from retrail.drive.cockpit import Session, Shelf, serve

CRUISE = Command(vx=0.3)
PATIENCE_S = 1.2  # for every timeout, so that a hiccup on a busy machine does not stop the robot in mid-test


class Bench(Link):
    """A robot on its bench: 25 new pictures a second, and a log of what it was told."""

    camera = Camera(fov_deg=80, height_m=0.3)

    def __init__(self):
        self.commands, self.frames, self.blind = [], 0, False

    def observe(self, timeout_s):
        time.sleep(0.04)
        self.frames += 1
        return None if self.blind else Frame(numbered(self.frames % 60), self.now())

    def send(self, command):
        self.commands.append(command)

    @property
    def command(self):
        return self.commands[-1] if self.commands else STOP


class Cruiser:
    def __init__(self, job):
        self.job, self.status, self.error = job, Status.DRIVING, None

    def step(self, frame, applied=None):
        if self.error:
            raise self.error
        return Step(CRUISE, self.status, progress=0.4)

    def mind_picture(self):
        return numbered(50)


class CruiserShelf(Shelf):
    def pilot(self, job, path, camera, vehicle):
        self.cruiser = Cruiser(job)
        return self.cruiser


@contextmanager
def running_cockpit(folder, patience_s=PATIENCE_S):
    (folder / "hall.route").touch()
    link, shelf = Bench(), CruiserShelf(folder)
    session = Session(
        link, Robot(guards=Guards(max_accel=50, max_yaw_accel=50, command_life_s=min(patience_s, 2))), shelf
    )
    with (
        patch.multiple("retrail.drive.control", HEARTBEAT_LIFE_S=patience_s, MANUAL_LIFE_S=patience_s),
        patch("retrail.drive.cockpit.server.MAX_LAG_S", patience_s),
        serve(session, port=0) as address,
        session,
    ):
        yield SimpleNamespace(link=link, shelf=shelf, session=session, address=address, folder=folder)


def until(condition, pause=time.sleep, limit_s=15):
    """Generous, so that a busy machine does not fail a test; how soon a robot stops is a benchmark's business."""
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        pause(0.02)
