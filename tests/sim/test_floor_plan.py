import numpy as np
import pytest

from retrail.core.errors import BadInput
from retrail.sim.builder import Builder
from retrail.sim.changes import refurnished, repainted, with_box, with_drop, with_people
from retrail.sim.render import Eye, render
from retrail.sim.scene import Kind
from retrail.sim.textures import generated_atlas


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def yard(*boxes, side=10, kind=Kind.STRUCTURE):
    """A square floor with boxes on it, each as (pose, height of its underside, size)."""
    builder = Builder(generated_atlas(0))
    builder.begin()
    builder.sheet(0, 0, side, side, 0, builder.material(0))
    for pose, z, size in boxes:
        builder.begin(kind, pose)
        builder.box((0, 0, z), size, builder.material(30))
    return builder.scene()


def test_clearance_is_the_distance_to_a_turned_box(rng):
    plan = yard(((5, 4, 0.5), 0, (2, 1, 1))).plan
    points = rng.uniform((3.3, 2.7), (6.7, 5.5), (500, 2))

    local = (points @ (1, 1j) - (5 + 4j)) * np.exp(-0.5j)
    distances = np.hypot(np.maximum(abs(local.real) - 1, 0), np.maximum(abs(local.imag) - 0.5, 0))
    np.testing.assert_allclose(plan.clearance_at(points), distances, atol=0.04)


@pytest.mark.parametrize(
    ("z", "height", "blocks"), [(0, 0.03, False), (0, 0.08, True), (1.5, 1, True), (1.7, 1, False)]
)
def test_only_what_a_robot_could_touch_is_an_obstacle(z, height, blocks):
    assert (yard(((5, 5, 0), z, (1, 1, height))).plan.clearance_at((5, 5)) == 0) == blocks


def test_beyond_the_floor_there_is_no_room():
    np.testing.assert_allclose(yard().plan.clearance_at([(1, 5), (-0.1, 5), (5, 50)]), [1, 0, 0], atol=0.051)


def test_ranges_meet_a_thin_wall_where_trigonometry_says():
    directions = np.linspace(-0.9, 0.9, 19)
    plan = yard(((7, 5, 0), 0, (0.01, 10, 1))).plan

    np.testing.assert_allclose(plan.ranges((4, 5), directions, 8), 3 / np.cos(directions), atol=0.05)
    np.testing.assert_array_equal(plan.ranges((4, 5), directions, 2), 2)


@pytest.mark.parametrize(("gap_m", "joined"), [(0.4, False), (0.8, True)])
def test_open_points_are_the_largest_region_that_a_robot_can_reach(gap_m, joined):
    walls = [((7, y, 0), 0, (0.1, 10 - gap_m, 1)) for y in (0, 10)]

    points = yard(*walls).plan.open_points

    assert points[:, 0].min() < 0.5 and (points[:, 0].max() > 9) == joined


@pytest.mark.parametrize(("side", "cause"), [(0.3, "no free floor"), (5000, "give its scale")])
def test_a_tiny_or_vast_scene_is_refused(side, cause):
    with pytest.raises(BadInput, match=cause):
        len(yard(side=side).plan.open_points)


def test_a_lathed_cylinder_has_its_radius_and_height():
    builder = Builder(generated_atlas(0), yard())
    builder.begin(pose=(5, 5, np.pi / 2))
    builder.lathe((1, 0, 0), [(0.5, 0), (0.5, 1), (0, 1)], builder.material(0), sides=32)
    scene = builder.scene()

    np.testing.assert_allclose(scene.plan.clearance_at([(5, 6), (5, 7.5), (3.5, 6)]), [0, 1, 1], atol=0.04)
    assert render(scene, Eye(5.1, 6.1, 3, pitch=np.pi / 2), (5, 5)).depth_m[2, 2] == pytest.approx(2)


def test_an_added_box_is_seen_and_felt_and_the_old_scene_is_untouched(rng):
    before = yard()
    assert before.plan.clearance_at((5, 5)) > 4

    after = with_box(before, rng, (5, 5, 0), (1, 1, 1))

    assert after.plan.clearance_at((5, 5)) == 0 and before.plan.clearance_at((5, 5)) > 4
    assert render(after, Eye(2, 5, 0.5), (5, 5)).segments[2, 2] == len(after.kinds) - 1


@pytest.mark.parametrize("seed", range(4))
def test_a_drop_shows_on_the_plan_and_in_the_picture(seed):
    scene = with_drop(yard(), np.random.default_rng(seed), (5, 4, np.pi / 2), length_m=2, width_m=3)

    inside, outside = [(5, 4.1), (3.6, 5), (6.4, 5.9)], [(5, 3), (5, 7), (2.5, 5), (7.5, 5)]
    np.testing.assert_array_equal(scene.plan.clearance_at(inside), 0)
    np.testing.assert_allclose(scene.plan.clearance_at(outside), 1, atol=0.051)
    depths = [render(scene, Eye(*point, 1, pitch=np.pi / 2), (5, 5)).depth_m[2, 2] for point in inside + outside]
    assert 1.14 < min(depths[:3]) <= max(depths[:3]) < 2.5
    np.testing.assert_allclose(depths[3:], 1, atol=1e-5)


def test_people_are_seen_where_they_walk_but_are_not_on_the_plan(rng):
    scene = with_people(yard(), rng, 1)

    assert render(scene, Eye(2, 5, 1.1), (5, 5), moved={1: (5, 5, 0)}).segments[2, 2] == 1
    np.testing.assert_array_equal(scene.plan.clearance, yard().plan.clearance)


def test_refurnishing_changes_its_share_and_keeps_a_path_free(rng):
    grid = [((x, y, 0), 0, (0.2, 0.2, 1)) for x in np.arange(0.5, 10, 0.5) for y in np.arange(0.5, 10, 0.5)]
    full = yard(*grid, kind=Kind.FURNITURE)
    path = np.linspace((2, 2), (8, 7), 200)

    thinned = refurnished(full, rng, 1 / 3)
    refilled = refurnished(full.showing(full.furniture, False), rng, 1, path)

    assert thinned.present[0] and thinned.present[1:].mean() == pytest.approx(2 / 3, abs=0.07)
    assert refilled.plan.clearance_at(path).min() > 0.4 and refilled.present.mean() > 0.8


def test_repainting_changes_colours_but_not_shapes(rng):
    scene, eye = yard(((5, 5, 0), 0, (1, 1, 1))), Eye(3, 5, 1, pitch=0.7)

    before, after = render(scene, eye), render(repainted(scene, rng, 1), eye)

    np.testing.assert_array_equal(before.depth_m, after.depth_m)
    assert (before.colour != after.colour).mean() > 0.9
