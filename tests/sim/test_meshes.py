import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from retrail.core.errors import BadInput
from retrail.sim import mesh_limits
from retrail.sim.changes import refurnished
from retrail.sim.render import Eye, render
from retrail.sim.worlds import describe_world, open_world

Z_TO_Y = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def block(low, high, colour=(200, 200, 200)):
    box = trimesh.creation.box(bounds=[low, high])
    box.visual.vertex_colors = colour
    return box


def room():
    """A floor slab whose top is at 1.3, a wall, and a red table at (4.5, 1.5) with a vase on it."""
    return trimesh.Scene(
        {
            "floor": block((0, 0, 1.1), (8, 6, 1.3)),
            "wall": block((0, 5.9, 1.3), (8, 6, 3.8)),
            "table": block((4, 1, 1.3), (5, 2, 2.0), (255, 0, 0)),
            "vase": block((4.4, 1.4, 2.0), (4.5, 1.5, 2.3)),
        }
    )


def saved(model, path):
    (model.to_geometry() if path.suffix == ".ply" and isinstance(model, trimesh.Scene) else model).export(path)
    return path


def assert_is_the_room(scene):
    np.testing.assert_allclose(scene.plan.clearance_at([(4.5, 1.5), (3, 1.5), (4, 4.9)]), [0, 1, 1], atol=0.06)
    picture = render(scene, Eye(2, 1.5, 0.35), (41, 41))
    assert picture.depth_m[20, 20] == pytest.approx(2, abs=1e-3)
    assert picture.colour[20, 20, 0] > 150 and picture.colour[20, 20, 1] == 0
    assert render(scene, Eye(2, 3, 1, pitch=np.pi / 2), (5, 5)).depth_m[2, 2] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("suffix", [".glb", ".gltf", ".obj", ".ply"])
@pytest.mark.parametrize("y_up", [False, True])
def test_every_format_gives_the_same_room_whichever_way_is_up(tmp_path, suffix, y_up):
    model = room().apply_transform(Z_TO_Y if y_up else np.eye(4))

    assert_is_the_room(open_world(saved(model, tmp_path / f"room{suffix}")))


def test_a_stated_up_axis_and_scale_are_applied(tmp_path):
    path = saved(room().apply_transform(np.diag([1000, -1000, -1000, 1])), tmp_path / "room.ply")

    assert_is_the_room(open_world(path, up="-z", scale=0.001))
    with pytest.raises(BadInput, match="give its scale"):
        open_world(path, up="-z")


@pytest.mark.parametrize("suffix", [".glb", ".obj"])
def test_furniture_goes_with_what_stands_on_it_and_walls_stay(tmp_path, suffix):
    scene = open_world(saved(room(), tmp_path / f"room{suffix}"))

    emptied = refurnished(scene, np.random.default_rng(0), share=1)

    assert len(scene.furniture) == 1
    assert emptied.plan.clearance_at((4.45, 1.45)) > 1.3
    assert emptied.plan.clearance_at((4, 5.8)) < 0.15


def test_tiles_of_a_scan_are_not_furniture(tmp_path):
    tiles = [
        block((x, y, -0.01), (x + 2, y + 2, 0)) + block((x, y, 0), (x + 0.3, y + 0.3, 1))
        for x in (0, 2)
        for y in (0, 2)
    ]

    assert len(open_world(saved(trimesh.Scene(tiles), tmp_path / "tiles.glb"), up="z").furniture) == 0


@pytest.mark.parametrize("offset", [(0, 0, -1.4), (500_000, 4_000_000, 80)])
def test_a_bumpy_tilted_scan_is_levelled(tmp_path, offset):
    parts = [block((0, 0, -1e-3), (10, 8, 0)), block((0, 0, 2.5), (10, 8, 2.501)), block((2, 2, 0), (4, 4, 0.7))]
    scan = trimesh.util.concatenate(parts).subdivide_to_size(0.3)
    bumpy = scan.vertices + np.random.default_rng(0).normal(0, 0.008, scan.vertices.shape)
    scan.vertices = Rotation.from_euler("xy", [3, -2], degrees=True).apply(bumpy) + offset

    scene = open_world(saved(scan, tmp_path / "scan.obj"))

    heights = scene.corners[..., 2]
    assert abs(np.median(heights[heights < 0.1])) < 0.003
    assert heights.max() == pytest.approx(2.53, abs=0.02)
    assert len(scene.plan.open_points) / 100 == pytest.approx(9.5 * 7.5 - 2.5**2, rel=0.03)


def poster(folder, suffix):
    """A wall at x = 4 whose picture is red at the top left, green at the top right and blue below."""
    picture = np.zeros((64, 32, 3), np.uint8)
    picture[:32, :16, 0] = picture[:32, 16:, 1] = picture[32:, :, 2] = 255
    wall = trimesh.Trimesh([(4, 1, 0), (4, -1, 0), (4, -1, 2), (4, 1, 2)], [(0, 1, 2), (0, 2, 3)])
    material = trimesh.visual.material.SimpleMaterial(Image.fromarray(picture), diffuse=(255,) * 4, name="poster")
    wall.visual = trimesh.visual.TextureVisuals([(0, 0), (1, 0), (1, 1), (0, 1)], material)
    return saved(trimesh.Scene([wall, block((0, -3, -0.1), (5, 3, 0))]), folder / f"poster{suffix}")


@pytest.mark.parametrize("suffix", [".glb", ".gltf", ".obj"])
def test_textures_hang_the_right_way_round(tmp_path, suffix):
    seen = render(open_world(poster(tmp_path, suffix)), Eye(3, 0, 1, fov_deg=90), (40, 40)).colour

    assert seen[[10, 10, 30], [10, 30, 20]].argmax(axis=1).tolist() == [0, 1, 2]


def test_a_ply_scan_may_have_a_texture(tmp_path):
    Image.new("RGB", (8, 8), (0, 200, 0)).save(tmp_path / "floor.png")
    properties = "".join(f"property float {name}\n" for name in "xyz")
    (tmp_path / "scan.ply").write_text(
        f"ply\nformat ascii 1.0\ncomment TextureFile floor.png\nelement vertex 4\n{properties}element face 2\n"
        "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
        "0 0 0\n9 0 0\n0 9 0\n9 9 0\n3 0 1 2 6 0 0 1 0 0 1\n3 1 3 2 6 1 0 1 1 0 1\n"
    )

    red, green, _ = render(open_world(tmp_path / "scan.ply"), Eye(2, 2, 1, pitch=1.5), (5, 5)).colour[2, 2]

    assert red == 0 and green > 150


@pytest.mark.parametrize("lost", ["poster.png", "material.mtl"])
def test_a_missing_texture_is_named(tmp_path, lost):
    path = poster(tmp_path, ".obj")
    (tmp_path / lost).unlink()

    with pytest.raises(BadInput, match=lost):
        open_world(path)


def test_a_damaged_texture_is_refused(tmp_path):
    path = poster(tmp_path, ".obj")
    (tmp_path / "poster.png").write_bytes(b"no picture")

    with pytest.raises(BadInput, match=r"poster\.png"):
        open_world(path)


@pytest.mark.parametrize("suffix", [".glb", ".gltf", ".obj", ".ply"])
@pytest.mark.parametrize("content", [None, b"", b"\x00\xffnot a mesh"])
def test_a_missing_empty_or_foreign_file_is_refused(tmp_path, suffix, content):
    path = tmp_path / f"room{suffix}"
    if content is not None:
        path.write_bytes(content)

    with pytest.raises(BadInput, match="room"):
        open_world(path)


@pytest.mark.parametrize("suffix", [".glb", ".ply"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = saved(room(), tmp_path / f"room{suffix}")
    path.write_bytes(path.read_bytes()[:-200])

    with pytest.raises(BadInput, match="damaged"):
        open_world(path)


def test_other_unusable_models_are_told_apart(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="point cloud"):
        open_world(saved(trimesh.PointCloud(np.eye(3) * 5), tmp_path / "cloud.ply"))
    with pytest.raises(BadInput, match="which way is up"):
        open_world(saved(block((0, 0, 0), (3, 3, 3)), tmp_path / "cube.ply"))
    (tmp_path / "draco.gltf").write_text('{"extensionsRequired": ["KHR_draco_mesh_compression"]}')
    with pytest.raises(BadInput, match="without compression"):
        open_world(tmp_path / "draco.gltf")
    (tmp_path / "slope.obj").write_text("v 0 0 0\nv 5 0 0\nv 0 5 5\nf 1 2 3\n")
    with pytest.raises(BadInput, match="floor"):
        open_world(tmp_path / "slope.obj", up="z")
    monkeypatch.setattr(mesh_limits, "MAX_TRIANGLES", 40)
    with pytest.raises(BadInput, match="48 triangles"):
        open_world(saved(room(), tmp_path / "room.glb"))


def test_the_real_house_has_its_rooms_connected(data):
    scene = open_world(data / "scenes/aws_small_house/small_house.glb")

    assert describe_world(scene).startswith("19.0 x 11.4 m and 3.0 m high")
    for bedroom_lounge_kitchen_or_balcony in [(-6, 0), (-5, -3.5), (0, 1), (7, -3), (0, 5.2)]:
        assert np.linalg.norm(scene.plan.open_points - bedroom_lounge_kitchen_or_balcony, axis=1).min() < 0.1
    assert scene.plan.clearance_at((-6.2, 2)) == 0  # the bed
    assert 20 < len(scene.furniture) < 40


@pytest.mark.parametrize(
    ("source", "options"), [("house", {}), ("map.pgm", {}), (-1, {}), (3, {"scale": 2}), (3, {"seed": -1})]
)
def test_what_is_not_a_world_is_refused(source, options):
    with pytest.raises(BadInput):
        open_world(source, **options)


def test_a_number_is_a_generated_building_however_it_is_given():
    np.testing.assert_array_equal(open_world("7").corners, open_world(7).corners)
