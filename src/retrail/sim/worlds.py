"""Opening any kind of world by one name."""

from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput, require_within
from retrail.sim.buildings import building
from retrail.sim.meshes import MESH_SUFFIXES, load_mesh
from retrail.sim.occupancy import load_map
from retrail.sim.scene import Scene

MAP_SUFFIXES = (".yaml", ".yml")


def open_world(source: int | str | Path, *, seed: int = 0, up: str | None = None, scale: float = 1.0) -> Scene:
    """A generated building by its number, a mesh file, or a ROS map.

    `seed` chooses a map's finishes. `up` and `scale` (metres per unit) are for mesh files.
    """
    name, suffix = str(source), Path(str(source)).suffix.lower()
    require_within("The seed", seed, 0, 2**63, "Give a whole number.")
    if suffix in MESH_SUFFIXES:
        scene = load_mesh(name, up, scale)
    elif not name.isdecimal() and suffix not in MAP_SUFFIXES:
        raise BadInput(
            f"{name!r} is not a world. Give the number of a generated building, a mesh file "
            f"({', '.join(MESH_SUFFIXES)}), or a ROS map's .yaml file."
        )
    elif up is not None or scale != 1:
        raise BadInput(f"An up axis and a scale are only for mesh files, and {name} is not one. Leave them out.")
    else:
        scene = building(int(name)) if name.isdecimal() else load_map(name, seed)
    scene.plan.open_points  # noqa: B018 (refuses a world with nowhere to drive)
    return scene


def describe_world(scene: Scene) -> str:
    """One line with the extents, in which a wrong scale or up axis shows."""
    points = scene.corners[scene.present[scene.owners], :, :3].reshape(-1, 3)
    across, along = np.ptp(points[:, :2] if scene.extent is None else np.reshape(scene.extent, (2, 2)), axis=0)
    return (
        f"{across:.1f} x {along:.1f} m and {points[:, 2].max():.1f} m high, with "
        f"{len(scene.plan.open_points) / 100:.0f} m² to drive on, {len(points) // 3:,} triangles and "
        f"{scene.present[scene.furniture].sum()} pieces of furniture"
    )
