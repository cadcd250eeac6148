"""Worlds from glTF, GLB, OBJ and PLY files. Every surface is opaque, and one storey is driven: the lowest."""

import logging
from contextlib import closing
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from PIL import Image
from trimesh.resolvers import FilePathResolver

from retrail.core.errors import BadInput, require_within
from retrail.core.pictures import shrink_to
from retrail.recordings.picture_files import MAX_PICTURE_PIXELS, PICTURE_SUFFIXES
from retrail.sim import mesh_limits as limits
from retrail.sim.builder import Builder
from retrail.sim.floor_plan import STEP_M, FloorPlan
from retrail.sim.levelling import find_floor, guess_up, upright
from retrail.sim.scene import Kind, Scene
from retrail.sim.textures import MAX_SIDE, Atlas

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply")
MAX_TEXELS = 200_000_000  # larger sets of textures are shrunk to fit
SMALLEST_M, LARGEST_M = 1.5, 500.0
EXPOSURE = 0.8  # daylight brightens a sunny face by a quarter, which would bleach the detail out of white walls
_EXPORT_AGAIN = "Export it again, for example as GLB from Blender."

logging.getLogger("trimesh").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class _Mesh:
    points: np.ndarray  # (triangles, 3, 3)
    uv: np.ndarray  # (triangles, 3, 2), from the picture's top left
    tints: np.ndarray  # (triangles, 3, 3)
    picture: np.ndarray | None


class _Neighbours(FilePathResolver):
    """Notes the files that a model names but that cannot be read; trimesh would go on without them."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.missing: list[str] = []

    def get(self, name: str) -> bytes:
        try:
            if (file := Path(self.parent, name.strip().replace("\\", "/"))).is_file():
                limits.require_at_most(file, file.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
            content = super().get(name.replace("\\", "/"))
            if Path(name.strip()).suffix.lower() in PICTURE_SUFFIXES:
                Image.open(BytesIO(content)).verify()
            return content
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            self.missing.append(name.strip())
            raise


def load_mesh(path: str | Path, up: str | None = None, scale: float = 1.0) -> Scene:
    """Read a model and stand it on z = 0. `scale` is metres per unit; `up` is found from the floor unless given."""
    path = Path(path)
    require_within("The scale", scale, 1e-6, 1e6, "Give metres per unit of the file: 0.01 for centimetres.")
    meshes = _read(path)
    triangles = np.concatenate([mesh.points for mesh in meshes]) * scale
    if not SMALLEST_M <= (across := np.ptp(triangles, axis=(0, 1)).max()) <= LARGEST_M:
        raise BadInput(
            f"{path} is {across:.3g} m across, but a world must be {SMALLEST_M:g} to {LARGEST_M:g} m. "
            "If it is not in metres, give its scale: 0.01 for centimetres, 0.001 for millimetres."
        )
    if (up := up or guess_up(triangles, "y" if _is_gltf(path) else None)) is None:
        raise BadInput(f"{path} does not say which way is up, and its shape does not show it. Give its up axis.")
    # Survey coordinates are too large for the rasteriser's single precision.
    middle = triangles.mean(axis=(0, 1))
    middle *= np.abs(middle).max() > 2 * LARGEST_M
    tilt, floor_m = find_floor((triangles - middle) @ upright(up).T)
    turn = (tilt @ upright(up)).T
    return _assemble([replace(m, points=(m.points * scale - middle) @ turn - (0, 0, floor_m)) for m in meshes])


def _is_gltf(path: Path) -> bool:
    return path.suffix.lower() in (".glb", ".gltf")


def _read(path: Path) -> list[_Mesh]:
    if not path.is_file():
        raise BadInput(f"There is no mesh file at {path}. Check the path.")
    neighbours = _Neighbours(path)
    try:
        meshes = _meshes_of(path, neighbours)
    except BadInput:
        raise
    except Exception as error:  # trimesh's parsers fail with whatever a damaged file trips over
        if not neighbours.missing:
            raise BadInput(f"{path} is damaged, or not what its name says ({error!r}). {_EXPORT_AGAIN}") from error
    if neighbours.missing:
        raise BadInput(
            f"{path} needs {neighbours.missing[0]:.200}, which is missing, unreadable or too large. "
            "Put a good copy beside it."
        )
    if not meshes:
        raise BadInput(f"{path} holds no triangles. If it is a point cloud, make a mesh of it first, as MeshLab can.")
    if not all(np.isfinite(mesh.points).all() and np.isfinite(mesh.uv).all() for mesh in meshes):
        raise BadInput(f"{path} has coordinates that are not finite numbers. {_EXPORT_AGAIN}")
    return meshes


def _meshes_of(path: Path, neighbours: _Neighbours) -> list[_Mesh]:
    limits.check_mesh_file(path)
    model = trimesh.load_scene(path, resolver=neighbours, process=False, split_objects=True)
    nodes = [model.graph[node] for node in sorted(model.graph.nodes_geometry, key=str)]
    placed = [(model.geometry[name], pose) for pose, name in nodes if len(getattr(model.geometry[name], "faces", ()))]
    limits.require_at_most(path, sum(len(mesh.faces) for mesh, _ in placed), limits.MAX_TRIANGLES, "triangles")
    limits.require_at_most(path, len(placed), limits.MAX_PARTS, "parts")
    pictures = [_picture_of(mesh.visual) for mesh, _ in placed]
    textures = _decoded(path, {id(picture): picture for picture in pictures if picture is not None})
    return [
        _surface(mesh, pose, textures.get(id(picture)), linear=_is_gltf(path))
        for (mesh, pose), picture in zip(placed, pictures, strict=True)
    ]


def _picture_of(visual: Any) -> Image.Image | None:
    if getattr(visual, "uv", None) is None:
        return None
    return getattr(visual.material, "baseColorTexture", None) or getattr(visual.material, "image", None)


def _decoded(path: Path, pictures: dict[int, Image.Image]) -> dict[int, np.ndarray]:
    """Each is shrunk before the next is decoded."""
    pixels = [picture.width * picture.height for picture in pictures.values()]
    limits.require_at_most(path, max(pixels, default=0), MAX_PICTURE_PIXELS, "pixels in one texture")
    limits.require_at_most(path, sum(pixels), limits.MAX_TEXTURE_PIXELS, "pixels of texture")
    side, textures = MAX_SIDE, {}
    while sum(min(max(picture.size), side) ** 2 for picture in pictures.values()) > MAX_TEXELS:
        side //= 2
    for key, picture in pictures.items():
        with closing(picture):
            textures[key] = shrink_to(np.array(picture.convert("RGB")), side)
    return textures


def _surface(mesh: trimesh.Trimesh, pose: np.ndarray, picture: np.ndarray | None, linear: bool) -> _Mesh:
    """`linear` says that plain colours are linear light, as in glTF, where pictures are always sRGB."""
    visual: Any = mesh.visual
    faces, material = mesh.faces, getattr(visual, "material", None)
    uv, tints = np.zeros((len(faces), 3, 2)), np.ones((len(faces), 3, 3), np.float32)
    if visual.kind == "face":
        tints *= visual.face_colors[:, None, :3] / 255
    elif visual.kind == "vertex":
        tints *= visual.vertex_colors[faces, :3] / 255
    elif material is None:
        tints *= 0.7
    else:
        if picture is not None:
            uv = visual.uv[faces] * (1, -1) + (0, 1)
        # Viewers ignore an OBJ's diffuse colour where it has a texture.
        plain = getattr(material, "baseColorFactor", material.main_color if picture is None else None)
        if plain is not None:
            tints *= plain[:3] / 255
        if (painted := visual.vertex_attributes.get("color")) is not None:
            tints *= painted[faces, :3] / (np.iinfo(painted.dtype).max if painted.dtype.kind == "u" else 1)
    points = trimesh.transform_points(mesh.vertices, pose)[faces]
    return _Mesh(points, uv, tints ** (1 / 2.2) if linear else tints, picture)


def _assemble(meshes: list[_Mesh]) -> Scene:
    pictures = {id(mesh.picture): mesh.picture for mesh in meshes if mesh.picture is not None}
    builder = Builder(Atlas.of([np.full((1, 1, 3), 255, np.uint8), *pictures.values()]))
    materials = {key: builder.material(texture, (EXPOSURE,) * 3) for texture, key in enumerate([id(None), *pictures])}
    for kind, parts in _objects(meshes):
        builder.begin(kind)
        for mesh in parts:
            builder.triangles(mesh.points, materials[id(mesh.picture)], mesh.uv, mesh.tints)
    return builder.scene()


def _objects(meshes: list[_Mesh]) -> list[tuple[Kind, list[_Mesh]]]:
    """Each mesh is an object, except that what lies on or in a piece of furniture comes and goes with it."""
    low, high = (np.array([end(mesh.points, axis=(0, 1)) for mesh in meshes]) for end in (np.min, np.max))
    middle, area = (low + high)[:, :2] / 2, np.prod((high - low)[:, :2], axis=1)
    furniture = np.array([_furniture_sized(mesh.points) for mesh in meshes])
    if furniture.any():  # one tile of a scan may be as small as a sofa, but leaves no floor behind
        rest = np.concatenate(
            [mesh.points[:0] if loose else mesh.points for mesh, loose in zip(meshes, furniture, strict=True)]
        )
        floor = rest[rest[..., 2].max(axis=1) < STEP_M]
        furniture &= len(floor) > 0 and FloorPlan.of(floor, None).clearance_at(middle) > 0
    carrier = np.arange(len(meshes))
    for piece in np.flatnonzero(furniture):
        over = np.all((low[piece, :2] < middle) & (middle < high[piece, :2]), axis=1)
        resting = (low[:, 2] > 0.05) & (low[:, 2] < high[piece, 2] + 0.05) & (high[:, 2] < high[piece, 2] + 1)
        carrier[over & resting & ~furniture & (area < 1.2 * area[piece])] = piece
    return [
        (Kind.FURNITURE if furniture[first] else Kind.STRUCTURE, [meshes[k] for k in np.flatnonzero(carrier == first)])
        for first in np.unique(carrier)
    ]


def _furniture_sized(points: np.ndarray) -> bool:
    """It stands on the floor, and is neither as thin as a door nor as tall or long as a wall."""
    thin, long = sorted(cv2.minAreaRect(points[..., :2].reshape(-1, 2).astype(np.float32))[1])
    return abs(points[..., 2].min()) < 0.1 and 0.15 < points[..., 2].max() < 2.3 and thin > 0.25 and long < 3.5
