"""Refusing a mesh file that is too large or is compressed, before trimesh spends gigabytes on parsing it."""

import json
import re
from pathlib import Path

from retrail.core.errors import BadInput

MAX_FILE_BYTES = 500_000_000
MAX_TRIANGLES = 5_000_000
MAX_VERTICES = 3 * MAX_TRIANGLES
MAX_PARTS = 50_000
MAX_TEXTURE_PIXELS = 2_000_000_000  # in all
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_texture_basisu")


def require_at_most(path: Path, count: int, limit: int, things: str) -> None:
    if count > limit:
        raise BadInput(f"{path} has {count:,} {things}, past the limit of {limit:,}. Simplify it, or cut out a part.")


def check_mesh_file(path: Path) -> None:
    """Counts what the file declares, which is no more than it holds once polygons are split and parts repeated."""
    require_at_most(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    count = {".obj": _obj_counts, ".ply": _ply_counts}.get(path.suffix.lower(), _gltf_counts)
    faces, vertices, parts = count(path)
    require_at_most(path, faces, MAX_TRIANGLES, "triangles")
    require_at_most(path, vertices, MAX_VERTICES, "vertices")
    require_at_most(path, parts, MAX_PARTS, "parts")


def _obj_counts(path: Path) -> tuple[int, int, int]:
    content = path.read_bytes()
    return content.count(b"\nf "), content.count(b"\nv "), content.count(b"\no ")


def _ply_counts(path: Path) -> tuple[int, int, int]:
    with path.open("rb") as file:
        counts = dict(re.findall(rb"element\s+(\w+)\s+([0-9]+)", file.read(100_000).partition(b"end_header")[0]))
    return int(counts.get(b"face", 0)), int(counts.get(b"vertex", 0)), 1


def _gltf_counts(path: Path) -> tuple[int, int, int]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(20)[12:16], "little") if path.suffix.lower() == ".glb" else MAX_FILE_BYTES
        header = json.loads(file.read(min(length, path.stat().st_size)))
    for name in _COMPRESSIONS:
        if name in [*header.get("extensionsUsed", ()), *header.get("extensionsRequired", ())]:
            raise BadInput(f"{path} is compressed with {name}. Export it again without compression.")
    counts = [abs(int(accessor["count"])) for accessor in header.get("accessors", ())]
    primitives = [primitive for mesh in header.get("meshes", ()) for primitive in mesh["primitives"]]
    corners = sum(counts[primitive.get("indices", primitive["attributes"]["POSITION"])] for primitive in primitives)
    return corners // 3, max(counts, default=0), max(len(primitives), len(header.get("nodes", ())))
