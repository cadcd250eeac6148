"""What every link must do."""

import time

import numpy as np
import pytest
from drive.rigs import POSE, Steady, eventually, open_rig

from retrail import Command, Vehicle
from retrail.core.pilot import STOP
from retrail.drive import Guards, drive, wait_for_camera


@pytest.fixture(scope="module", params=["sim", "ros1", "cyclonedds", "rclpy", "mavlink", "python"])
def opened(request):
    with open_rig(request.param, request.config.cache) as rig, rig.link() as link:
        rig.name = request.param
        yield rig, link
        link.close()  # and the `with` closes it a second time


def test_frames_are_upright_rgb_and_each_comes_once(opened):
    rig, link = opened
    frames = [wait_for_camera(link, 20) for _ in range(4)]
    assert np.all(np.diff([frame.time_s for frame in frames]) > 0)
    if rig.name != "sim":
        red_and_blue = frames[-1].image[[2, 2, -3, -3], [2, -3, 2, -3]][:, [0, 2]]
        np.testing.assert_allclose(red_and_blue, [(255, 0), (0, 255), (0, 255), (0, 255)], atol=12)
    if rig.name not in ("sim", "python"):
        assert eventually(lambda: wait_for_camera(link, 20).odometry) == pytest.approx(POSE)


def test_a_slow_reader_gets_the_newest_frame_not_a_backlog(opened):
    _, link = opened
    before = wait_for_camera(link, 20)
    time.sleep(0.6)
    after = wait_for_camera(link, 20)
    assert before.time_s + 0.2 < after.time_s <= link.now()


def test_a_silent_camera_gives_no_frame_and_then_recovers(opened):
    rig, link = opened
    if rig.name == "sim":
        eventually(lambda: link.observe(0) is None, lambda: None)
        return
    rig.order("camera 0")
    eventually(lambda: link.observe(0.2) is None)
    assert link.why_no_frames()
    rig.order("camera 1")
    assert wait_for_camera(link, 20)


def test_forward_and_left_arrive_as_forward_and_left(opened):
    rig, link = opened
    heard = rig.hears(link, Command(0.25, yaw_rate=0.5))
    assert (heard.vx, heard.yaw_rate) == pytest.approx((0.25, 0.5))
    rig.hears(link, STOP)


@pytest.mark.parametrize("crashes", [False, True])
def test_however_a_run_ends_the_last_command_is_zero(opened, crashes):
    rig, link = opened
    rig.commands.clear()

    def moving():
        return any(command.vx > 0.1 for command in rig.commands) and 1 / (not crashes)

    try:
        assert drive(link, Steady(moving), Vehicle(), Guards(run_s=20)).arrived
    except ZeroDivisionError:
        assert crashes
    eventually(lambda: rig.commands[-1] == STOP)
