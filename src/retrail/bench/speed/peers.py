"""A scene in MuJoCo and in PyBullet, set up for speed: colour only, with no shadows, reflections or multisampling.

Each material is one mesh. Neither takes colours at corners, so a mesh gets their mean. Retrail draws both sides
of every triangle; the peers do so only where the scene needs it.
"""

import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from retrail.core.geometry import attitude
from retrail.sim.rasteriser import NEAR_M
from retrail.sim.render import Eye
from retrail.sim.scene import Scene

Draw = Callable[[Eye, int], np.ndarray]  # a square RGB picture of that side
FAR_M, LARGEST_PX = 100.0, 224


class Mesh(NamedTuple):
    points: np.ndarray
    uv: np.ndarray
    faces: np.ndarray
    texture: Path
    rgba: list[float]


def _meshes(scene: Scene, folder: Path) -> Iterator[Mesh]:
    shown, atlas = scene.present[scene.owners], scene.atlas
    for material in np.unique(scene.materials[shown]):
        corners, texture = scene.corners[shown & (scene.materials == material)], scene.textures[material]
        if not (file := folder / f"{texture}.png").exists():
            side = 1 << atlas.bits[texture]
            texels = atlas.texels[atlas.starts[texture, 0] :][: side * side]
            Image.fromarray(texels.view(np.uint8).reshape(side, side, 4)[..., :3]).save(file, compress_level=1)
        vertices, faces = np.unique(corners[..., :5].reshape(-1, 5), axis=0, return_inverse=True)
        tint = (scene.tints[material] * corners[..., 5:].mean(axis=(0, 1))).clip(0, 1)
        yield Mesh(vertices[:, :3], vertices[:, 3:], faces.reshape(-1, 3), file, [*tint.tolist(), 1.0])


def mujoco_with(backend: str, scene: Scene, two_sided: bool, folder: Path) -> Draw:
    """`backend` is "egl" or "osmesa"."""
    os.environ["MUJOCO_GL"] = backend
    import mujoco

    def listed(values: object) -> str:
        return " ".join(map(str, np.ravel(np.asarray(values)).tolist()))

    assets, geoms = {}, []
    for index, mesh in enumerate(_meshes(scene, folder)):
        # The compiler wants a volume, so each mesh gets a speck that is never drawn.
        points, uv = np.vstack([mesh.points, mesh.points[0] + 0.01 * np.eye(3)]), np.pad(mesh.uv, ((0, 3), (0, 0)))
        assets[mesh.texture.name] = f'<texture name="{mesh.texture.stem}" type="2d" file="{mesh.texture.name}"/>'
        assets[str(index)] = (
            f'<material name="m{index}" texture="{mesh.texture.stem}" rgba="{listed(mesh.rgba)}" specular="0"/>'
            f'<mesh name="m{index}" inertia="shell" vertex="{listed(points)}" texcoord="{listed(uv)}" '
            f'face="{listed(mesh.faces)}"/>'
        )
        geoms.append(f'<geom type="mesh" mesh="m{index}" material="m{index}" contype="0" conaffinity="0"/>')
    (file := folder / "scene.xml").write_text(
        f"""<mujoco><statistic extent="1"/><visual>
        <global offwidth="{LARGEST_PX}" offheight="{LARGEST_PX}"/><quality shadowsize="0" offsamples="0"/>
        <map znear="{NEAR_M}" zfar="{FAR_M}"/><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual>
        <asset>{"".join(assets.values())}</asset><worldbody><camera/>{"".join(geoms)}</worldbody></mujoco>"""
    )
    model = mujoco.MjModel.from_xml_path(str(file))
    state, renderers = mujoco.MjData(model), {}
    mujoco.mj_forward(model, state)

    def draw(eye: Eye, side: int) -> np.ndarray:
        if side not in renderers:
            renderers[side] = mujoco.Renderer(model, side, side)
            for flag in ("SHADOW", "REFLECTION", "SKYBOX", "HAZE", *["CULL_FACE"] * two_sided):
                renderers[side].scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False
        forward, left, up = attitude(eye.yaw, eye.pitch, eye.roll).T
        state.cam_xpos[0], state.cam_xmat[0] = eye.position, np.column_stack([-left, up, -forward]).ravel()
        model.cam_fovy[0] = eye.fov_deg
        renderers[side].update_scene(state, 0)
        return renderers[side].render()

    return draw


def pybullet_with(backend: str, scene: Scene, two_sided: bool, folder: Path) -> Draw:
    """`backend` is "tiny", its own software renderer, or "egl", which casts shadows whatever it is told."""
    import pybullet as bullet

    bullet.connect(bullet.DIRECT)
    if backend == "egl":
        plugin = find_spec("eglRenderer")
        if plugin is None or bullet.loadPlugin(plugin.origin, "_eglRendererPlugin") < 0:
            raise RuntimeError("PyBullet's EGL plug-in does not load")
    textures: dict[Path, int] = {}
    for index, mesh in enumerate(_meshes(scene, folder)):
        with (file := folder / f"{index}.obj").open("w") as text:
            np.savetxt(text, mesh.points, "v %f %f %f")
            np.savetxt(text, mesh.uv * (1, -1) + (0, 1), "vt %f %f")
            faces = np.vstack([mesh.faces, mesh.faces[:, ::-1]]) if two_sided else mesh.faces
            np.savetxt(text, faces.repeat(2, axis=1) + 1, "f %d/%d %d/%d %d/%d")
        shape = bullet.createVisualShape(bullet.GEOM_MESH, fileName=str(file))
        if mesh.texture not in textures:
            textures[mesh.texture] = bullet.loadTexture(str(mesh.texture))
        bullet.changeVisualShape(
            bullet.createMultiBody(baseVisualShapeIndex=shape),
            -1,
            textureUniqueId=textures[mesh.texture],
            rgbaColor=mesh.rgba,
        )

    def draw(eye: Eye, side: int) -> np.ndarray:
        forward, _, up = attitude(eye.yaw, eye.pitch, eye.roll).T
        rgba = bullet.getCameraImage(
            side,
            side,
            bullet.computeViewMatrix(eye.position, eye.position + forward, up),
            bullet.computeProjectionMatrixFOV(eye.fov_deg, 1, NEAR_M, FAR_M),
            shadow=0,
            lightAmbientCoeff=1,
            lightDiffuseCoeff=0,
            lightSpecularCoeff=0,
            flags=bullet.ER_NO_SEGMENTATION_MASK,
            renderer=bullet.ER_BULLET_HARDWARE_OPENGL if backend == "egl" else bullet.ER_TINY_RENDERER,
        )[2]
        return np.asarray(rgba, np.uint8).reshape(side, side, 4)[..., :3]

    return draw
