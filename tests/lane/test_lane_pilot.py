import subprocess
import sys

import numpy as np
import pytest
from lane_models import relabelled

from retrail import BadInput, Command, Frame, LanePilot, Status, Vehicle
from retrail.lane.donkey import DonkeyPart
from retrail.lane.ground import Ground
from retrail.lane.views import aim_distance, rejoining_turns
from retrail.sim.lane.demonstration import ROBOT
from retrail.sim.lane.trials import Conditions, run_trial
from retrail.sim.render import Eye, render

TRACK = ROBOT.track(0)
NOISE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


def view(left_m=0.0, turned=0.0, size=(160, 120)):
    return render(TRACK.scene, Eye.on(TRACK.pose_at(2, left_m, turned), ROBOT.camera), size).colour


def first_command(model, image, *settings):
    return LanePilot(model, *settings).step(Frame(image, 0.0)).command


def test_it_laps_at_twice_the_taught_speed_with_delay(model):
    late = Conditions(haste=2, rate_hz=15, delay_s=0.15)

    run = run_trial(LanePilot(model, ROBOT.vehicle, 0.6), ROBOT, TRACK, late, np.random.default_rng(0))

    assert (run.completed, run.stops) == (True, 0)


def test_it_recovers_from_where_the_driver_never_went(model):
    rng, start = np.random.default_rng(0), Conditions(half_off=True)

    runs = [run_trial(LanePilot(model, ROBOT.vehicle), ROBOT, TRACK, start, rng) for _ in range(6)]

    assert sum(run.completed for run in runs) >= 5


@pytest.mark.parametrize("half_off", [False, True])
def test_the_judge_fails_a_pilot_that_only_drives_straight(model, half_off):
    pilot = LanePilot(model, Vehicle(max_yaw_rate=0.01))

    assert not run_trial(pilot, ROBOT, TRACK, Conditions(half_off=half_off), np.random.default_rng(1)).completed


@pytest.mark.parametrize("image", [NOISE, NOISE * 0, view()[::-1]], ids=["noise", "black", "upside down"])
def test_it_stops_for_a_strange_view_and_goes_on_when_the_lane_is_back(model, image):
    pilot, lane = LanePilot(model), view()

    steps = [pilot.step(Frame(one, n / 20)) for n, one in enumerate([image] + 9 * [lane] + 10 * [image] + 9 * [lane])]

    assert [steps[n].status for n in (0, 9, 19, 28)] == [Status.LOST, Status.DRIVING, Status.LOST, Status.DRIVING]
    assert steps[0].command == steps[19].command == Command()


def test_a_turn_in_rad_per_s_scales_with_speed_on_pictures_of_any_size(model):
    taught, doubled = (first_command(model, view(0.1), Vehicle(1, 5), speed) for speed in (None, 0.6))

    assert (taught.vx, doubled.vx) == pytest.approx((0.3, 0.6))
    assert doubled.yaw_rate == pytest.approx(2 * taught.yaw_rate)
    assert first_command(model, view(0.1, size=(640, 480))).yaw_rate == pytest.approx(taught.yaw_rate, abs=0.05)
    assert first_command(model, view(0.1), Vehicle(0.1, 5), 0.6).yaw_rate == pytest.approx(taught.yaw_rate / 3)


def test_with_delay_it_takes_a_later_turn_of_the_horizon(model):
    pilot = LanePilot(model, delay_s=0.35)
    turns = pilot.model.answer(view(0.2)).turns

    assert pilot.step(Frame(view(0.2), 0.0)).command.yaw_rate == pytest.approx(turns[3])
    assert abs(turns[3] - turns[0]) > 0.01


def test_a_slight_shift_is_corrected_gently_and_a_wide_one_in_full():
    ground, left = Ground(0.75), np.array([0.2, 2.5])
    pursuit = -2 * ground.pace / aim_distance(ground) * np.sin(np.arctan2(left, aim_distance(ground)))

    slight, wide = rejoining_turns(ground, left, 0 * left)[:, 0] / pursuit

    assert 0 < slight < 0.3 < 0.95 < wide <= 1


def test_a_stick_is_a_share_of_the_vehicles_tightest_turn_and_right_is_positive_for_donkey_car(model, tmp_path):
    stick_model, image = relabelled(model, tmp_path / "stick.onnx", turn_unit="stick"), view(left_m=0.2)

    angle, throttle = DonkeyPart(stick_model).run(image)

    assert angle > 0.1
    assert throttle == pytest.approx(0.3)
    assert first_command(stick_model, image, Vehicle(2, 3)).yaw_rate == pytest.approx(-3 * angle)
    car = first_command(stick_model, image, Vehicle(2, 3, min_turn_radius_m=0.8))
    assert (car.vx, car.yaw_rate) == pytest.approx((0.6, -0.6 / 0.8 * angle))
    assert DonkeyPart(stick_model).run(None) == DonkeyPart(stick_model).run(NOISE) == (0, 0)


def test_unusable_models_and_speeds_are_refused(model, tmp_path):
    with pytest.raises(BadInput, match="stick positions"):
        DonkeyPart(model)
    with pytest.raises(BadInput, match="no speeds"):
        LanePilot(relabelled(model, tmp_path / "still.onnx", speeds=[0, 0, 0]))
    with pytest.raises(BadInput, match="damaged"):
        LanePilot(relabelled(model, tmp_path / "odd.onnx", turn_unit="furlongs"))
    with pytest.raises(BadInput, match="The speed"):
        LanePilot(model, speed=float("nan"))


def test_driving_loads_none_of_the_heavy_libraries():
    script = "import sys, retrail.lane.donkey; print({'torch', 'numba', 'matplotlib', 'scipy'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
