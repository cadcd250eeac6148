import math
from dataclasses import replace

import numpy as np
import pytest
from routes import hall
from scipy import stats

from retrail.route.four_actions import Action
from retrail.sim.buildings import building
from retrail.sim.four_actions import FORWARD, LEFT, RIGHT, STAY
from retrail.sim.good_actions import Teacher
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import Attempt, Conditions, Trial, draw_trial, open_loop


def straight(**conditions):
    """Twelve strides east, from (2, 3) to (6.8, 3)."""
    scene, poses = hall(), np.array([(2 + 0.4 * step, 3, 0) for step in range(13)])
    rest = Roadmap(scene.plan), [Action.FORWARD] * 12, poses, np.random.default_rng(0), 0
    return Trial(Conditions(steps=12, **conditions), scene, scene, *rest)


def scripted(trial, actions):
    return Attempt(trial).run(lambda attempt: actions[attempt.steps])


@pytest.fixture(scope="module")
def house():
    scene = building(1_000_002)
    return scene, Roadmap(scene.plan)


@pytest.mark.parametrize(
    ("actions", "success", "near", "spl", "distance"),
    [
        ([FORWARD] * 11 + [STAY], True, True, 1, 1 / 12),
        ([FORWARD] * 13 + [STAY], True, True, 12 / 13, 1 / 12),
        ([FORWARD] * 9 + [STAY], False, False, 0, 3 / 12),
        ([FORWARD] * 12 + [LEFT] * 4, False, True, 0, 0),
    ],
)
def test_scores_worked_by_hand(actions, success, near, spl, distance):
    score = scripted(straight(noise=0), actions).score()
    assert score == pytest.approx({"success": success, "near": near, "spl": spl, "distance": distance}, abs=1e-9)


def test_noise_of_a_half_has_the_papers_distribution():
    trial, rng, limit = straight(noise=0.5), np.random.default_rng(1), math.radians(15)
    attempts = [Attempt(trial, rng=rng) for _ in range(800)]
    for attempt in attempts:
        attempt.do(FORWARD), attempt.do(LEFT)
    _, (x, y, veer), (_, _, yaw) = (np.array([attempt.track for attempt in attempts]) - (2, 3, 0)).transpose(1, 2, 0)
    assert stats.kstest(np.hypot(x, y), stats.truncnorm(-4, 4, 0.4, 0.05).cdf).pvalue > 0.01
    assert stats.kstest(veer, stats.truncnorm(-limit, limit).cdf).pvalue > 0.01
    assert stats.kstest(yaw - veer, stats.truncnorm(-limit, limit, math.pi / 6).cdf).pvalue > 0.01


def test_homing_is_shown_pictures_that_face_the_other_way():
    there, back = straight().demonstration(), straight(home=True).demonstration()
    assert np.array_equal(there.pictures, back.pictures)
    np.testing.assert_allclose(back.poses[[0, -1]], [(0, 0, 0), (4.8, 0, 0)], atol=1e-9)
    np.testing.assert_allclose(np.abs(back.path[[0, -1]]), [(4.8, 0, math.pi), (0, 0, math.pi)], atol=1e-9)


@pytest.mark.parametrize("home", [False, True])
def test_open_loop_is_perfect_without_noise_and_attempts_meet_the_same_noise(house, home):
    trial = draw_trial(*house, Conditions(home), seed=3)
    assert Attempt(trial.under(0, 1)).run(open_loop).score()["distance"] == pytest.approx(0, abs=1e-9)
    first, second = (Attempt(trial).run(open_loop) for _ in range(2))
    assert np.array_equal(first.track, second.track) and first.score()["distance"] > 0.001


def test_objects_come_and_go_but_the_route_stays(house):
    base = draw_trial(*house, Conditions(), seed=3)
    for share in (0.2, 1.8):
        trial, furniture = draw_trial(*house, Conditions(objects=share), seed=3), base.shown_in.furniture
        before, after = base.shown_in.present[furniture], trial.driven_in.present[furniture]
        changeable, changed = before if share < 1 else ~before, before != after
        assert np.array_equal(trial.path, base.path) and not changed[~changeable].any()
        assert changed[changeable].mean() == pytest.approx(0.8, abs=0.2)


def test_hugging_routes_run_nearer_obstacles(house):
    def clearance_m(hug_m):
        paths = [draw_trial(*house, Conditions(hug_m=hug_m), seed, screened=False).path for seed in range(6)]
        return np.median(house[0].plan.clearance_at(np.array(paths)[..., :2]))

    assert clearance_m(0.5) < 0.68 < clearance_m(None)


@pytest.mark.parametrize(
    ("x", "y", "yaw", "good"),
    [(4, 3, 0, FORWARD), (4, 3, 1, RIGHT), (4, 3, -1, LEFT), (4, 3.7, 0, RIGHT), (6.8, 3, 0, STAY)],
)
def test_good_actions(x, y, yaw, good):
    teacher = Teacher(straight())
    for passed in np.arange(2, x + 0.1, 0.4):
        teacher.watch(np.array([passed, 3, 0]))
    assert np.flatnonzero(teacher.good_actions(np.array([x, y, yaw]))).tolist() == [good]


def test_the_teacher_does_not_stop_where_a_loop_starts_by_its_goal():
    trial = straight()
    out_and_back = np.vstack([trial.taught_poses, trial.taught_poses[::-1] + (0, 0.3, math.pi)])
    assert Teacher(replace(trial, taught_poses=out_and_back)).best_action(out_and_back[0]) == FORWARD
