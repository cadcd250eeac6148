import math
from dataclasses import replace

import numpy as np
import pytest
from routes import CAMERA, VEHICLE, WORN, across_the_hall, circle, gap, hall, lesson, run, through_a_house

from retrail import BadInput, Camera, Command, Frame, RoutePilot, Status, Vehicle, teach
from retrail.core.geometry import wrap
from retrail.drive import Guards, drive
from retrail.sim.buildings import building
from retrail.sim.changes import with_box, with_drop, with_mat
from retrail.sim.demonstrations import Trace, walked
from retrail.sim.link import SimLink
from retrail.sim.paths import resampled
from retrail.sim.render import Light
from retrail.sim.robot import SimRobot

CAR = Vehicle(min_turn_radius_m=0.6, may_reverse=True)


@pytest.mark.parametrize("home", [False, True])
def test_arrives_facing_as_taught_with_wrong_gains_and_delay(home):
    taught = through_a_house()
    robot, goal = taught.robot(-home), taught.poses[home - 1]
    result, log = run(taught.route, robot, home=home)
    assert result.arrived and not robot.touched
    assert gap(robot.pose, goal) < 0.2 and abs(wrap(robot.pose[2] - goal[2])) < math.radians(10)
    assert all(step.command.vx == 0 for step, _ in log if step.status is not Status.DRIVING)
    assert all(abs(step.command.vx) <= 0.5 and abs(step.command.yaw_rate) <= 1.4 for step, _ in log)


def test_learns_the_delay_and_turn_gain_and_stays_arrived():
    taught = through_a_house()
    robot, pilot = taught.robot(-1), RoutePilot(taught.route, CAMERA, VEHICLE, home=True)
    for _ in range(900):
        step = pilot.step(frame := robot.frame())
        robot.advance(step.command, 0.1)
        if step.status == "arrived":
            break
    dynamics = pilot.navigator_for(frame).dynamics
    assert dynamics.delay_s == pytest.approx(WORN.delay_s, abs=0.03)
    assert dynamics.turn_gain == pytest.approx(WORN.turn_gain, abs=0.04)
    later = pilot.step(Frame(np.zeros((120, 160, 3), np.uint8), robot.time_s))
    assert later.status == "arrived" and later.command.vx == later.command.yaw_rate == 0


def test_uses_wheel_odometry_and_a_camera_ahead_of_the_axle():
    taught, camera = through_a_house(), Camera(fov_deg=100, height_m=0.35, pitch_deg=8, forward_m=0.15)
    robot = taught.robot(flaws=replace(WORN, odometry=True, odometry_scale=1.05), camera=camera)
    assert run(taught.route, robot)[0].arrived and gap(robot.pose, taught.poses[-1]) < 0.3


@pytest.mark.parametrize("home", [False, True])
def test_finds_the_route_from_beside_its_middle_facing_away(home):
    taught = across_the_hall()
    robot = taught.robot()
    robot.pose = np.array([4.3, 4.2, 2.5])
    result, log = run(taught.route, robot, home=home)
    assert log[0][0].status == "searching"
    assert result.arrived and gap(robot.pose, taught.poses[home - 1]) < 0.3


def test_repeats_a_phone_walk_with_a_low_wide_camera():
    phone, path = Camera(fov_deg=68, height_m=1.4), circle(0.6)
    frames = walked(
        SimRobot(hall(), np.zeros(3), phone, VEHICLE), path, trace := Trace([], []), np.random.default_rng(0)
    )
    route = teach(frames, phone)
    robot = SimRobot(hall(), trace.poses[0], Camera(fov_deg=100, height_m=0.4), VEHICLE, WORN)
    assert run(route, robot)[0].arrived and gap(robot.pose, trace.poses[-1]) < 0.5


def test_never_sets_off_in_another_building():
    taught, other = through_a_house(), building(1_000_001, open_air=False, layout_seed=7)
    robot = SimRobot(other, (*other.plan.open_points[3000], 0), CAMERA, VEHICLE)
    assert run(taught.route, robot)[0].outcome == "lost" and robot.travelled_m == 0


@pytest.mark.parametrize("mishap", ["covered", "carried"])
def test_stops_within_a_metre_when_it_loses_the_route(mishap):
    taught = across_the_hall()
    robot = taught.robot()

    def watch(_):
        if robot.travelled_m > 2 and robot.scene is taught.scene and robot.light.colour[0]:
            if mishap == "covered":
                robot.light = Light(colour=(0, 0, 0))
            else:
                robot.scene = building(1_000_050)
                robot.pose = np.array([*robot.scene.plan.open_points[2000], 1.0])

    result, log = run(taught.route, robot, watch)
    assert result.outcome == "lost" and log[-1][0].reason and 2 < robot.travelled_m < 3


def test_rejoins_after_being_carried_back_along_the_route():
    taught, moves = through_a_house(), [20]
    robot = taught.robot()

    def watch(_):
        if robot.travelled_m > 6 and moves:
            robot.pose = taught.poses[moves.pop()]

    assert run(taught.route, robot, watch)[0].arrived and gap(robot.pose, taught.poses[-1]) < 0.3
    assert robot.travelled_m > 12 and not robot.touched


def test_goes_round_a_new_box():
    taught = across_the_hall()
    robot = taught.robot(scene=with_box(taught.scene, np.random.default_rng(0), (4.2, 3.5, 0.3), (0.4, 0.4, 0.5)))
    result, log = run(taught.route, robot)
    assert result.arrived and not robot.touched and max(abs(pose[1] - 3.5) for _, pose in log) > 0.4


def test_waits_at_a_barrier_and_goes_on_when_it_is_taken_away():
    taught, waited = across_the_hall(), []
    robot = taught.robot(scene=with_box(taught.scene, np.random.default_rng(0), (5.0, 3.5, 0), (0.2, 6.8, 0.6)))

    def watch(tick):
        if tick.step.status == "blocked":
            waited.append(robot.pose[0])
        if len(waited) > 25:
            robot.scene = taught.scene

    assert run(taught.route, robot, watch)[0].arrived and not robot.touched
    assert len(waited) > 25 and max(waited) < 4.5


@pytest.mark.parametrize(("seed", "width_m"), [(0, 6.8), (1, 6.8), (2, 1.5)])
def test_stops_short_of_a_new_drop_and_never_tries_to_go_round(seed, width_m):
    taught = across_the_hall()
    robot = taught.robot(scene=with_drop(taught.scene, np.random.default_rng(seed), (4.5, 3.5, 0), 1.5, width_m))
    assert run(taught.route, robot)[0].outcome == "blocked" and not robot.touched
    assert robot.travelled_m > 0.5 and robot.pose[0] < 4.1


def test_homing_stops_at_a_drop_whose_first_sign_looks_like_the_taught_floor():
    taught = across_the_hall()
    robot = taught.robot(-1, scene=with_drop(taught.scene, np.random.default_rng(1), (4.2, 3.5, math.pi), 1.5, 4.0))
    assert run(taught.route, robot, home=True)[0].outcome == "blocked" and not robot.touched


@pytest.mark.parametrize("home", [False, True])
def test_drives_over_a_mat_that_lay_there_when_taught(home):
    taught = lesson(
        with_mat(hall(), np.random.default_rng(0), (3.5, 3.5, 0), 1.5, 6.8),
        resampled(np.array([[1.5, 3.5], [7.0, 3.5]])),
    )
    assert run(taught.route, taught.robot(-home), home=home)[0].arrived


def test_it_skips_pictures_only_while_under_way_and_sure(monkeypatch):
    taught, looked = across_the_hall(), []
    pilot = RoutePilot(taught.route, CAMERA, VEHICLE)
    memory = pilot.navigator_for(taught.frames[0]).memory
    monkeypatch.setattr(memory, "see", lambda image, see=memory.see: looked.append(image) or see(image))
    for frame in taught.frames[:40]:
        pilot.step(frame)
    assert 10 <= len(looked) < 26
    looked.clear()
    dark = [Frame(np.zeros((120, 160, 3), np.uint8), frame.time_s) for frame in taught.frames[40:50]]
    speeds = [pilot.step(frame).command.vx for frame in dark]
    assert len(looked) >= 9 and not any(speeds)


def test_stops_at_a_mark_and_reports_those_on_the_way():
    taught = across_the_hall()
    route = taught.route.with_mark("door", frame=30).with_mark("desk", time_s=7.0)
    robot = taught.robot()
    result, _ = run(route, robot, to="desk")
    assert result.arrived and result.marks == ("door", "desk")
    assert gap(robot.pose, taught.poses[route.key_frames[route.marks["desk"]].index]) < 0.2
    with pytest.raises(BadInput, match="'door', 'desk'"):
        RoutePilot(route, CAMERA, VEHICLE, to="kitchen")


def test_drives_laps_of_a_loop_and_refuses_them_on_an_open_route():
    taught = lesson(hall(), circle())
    robot = taught.robot()
    assert run(taught.route, robot, laps=2)[0].arrived and gap(robot.pose, taught.poses[-1]) < 0.3
    assert robot.travelled_m == pytest.approx(2 * math.tau * 1.6, rel=0.12)
    with pytest.raises(BadInput, match="does not end where it began"):
        RoutePilot(across_the_hall().route, CAMERA, VEHICLE, laps=2)


def test_drives_to_the_tip_of_a_route_that_doubles_back():
    out = lesson(hall(), resampled(np.array([[2.0, 3.5], [5.5, 3.5]])))
    robot, frames = SimRobot(hall(), out.poses[-1], CAMERA, VEHICLE), list(out.frames)
    for move in [(0, math.pi / 30)] * 30 + [(0.05, 0)] * 50:
        robot.move(*move)
        frames.append(Frame(robot.frame().image, frames[-1].time_s + 0.1))
    end, robot = robot.pose, out.robot()
    result, log = run(teach(frames, CAMERA), robot)
    assert result.arrived and gap(robot.pose, end) < 0.3 and max(pose[0] for _, pose in log) > 5.2


@pytest.mark.parametrize("home", [False, True])
def test_a_car_follows_forwards_and_homes_in_reverse(home):
    taught = lesson(hall(), circle(0.6), vehicle=CAR)
    robot = taught.robot(-home, vehicle=CAR)
    result, log = run(taught.route, robot, home=home)
    assert result.arrived and gap(robot.pose, taught.poses[home - 1]) < 0.4
    assert all(step.command.vx * (-1 if home else 1) >= 0.6 * abs(step.command.yaw_rate) - 1e-9 for step, _ in log)


def test_a_robot_that_only_swings_to_and_fro_is_stopped():
    taught = across_the_hall()
    robot, pilot = taught.robot(30), RoutePilot(taught.route, CAMERA, VEHICLE)
    for tick in range(280):
        step = pilot.step(robot.frame(), applied=Command(yaw_rate=1.4 if (tick + 3) % 16 < 8 else -1.4))
        robot.advance(Command(yaw_rate=1.4 if (tick + 4) % 16 < 8 else -1.4), 0.1)
    assert step.status == "blocked" and "keeps turning" in step.reason and step.command == Command()


def test_homes_with_a_field_of_view_stated_five_per_cent_too_wide():
    taught, stated = through_a_house(), Camera(fov_deg=84, height_m=0.5)
    robot, pilot = taught.robot(-1), RoutePilot(teach(taught.frames, stated), stated, VEHICLE, home=True)
    assert drive(SimLink(robot), pilot, VEHICLE, Guards(run_s=120)).arrived
    assert gap(robot.pose, taught.poses[0]) < 0.3 and not robot.touched


@pytest.mark.parametrize("home", [False, True])
def test_put_down_just_behind_the_start_of_a_loop_it_goes_all_the_way_round(home):
    taught = lesson(hall(), circle())
    robot = taught.robot(18 if home else -18)
    assert run(taught.route, robot, home=home)[0].arrived and robot.travelled_m > 9


def test_laps_may_end_at_a_mark_on_the_start():
    route = lesson(hall(), circle()).route.with_mark("dock", frame=0)
    assert RoutePilot(route, CAMERA, VEHICLE, to="dock", laps=2).course.length == pytest.approx(
        2 * route.length_m, rel=0.05
    )


@pytest.mark.parametrize("vehicle", [Vehicle(max_speed=3), Vehicle(min_turn_radius_m=2)])
def test_fast_and_wide_turning_vehicles_arrive(vehicle):
    taught = across_the_hall()
    robot = taught.robot(vehicle=vehicle)
    assert run(taught.route, robot)[0].arrived and gap(robot.pose, taught.poses[-1]) < 0.4


def test_a_route_taught_in_the_dark_matches_no_dark_view():
    frames = [Frame(np.zeros((120, 160, 3), np.uint8), tick / 10, (tick / 10, 0, 0)) for tick in range(20)]
    pilot = RoutePilot(teach(frames, CAMERA), CAMERA, VEHICLE)
    assert {pilot.step(frame).status for frame in frames} == {"searching"}


def test_it_stops_when_time_stands_still():
    taught = across_the_hall()
    pilot = RoutePilot(taught.route, CAMERA, VEHICLE)
    steps = [pilot.step(replace(frame, time_s=min(frame.time_s, 2.0))) for frame in taught.frames[:26]]
    assert steps[20].command.vx > 0 and steps[-1].command == Command() and "times" in steps[-1].reason


def test_it_does_not_turn_to_search_when_time_stands_still():
    pilot, blank = RoutePilot(across_the_hall().route, CAMERA, VEHICLE), np.zeros((120, 160, 3), np.uint8)
    steps = [pilot.step(Frame(blank, min(tick / 10, 1.0))) for tick in range(18)]
    assert steps[10].command.yaw_rate and steps[-1].command == Command()


def test_refuses_what_it_cannot_drive_safely():
    route = across_the_hall().route
    with pytest.raises(BadInput, match="reverse"):
        RoutePilot(route, CAMERA, Vehicle(min_turn_radius_m=0.6), home=True)
    with pytest.raises(BadInput, match="taught without the camera's field of view and height"):
        RoutePilot(replace(route, camera=Camera()), CAMERA, VEHICLE)
    with pytest.raises(BadInput, match="height must be known"):
        RoutePilot(route, Camera(fov_deg=80), VEHICLE)
    with pytest.raises(BadInput, match="takes a Frame"):
        RoutePilot(route, CAMERA, VEHICLE).step(np.zeros((120, 160, 3), np.uint8))


def test_progress_holds_while_the_robot_is_held_still():
    taught = across_the_hall()
    robot, pilot = taught.robot(40), RoutePilot(taught.route, CAMERA, VEHICLE)
    steps = [pilot.step(replace(robot.frame(), time_s=tick / 10), applied=Command()) for tick in range(60)]
    progress = [step.progress for step in steps if step.status == "driving"]
    assert (
        len(progress) > 30
        and np.ptp(progress) < 0.03
        and progress[-1] == pytest.approx(40 / len(taught.poses), abs=0.06)
    )
