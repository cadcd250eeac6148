import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

from retrail.core.errors import BadInput
from retrail.sim import map_files
from retrail.sim.map_files import read_map
from retrail.sim.render import Eye, render
from retrail.sim.worlds import open_world

FIELDS = {"resolution": 0.05, "origin": [0, 0, 0], "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}


def write_map(folder, pixels, name="map.png", dtype=np.uint8, **fields):
    Image.fromarray(np.array(pixels, dtype)).save(folder / name)
    fields = {"image": name, **FIELDS, **fields}
    (folder / "map.yaml").write_text(yaml.safe_dump({key: value for key, value in fields.items() if value is not None}))
    return folder / "map.yaml"


def cells(path):
    grid = read_map(path)
    return "".join(np.where(grid.free, ".", np.where(grid.occupied, "#", "?")).ravel())


def corridor():
    """8 x 1.2 m, in the top half of a map of 10 x 5 m: x from 1 to 9, y from 3 to 4.2."""
    pixels = np.full((100, 200), 205)
    pixels[15:41, 19:181] = 0
    pixels[16:40, 20:180] = 254
    return pixels


@pytest.mark.parametrize(
    ("pixels", "fields", "expected"),
    [
        ([254, 206, 205, 90, 89, 0], {}, "..??##"),
        ([0, 49, 50, 255], {"negate": 1}, "..?#"),
        ([0, 255], {"negate": True}, ".#"),
        ([204, 203, 102], {"free_thresh": 0.2, "occupied_thresh": 0.6}, ".?#"),
        ([254, 150, 0], {"mode": "scale"}, ".?#"),
        ([0, 50, 100, 101, 255], {"mode": "raw"}, ".?#??"),
        ([(255, 255, 255), (255, 255, 0), (255, 0, 0)], {}, ".?#"),
        ([(255, 255, 255, 255), (255, 255, 255, 254), (0, 0, 0, 0)], {}, ".??"),
        ([(0, 0, 0, 0)], {"mode": "raw"}, "."),
        ([65535, 205 * 257, 0], {"dtype": np.uint16}, ".?#"),
        ([254, 205, 0], {"name": "map.pgm", "resolution": "5e-2"}, ".?#"),
    ],
)
def test_pixels_are_read_by_map_servers_rules(tmp_path, pixels, fields, expected):
    assert cells(write_map(tmp_path, [pixels], **fields)) == expected


def test_unexplored_grey_stays_unknown_under_humbles_threshold(tmp_path):
    with pytest.warns(UserWarning, match="0.196"):
        assert cells(write_map(tmp_path, [[254, 205, 0]], free_thresh=0.25)) == ".?#"


def test_the_image_may_have_an_absolute_path(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    path = write_map(tmp_path, [[254, 0]], image=str(tmp_path / "map.png")).rename(tmp_path / "elsewhere/map.yaml")

    assert cells(path) == ".#"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"resolution": None}, "no 'resolution'"),
        ({"resolution": "0,05"}, "resolution is '0,05'"),
        ({"resolution": 0}, "resolution is 0"),
        ({"origin": [0, 0]}, "three numbers"),
        ({"origin": [0, float("nan"), 0]}, "origin is nan"),
        ({"free_thresh": 0.7}, "not below"),
        ({"mode": "fancy"}, "fancy"),
        ({"image": "gone.pgm"}, "gone.pgm"),
        ({"image": "map.yaml"}, "Cannot read the picture"),
        ({"negate": 1, "resolution": 0.01}, "no free area"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, fields, cause):
    with pytest.raises(BadInput, match=cause):
        open_world(write_map(tmp_path, corridor(), **fields))


def test_a_truncated_or_huge_picture_is_refused(tmp_path, monkeypatch):
    path = write_map(tmp_path, corridor(), name="map.pgm")
    (tmp_path / "map.pgm").write_bytes((tmp_path / "map.pgm").read_bytes()[:5000])
    with pytest.raises(BadInput, match="Cannot read"):
        read_map(path)
    monkeypatch.setattr(map_files, "MAX_MAP_PIXELS", 1000)
    with pytest.raises(BadInput, match="over 1,000 pixels"):
        read_map(path)


def test_the_building_stands_in_the_maps_frame(tmp_path):
    scene = open_world(write_map(tmp_path, corridor(), origin=[20, -3, np.pi / 2]))

    np.testing.assert_allclose(scene.plan.clearance_at([(16.4, 2), (16.4, 5.7), (18.6, 2)]), [0.6, 0.3, 0], atol=0.06)
    depth_m = render(scene, Eye(16.4, 2, 1, yaw=np.pi / 2), (41, 41)).depth_m
    assert depth_m[20, 20] == pytest.approx(4, abs=0.02)
    assert np.isfinite(depth_m).all()
    assert scene.present[scene.owners].sum() < 400


def test_a_wall_one_cell_thick_seals_a_corridor_and_a_speck_does_not(tmp_path):
    pixels = corridor()
    pixels[20, 60] = pixels[35, 80] = 0
    pixels[21, 100] = 205
    pixels[16:40, 150] = 0

    plan = open_world(write_map(tmp_path, pixels)).plan

    assert plan.open_points[:, 0].min() < 1.5 and 7 < plan.open_points[:, 0].max() < 7.5
    assert plan.clearance_at([(3.025, 3.975), (5.025, 3.925)]).max() < 0.03


def test_a_map_of_one_tiny_room_opens(tmp_path):
    assert open_world(write_map(tmp_path, np.full((22, 22), 254))).plan.clearance_at((0.55, 0.55)) > 0.45


def test_the_seed_changes_the_finishes_but_not_the_plan(tmp_path):
    path, eye = write_map(tmp_path, corridor()), Eye(2, 3.6, 1)
    first, again, other = (open_world(path, seed=seed) for seed in (1, 1, 2))

    np.testing.assert_array_equal(render(first, eye).colour, render(again, eye).colour)
    assert (render(first, eye).colour != render(other, eye).colour).mean() > 0.9
    np.testing.assert_allclose(first.plan.clearance, other.plan.clearance, atol=0.051)


@pytest.mark.parametrize("name", ["willow-2010-02-18-0.10", "stata_basement"])
def test_real_maps_keep_their_free_space_and_gain_none(data, name):
    path = data / "maps" / f"{name}.yaml"
    fields = yaml.safe_load(path.read_text())
    free = cv2.imread(str(path.parent / fields["image"])).mean(axis=2)[::-1] > 205
    x, y, yaw = fields["origin"]
    rows, columns = np.indices(free.shape) + 0.5
    centres = (x + 1j * y) + (columns + 1j * rows) * fields["resolution"] * np.exp(1j * yaw)
    room_m = cv2.distanceTransform(np.pad(free, 1).astype(np.uint8), cv2.DIST_L2, 0)[1:-1, 1:-1] * fields["resolution"]

    scene = open_world(path)

    clearance = scene.plan.clearance_at(np.dstack([centres.real, centres.imag]))
    assert clearance[~free].max() < 0.1  # less than any robot's radius
    assert (room_m - clearance)[room_m > 0.4].max() < 0.25
    assert len(scene.plan.open_points) / 100 > 0.9 * (room_m > 0.35).sum() * fields["resolution"] ** 2
    assert scene.present[scene.owners].sum() < 30_000
    assert len(scene.furniture) > 20
    for point in scene.plan.open_points[::2000]:
        assert np.isfinite(render(scene, Eye(*point, 0.6, yaw=point[0]), (48, 36)).depth_m).all()
