from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from pinhole import pixels_of
from scipy.spatial import ConvexHull

from retrail.bench.doom_level import VOID, Level, Sector, design_level
from retrail.bench.outside import OutsideWorld, outside_world
from retrail.core.errors import BadInput
from retrail.sim.render import Eye

vizdoom = pytest.importorskip("vizdoom")
BLOCK_M = np.array(list(product((8.0, 8.8), (5.6, 7.2), (0.0, 1.92))))


@pytest.fixture(scope="module")
def hall():
    """A grey hall with one blue block, whose corners are BLOCK_M."""
    cells = np.pad(np.zeros((32, 32), int), 1, constant_values=VOID)
    cells[20:22, 14:18] = 1
    grey = Sector("GRAY1", "FLAT19", "FLAT19", light=255, ceiling_z=160)
    with OutsideWorld(Level(cells, [grey, replace(grey, floor="CEIL4_2", floor_z=64, side="COMPBLUE")], [])) as world:
        yield world


@pytest.mark.parametrize("size", [(160, 120), (96, 64), (320, 180)])
def test_pictures_are_true_pinhole_views_in_metres(hall, size):
    rng = np.random.default_rng(0)
    for _ in range(25):
        bearing, fov_deg = rng.uniform(-np.pi, np.pi), rng.uniform(60, 120)
        x, y = (8.4, 6.4) - rng.uniform(3.5, 4.2) * np.array([np.cos(bearing), np.sin(bearing)])
        turn, pitch, roll = rng.uniform(-0.2, 0.2, 3)
        eye = Eye(x, y, rng.uniform(0.25, 1.6), bearing + turn, pitch, roll, fov_deg)

        picture = hall.picture(eye, size).astype(int)

        sides = ConvexHull(pixels_of(BLOCK_M, eye, size)).equations
        outside_px = (np.dstack(np.meshgrid(*map(np.arange, size))) @ sides[:, :2].T + sides[:, 2]).max(axis=2)
        blue = picture[..., 2] > picture[..., 0] + 12
        assert outside_px[blue].max() < 1.5  # a pixel that the block only grazes already counts as blue
        assert blue[(outside_px < -0.5) & (outside_px > -2)].mean() > 0.97


def test_no_weapon_status_bar_or_message_is_drawn(hall):
    picture = hall.picture(Eye(6, 6, 1, yaw=np.pi, fov_deg=88))

    assert picture.shape == (120, 160, 3) and picture.dtype == np.uint8
    assert np.ptp(picture, axis=2).max() < 8  # the hall is all grey that way
    assert picture.mean(axis=(1, 2)).min() > 40


def test_a_picture_does_not_depend_on_the_one_before(hall):
    eye = Eye(4, 5, 0.5, 0.3, fov_deg=60)
    hall.picture(eye)
    settled = hall.picture(eye)
    hall.picture(Eye(11, 11, 1.5, 3, pitch=0.3, fov_deg=120))

    np.testing.assert_array_equal(hall.picture(eye), settled)


def test_the_floor_plan_has_the_block_where_it_is_drawn(hall):
    np.testing.assert_allclose(
        hall.plan.clearance_at([(7, 6.4), (8.4, 6.4), (8.4, 8), (1.4, 3)]), [1, 0, 0.8, 1], atol=0.06
    )


@pytest.mark.parametrize("eye", [Eye(4, 4, 0.05), Eye(4, 4, 1, pitch=0.8, fov_deg=120)])
def test_a_view_that_doom_cannot_draw_is_refused(hall, eye):
    with pytest.raises(BadInput):
        hall.picture(eye)


@pytest.mark.parametrize("seed", range(6))
def test_levels_are_connected_and_hold_long_routes(seed):
    plan = outside_world(seed).plan

    assert len(plan.open_points) * 4 > 0.95 * (plan.clearance > 0.27).sum()
    assert np.ptp(plan.open_points, axis=0).min() > 27


def test_levels_name_only_textures_that_freedoom_has():
    art = (Path(vizdoom.__file__).parent / "freedoom2.wad").read_bytes()
    sectors = [sector for seed in range(8) for sector in design_level(seed).sectors]
    names = {name for s in sectors for name in (s.wall, s.floor, s.ceiling, s.side)}

    assert [name for name in names if name.encode().ljust(8, b"\0") not in art] == []


def test_a_seed_always_looks_the_same_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = []
    for seed in (1, 1, 2):
        with outside_world(seed) as world:
            pictures.append(world.picture(Eye(6, 6, 0.6, 0.5)))

    np.testing.assert_array_equal(pictures[0], pictures[1])
    assert (pictures[0] != pictures[2]).mean() > 0.5
    assert list(tmp_path.iterdir()) == []
