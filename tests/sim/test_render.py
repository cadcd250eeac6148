from dataclasses import replace

import numpy as np
import pytest
from pinhole import pixels_of, rays_of

from retrail.core.camera import Camera
from retrail.sim.builder import Builder
from retrail.sim.buildings import building
from retrail.sim.render import Eye, Light, render, render_many
from retrail.sim.scene import Kind
from retrail.sim.textures import Atlas

FLAT = Light(sun=(0.0, 0.0, 0.0))
WHITE = np.full((2, 2, 3), 255, np.uint8)
WALL = [(2, 1, 0), (2, -1, 0), (2, -1, 2), (2, 1, 2)]  # anticlockwise from the bottom left, seen from the origin


def cast(scene, eye, size):
    """Depth and object at each pixel, by the Moller-Trumbore test of every ray against every triangle."""
    shown = scene.present[scene.owners]
    a, b, c = scene.corners[shown, :, :3].astype(float).transpose(1, 0, 2)
    rays, to_eye = rays_of(eye, size).reshape(-1, 3), eye.position - a
    across = np.cross(to_eye, b - a)
    with np.errstate(all="ignore"):
        determinant = rays @ np.cross(c - a, b - a).T
        u, v = rays @ np.cross(c - a, to_eye).T / determinant, rays @ across.T / determinant
        depth = (across * (c - a)).sum(axis=1) / determinant
        depth[~((u >= 0) & (v >= 0) & (u + v <= 1) & (depth > 0))] = np.inf
    owners = np.where(np.isinf(depth.min(axis=1)), -1, scene.owners[shown][depth.argmin(axis=1)])
    return depth.min(axis=1).reshape(size[::-1]), owners.reshape(size[::-1])


def eyes_in(scene, count):
    rng = np.random.default_rng(0)
    return [
        Eye(*point, rng.uniform(0.1, 1.6), *rng.uniform((-3, -0.7, -0.5), (3, 0.7, 0.5)), rng.uniform(40, 140))
        for point in rng.choice(scene.plan.open_points, count)
    ]


def one_box(kind=Kind.STRUCTURE, foot=(4.5, 1, 0)):
    builder = Builder(Atlas.of([WHITE]))
    builder.begin(kind)
    builder.box(foot, (1, 1, 1.5), builder.material(0, (0.8, 0.4, 0.2)))
    return builder.scene()


def wall_with(picture, repeat_m=None):
    builder = Builder(Atlas.of([WHITE, picture]))
    builder.begin()
    builder.quad(WALL, builder.material(1, repeat_m=repeat_m or 1), fitted=repeat_m is None)
    return builder.scene()


@pytest.mark.parametrize("open_air", [False, True])
def test_depth_and_segments_agree_with_a_ray_cast(open_air):
    scene = building(3, size_m=10, open_air=open_air)
    for eye in eyes_in(scene, 6):
        picture, (depth_m, owners) = render(scene, eye, (32, 24)), cast(scene, eye, (32, 24))

        assert np.isclose(picture.depth_m, depth_m, rtol=1e-3).mean() > 0.997
        assert (picture.segments == owners).mean() > 0.98  # where walls meet, two objects share a surface


def test_a_known_box_fills_known_pixels():
    picture = render(one_box(), Eye(0, 0, 1, fov_deg=90), (80, 60), FLAT)

    # The focal length is 40 px, so a metre is 10 px at the front face, and 8 px at the back of the side face.
    rows, columns = np.nonzero(picture.segments == 0)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == (25, 35, 25, 39)
    assert picture.depth_m[30, 30] == pytest.approx(4)
    np.testing.assert_allclose(picture.colour[30, 30], (204, 102, 51), atol=1)
    assert np.isinf(picture.depth_m[0, 0]) and picture.segments[0, 0] == -1


def test_a_robots_eye_sits_ahead_of_it_and_positive_pitch_looks_down():
    eye = Eye.on((1, 2, np.pi / 2), Camera(fov_deg=90, height_m=0.5, pitch_deg=45, forward_m=0.3))

    on_floor = eye.projection(81, 61) @ ((1, 2.8, 0) - eye.position)

    np.testing.assert_allclose(on_floor[:2] / on_floor[2], (40, 30))


@pytest.mark.parametrize("eye", [Eye(0, 0, 1), Eye(0.8, 1.2, 0.4, yaw=-0.7, pitch=-0.3, roll=0.4, fov_deg=110)])
def test_a_texture_is_upright_unmirrored_and_in_perspective(eye):
    colours = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
    centres = [[(2, 0.75 - column / 2, 1.75 - row / 2) for column in range(4)] for row in range(4)]

    picture = render(wall_with(colours.repeat(16, axis=0).repeat(16, axis=1)), eye, (200, 200), FLAT)

    columns, rows = np.rint(pixels_of(centres, eye, (200, 200))).astype(int).transpose(2, 0, 1)
    np.testing.assert_allclose(picture.colour[rows, columns], colours, atol=2)


def test_a_fine_pattern_fades_to_grey_instead_of_shimmering():
    checks = np.dstack([np.indices((64, 64)).sum(axis=0) % 2 * np.uint8(255)] * 3).astype(np.uint8)

    picture = render(wall_with(checks, repeat_m=0.7), Eye(0, 0, 1, fov_deg=40), (30, 30), FLAT)

    np.testing.assert_allclose(picture.colour, 127, atol=3)


def test_vertex_colours_blend_across_a_triangle():
    builder = Builder(Atlas.of([WHITE]))
    builder.begin()
    builder.triangles(np.array([[(1, 1, 0), (3, -2, 0), (5, 1, 3)]], float), builder.material(0), tints=np.eye(3)[None])

    at_centroid = render(builder.scene(), Eye(0, 0, 1), (21, 21), FLAT).colour[10, 10]

    np.testing.assert_allclose(at_centroid, 85, atol=1)


def test_the_sunny_side_is_brighter():
    scene, light = one_box(foot=(0, 0, 0)), Light(sun=(0.2, 0.0, 0.0))

    sunny, shaded = (render(scene, eye, (9, 9), light).colour[4, 4, 0] for eye in (Eye(3, 0, 1, np.pi), Eye(-3, 0, 1)))

    np.testing.assert_allclose([sunny, shaded], [204 * 1.2, 204 * 0.8], atol=1.5)


def test_a_mover_is_drawn_at_its_pose_and_an_absent_object_not_at_all():
    scene, eye = one_box(Kind.MOVER, foot=(1, 0, 0)), Eye(0, 0, 1)

    moved = render(scene, eye, moved={0: (4.5, 0, np.pi / 2)})

    np.testing.assert_allclose(moved.depth_m, render(one_box(), eye).depth_m, rtol=1e-5)
    assert (render(scene.showing([0], False), eye).segments == -1).all()


def test_skipping_hidden_clusters_changes_nothing():
    scene = building(5, open_air=False)
    margin = np.float32([-1e3, 1e3]).repeat(3)[:, None]
    endless = scene.clusters._replace(
        boxes=scene.clusters.boxes + margin, packet_boxes=scene.clusters.packet_boxes + margin
    )
    eyes = eyes_in(scene, 40)

    culled, whole = (
        [render(world, eye, (64, 48)).nearness for eye in eyes]
        for world in (scene, replace(scene, _derived={"clusters": endless}))
    )

    np.testing.assert_allclose(culled, whole, rtol=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (31, 22), (301, 7)])
def test_a_fine_mesh_agrees_with_a_ray_cast_at_any_size(size):
    builder, heights = Builder(Atlas.of([WHITE])), np.linspace(0, 2, 21)
    for radius_m, foot in ((0.3, (2, 0.1, 0)), (4, (0, 0, 0))):
        builder.begin()
        builder.lathe(foot, np.column_stack([radius_m + 0.1 * np.sin(9 * heights), heights]), builder.material(0), 33)
    scene, eye = builder.scene(), Eye(0, 0, 1.03, yaw=0.01, roll=0.1)

    picture, (depth_m, owners) = render(scene, eye, size), cast(scene, eye, size)

    np.testing.assert_allclose(picture.depth_m, depth_m, rtol=1e-3)
    np.testing.assert_array_equal(picture.segments, owners)


def test_threads_draw_what_one_thread_draws():
    scene, light = building(4), replace(Light.random(np.random.default_rng(0)), gloss=0.3)
    eyes = eyes_in(scene, 24)

    threaded = render_many(scene, eyes, (64, 48), light, threads=4)

    np.testing.assert_array_equal(
        [p.colour for p in threaded], [render(scene, e, (64, 48), light).colour for e in eyes]
    )
