from itertools import combinations

import numpy as np
import pytest

from retrail.sim.buildings import SEEDS_PER_ATLAS, TEST_SEEDS, TRAINING_SEEDS, TUNING_SEEDS, building, corridor_loop
from retrail.sim.render import Eye, render

EYE = Eye(2, 2, 1.8, yaw=0.7)


def test_a_seed_always_gives_the_same_world():
    first, again, other = (render(building(seed), EYE).colour for seed in (1, 1, 2))

    np.testing.assert_array_equal(first, again)
    assert (first != other).mean() > 0.9


def test_another_layout_keeps_the_textures_but_moves_the_walls():
    original, lookalike = building(1), building(1, layout_seed=99)

    np.testing.assert_array_equal(original.atlas.texels, lookalike.atlas.texels)
    bare = [scene.showing(scene.furniture, False).plan.clearance for scene in (original, lookalike)]
    assert np.abs(bare[0] - bare[1]).mean() > 0.1


def test_training_tuning_and_test_worlds_share_no_textures():
    for a, b in combinations((TEST_SEEDS, TUNING_SEEDS, TRAINING_SEEDS), 2):
        assert a[-1] // SEEDS_PER_ATLAS < b[0] // SEEDS_PER_ATLAS


@pytest.mark.parametrize("seed", range(12))
def test_doors_join_every_room_and_furniture_leaves_most_of_it_reachable(seed):
    scene = building(seed)
    bare = scene.showing(scene.furniture, False).plan

    assert len(bare.open_points) * 4 > 0.97 * (bare.clearance > 0.27).sum()
    assert len(scene.plan.open_points) > 0.35 * len(bare.open_points)
    assert 0 < scene.present[scene.furniture].sum() < len(scene.furniture)


@pytest.mark.parametrize("open_air", [False, True])
def test_the_sky_shows_only_in_the_open_air(open_air):
    scene = building(2, open_air=open_air)

    eyes = [Eye(*point, 1, yaw=point[1], pitch=-0.3, fov_deg=110) for point in scene.plan.open_points[::300]]

    assert any((render(scene, eye, (48, 36)).segments == -1).any() for eye in eyes) == open_air


@pytest.mark.parametrize("seed", range(3))
def test_a_corridor_loop_has_its_length_and_can_be_driven_round(seed):
    scene, corners = corridor_loop(seed, 150)
    following = np.roll(corners, -1, axis=0)

    assert np.linalg.norm(following - corners, axis=1).sum() == pytest.approx(150)
    assert scene.showing(scene.furniture, False).plan.clearance_at(np.linspace(corners, following, 300)).min() > 0.8
    for point in np.linspace(corners, following, 5).reshape(-1, 2):
        assert np.linalg.norm(scene.plan.open_points - point, axis=1).min() < 1
