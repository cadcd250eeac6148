"""Worlds drawn by a simulator that is not ours: ViZDoom's software renderer, with Freedoom's art.

Doom draws only level views. Each picture is cut from a wider level one by a homography, which is exact for a pinhole.
"""

import math
import os
import shutil
import struct
import weakref
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import cv2
import numpy as np

from retrail.bench.doom_level import CELL, HEIGHT_UNITS_PER_M, PROP_RADIUS, UNITS_PER_M, VOID, Level, design_level
from retrail.core.errors import BadInput, require_extra, require_within
from retrail.core.pictures import resize
from retrail.sim.floor_plan import FloorPlan
from retrail.sim.render import Eye

WIDEST_DEG = 165
_ZOOM_DEG_PER_TIC = 7
_VIEW_HEIGHT = 4
_LUMPS = {  # a player with no body or weapon; +NOGRAVITY would make the view bob
    "DECORATE": b"actor Lens : PlayerPawn { Radius 1 Height 1 Player.ViewHeight %d Gravity 0 +NOCLIP "
    b'Player.DisplayName "Lens" States { Spawn: TNT1 A -1\n Stop\n } }' % _VIEW_HEIGHT,
    "MAPINFO": b'gameinfo { playerclasses = "Lens" }',
}


def _placing_script() -> bytes:
    """Doom's console cannot set a height, so this is the ACS bytecode of

    script 1 (int x, int y, int z, int yaw) { SetActorPosition(0, x, y, z, 0); SetActorAngle(0, yaw); }
    """
    end, number, argument, drop, set_angle, set_position = 1, 3, 28, 54, 276, 283
    code = [number, 0, argument, 0, argument, 1, argument, 2, number, 0, set_position, drop]
    code += [number, 0, argument, 3, set_angle, end]
    directory = [1, 1, 8, 4, 0]  # one script: its number, offset and argument count; no strings
    return struct.pack(f"<4s{1 + len(code) + len(directory)}i", b"ACS", 8 + 4 * len(code), *code, *directory)


class OutsideWorld:
    """A level with its floor plan, in metres. The first picture starts a Doom process, and `close` ends it."""

    def __init__(self, level: Level) -> None:
        require_extra("bench", "vizdoom")
        self.level, self.plan = level, _plan(level)
        self._game: Any = None
        self._fov_deg = 90
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)

    def __enter__(self) -> "OutsideWorld":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()
        self._game = None

    def picture(self, eye: Eye, size: tuple[int, int] = (160, 120)) -> np.ndarray:
        """RGB uint8 of `size` = (width, height), with the geometry of `eye.projection`."""
        require_within("The eye's height", eye.z, 0.15, 2.0, "Doom cannot look from nearer a floor or a ceiling.")
        width, height = size
        to_ray = np.linalg.inv(replace(eye, yaw=0).projection(2 * width, 2 * height))
        forward, left, up = to_ray @ np.array([[-1, 2 * width] * 2, [-1, -1, 2 * height, 2 * height], [1] * 4])
        reach = np.maximum(np.abs(left), np.abs(up) * 4 / 3) * 1.02
        fov_deg = 5 * math.ceil(2 * np.degrees(np.arctan2(reach, forward)).max() / 5)
        if fov_deg > WIDEST_DEG:
            raise BadInput(f"This view needs a level one of over {WIDEST_DEG} degrees. Narrow it, or pitch it less.")
        screen = self._level_view(eye, fov_deg, 320 if width <= 160 else 640)
        homography = _doom_lens(fov_deg, screen.shape[1], screen.shape[0]) @ to_ray
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return resize(cv2.warpPerspective(screen, homography, (2 * width, 2 * height), flags=flags), width, height)

    def _level_view(self, eye: Eye, fov_deg: int, screen_width: int) -> np.ndarray:
        if self._game is None or self._game.get_screen_width() != screen_width:
            self._start(screen_width)
        place = (
            eye.x * UNITS_PER_M,
            eye.y * UNITS_PER_M,
            eye.z * HEIGHT_UNITS_PER_M - _VIEW_HEIGHT,
            eye.yaw / math.tau % 1,
        )
        self._game.send_game_command("puke 1 " + " ".join(str(round(value * 65536)) for value in place))
        if fov_deg != self._fov_deg:
            self._game.send_game_command(f"fov {fov_deg}")
        self._game.advance_action(2 + abs(fov_deg - self._fov_deg) // _ZOOM_DEG_PER_TIC)
        self._fov_deg = fov_deg
        return self._game.get_state().screen_buffer

    def _start(self, screen_width: int) -> None:
        import vizdoom

        self.close()
        folder = Path(mkdtemp())
        self._cleanup.callback(shutil.rmtree, folder)
        (folder / "level.wad").write_bytes(self.level.wad(_LUMPS, _placing_script()))
        game = vizdoom.DoomGame()
        game.set_doom_game_path(str(Path(vizdoom.__file__).parent / "freedoom2.wad"))
        game.set_doom_scenario_path(str(folder / "level.wad"))
        game.set_doom_config_path(str(folder / "doom.ini"))
        game.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{screen_width}X{screen_width * 3 // 4}"))
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        for show in (game.set_window_visible, game.set_render_hud, game.set_render_weapon, game.set_render_messages):
            show(False)
        home = Path.cwd()
        os.chdir(folder)  # Doom leaves a folder wherever it is started
        try:
            game.init()
        finally:
            os.chdir(home)
        self._cleanup.callback(game.close)
        self._game, self._fov_deg = game, 90


def outside_world(seed: int) -> OutsideWorld:
    """Nine furnished rooms, about 32 m across."""
    return OutsideWorld(design_level(seed))


def _doom_lens(fov_deg: int, width: int, height: int) -> np.ndarray:
    """As measured: Doom's horizon lies half a pixel above the middle of its screen."""
    focal = width / 2 / math.tan(math.radians(fov_deg) / 2)
    return np.array([[width / 2 - 0.5, -focal, 0], [height / 2 - 1, 0, -focal], [1, 0, 0]])


def _plan(level: Level) -> FloorPlan:
    """One floor under everything, and a square at knee height over each solid cell and each prop."""
    solid = (level.cells == VOID) | np.array([sector.floor_z > 0 for sector in level.sectors])[level.cells]
    squares = [(0, 0, CELL * max(solid.shape), 0.0)]
    squares += [(x, y, CELL, 0.5) for x, y in np.argwhere(solid) * CELL]
    squares += [(x - PROP_RADIUS, y - PROP_RADIUS, 2 * PROP_RADIUS, 0.5) for x, y, _ in level.props]
    table = np.array(squares)[:, None]
    points = (table[..., :2] + table[..., 2:3] * [(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)]) / UNITS_PER_M
    return FloorPlan.of(np.dstack([points, table[..., 3].repeat(6, axis=1)]).reshape(-1, 3, 3), None)
